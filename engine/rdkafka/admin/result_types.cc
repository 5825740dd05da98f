// The types of the events that answer admin calls.
#include "rdkafka/admin/request.h"

namespace inlog::internal::rdkafka {

#define INLOG_CALLS_OF_2_0(X)                               \
  X(CreateTopics, CREATETOPICS)                             \
  X(DeleteTopics, DELETETOPICS)                             \
  X(CreatePartitions, CREATEPARTITIONS)                     \
  X(AlterConfigs, ALTERCONFIGS)                             \
  X(DescribeConfigs, DESCRIBECONFIGS)                       \
  X(DeleteRecords, DELETERECORDS)                           \
  X(ListConsumerGroups, LISTCONSUMERGROUPS)                 \
  X(DescribeConsumerGroups, DESCRIBECONSUMERGROUPS)         \
  X(DeleteGroups, DELETEGROUPS)                             \
  X(ListConsumerGroupOffsets, LISTCONSUMERGROUPOFFSETS)     \
  X(AlterConsumerGroupOffsets, ALTERCONSUMERGROUPOFFSETS)   \
  X(DeleteConsumerGroupOffsets, DELETECONSUMERGROUPOFFSETS) \
  X(CreateAcls, CREATEACLS)                                 \
  X(DescribeAcls, DESCRIBEACLS)                             \
  X(DeleteAcls, DELETEACLS)
#define INLOG_CALLS_OF_2_2(X)                                   \
  INLOG_CALLS_OF_2_0(X)                                         \
  X(IncrementalAlterConfigs, INCREMENTALALTERCONFIGS)           \
  X(DescribeUserScramCredentials, DESCRIBEUSERSCRAMCREDENTIALS) \
  X(AlterUserScramCredentials, ALTERUSERSCRAMCREDENTIALS)
#define INLOG_CALLS_OF_2_3(X)         \
  INLOG_CALLS_OF_2_2(X)               \
  X(DescribeTopics, DESCRIBETOPICS)   \
  X(DescribeCluster, DESCRIBECLUSTER) \
  X(ListOffsets, LISTOFFSETS)

#if RD_KAFKA_VERSION >= 0x02060000
#define INLOG_CALLS(X) INLOG_CALLS_OF_2_3(X) X(ElectLeaders, ELECTLEADERS)
#elif RD_KAFKA_VERSION >= 0x02030000
#define INLOG_CALLS INLOG_CALLS_OF_2_3
#elif RD_KAFKA_VERSION >= 0x02020000
#define INLOG_CALLS INLOG_CALLS_OF_2_2
#else
#define INLOG_CALLS INLOG_CALLS_OF_2_0
#endif

namespace {

const char* NameOfResult(rd_kafka_event_type_t type) {
#define INLOG_NAME(Call, CALL)         \
  case RD_KAFKA_EVENT_##CALL##_RESULT: \
    return #Call "Result";
  switch (type) {
    INLOG_CALLS(INLOG_NAME)
    default:
      StopProcess("an admin call has an unknown type of result");
  }
}

}  // namespace

AdminResult::AdminResult(Client& owner, rd_kafka_event_type_t event_type)
    : Event(owner, event_type, NameOfResult(event_type)) {}

#define INLOG_ACCESSOR(Call, CALL)                                                           \
  const rd_kafka_##Call##_result_t* rd_kafka_event_##Call##_result(rd_kafka_event_t* rkev) { \
    return rd_kafka_event_type(rkev) == RD_KAFKA_EVENT_##CALL##_RESULT ? rkev : nullptr;     \
  }
extern "C" {
INLOG_CALLS(INLOG_ACCESSOR)
}

}  // namespace inlog::internal::rdkafka
