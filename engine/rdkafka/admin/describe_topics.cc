// rd_kafka_DescribeTopics(), and the ids of topics.
#include "absl/strings/escaping.h"
#include "rdkafka/admin/node.h"
#include "rdkafka/admin/operations.h"
#include "rdkafka/admin/request.h"

#if RD_KAFKA_VERSION >= 0x02030000
namespace inlog::internal::rdkafka {
namespace {

// Its name is the id in base64. librdkafka uses the standard alphabet, unlike Kafka's tools.
struct Uuid : AdminObject {
  explicit Uuid(const TopicId& from = {})
      : AdminObject(absl::Base64Escape(std::string(from.bytes.begin(), from.bytes.end()))),
        id(from) {
    std::erase(name, '=');
  }

  // The more significant half is the first.
  int64_t Half(size_t index) const {
    uint64_t bits = 0;
    for (const uint8_t byte : std::span(id.bytes).subspan(8 * index, 8)) bits = bits << 8 | byte;
    return static_cast<int64_t>(bits);
  }

  TopicId id;
};

struct TopicCollection : AdminObject {
  std::vector<std::string> names;
};

struct PartitionInfo : AdminObject {
  explicit PartitionInfo(const PartitionDescription& described) : partition(described.partition) {
    if (described.leader) leader.Add<Node>(*described.leader);
    for (const BrokerId broker : described.replicas) replicas.Add<Node>(broker);
    for (const BrokerId broker : described.in_sync) in_sync.Add<Node>(broker);
  }

  int32_t partition;
  // Empty while the partition is offline.
  AdminObjects leader;
  AdminObjects replicas;
  AdminObjects in_sync;
};

struct TopicItem : AdminObject {
  using AdminObject::AdminObject;

  Uuid id;
  AdminObjects partitions;
  Operations operations;
};

absl::Status DescribeTopicItem(Cluster& cluster, TopicItem& item) {
  INLOG_RETURN_IF_ERROR(ValidateTopicSpec({.name = item.name}));
  INLOG_ASSIGN_OR_RETURN(const TopicDescription topic, cluster.admin().DescribeTopic(item.name));
  item.id = Uuid(topic.id);
  for (const PartitionDescription& partition : topic.partitions)
    item.partitions.Add<PartitionInfo>(partition);
  return absl::OkStatus();
}

}  // namespace

extern "C" {

rd_kafka_Uuid_t* rd_kafka_Uuid_new(int64_t most_significant_bits, int64_t least_significant_bits) {
  TopicId id;
  for (size_t i = 0; i < id.bytes.size(); ++i) {
    const int64_t half = i < 8 ? most_significant_bits : least_significant_bits;
    id.bytes[i] = static_cast<uint8_t>(half >> (56 - 8 * (i % 8)));
  }
  return HandleOf<rd_kafka_Uuid_t>(new Uuid(id));
}
rd_kafka_Uuid_t* rd_kafka_Uuid_copy(const rd_kafka_Uuid_t* uuid) {
  return HandleOf<rd_kafka_Uuid_t>(new Uuid(ObjectOf<Uuid>(uuid)));
}
void rd_kafka_Uuid_destroy(rd_kafka_Uuid_t* uuid) { DestroyObject(uuid); }
const char* rd_kafka_Uuid_base64str(const rd_kafka_Uuid_t* uuid) {
  return ObjectOf(uuid).name.c_str();
}
int64_t rd_kafka_Uuid_most_significant_bits(const rd_kafka_Uuid_t* uuid) {
  return ObjectOf<Uuid>(uuid).Half(0);
}
int64_t rd_kafka_Uuid_least_significant_bits(const rd_kafka_Uuid_t* uuid) {
  return ObjectOf<Uuid>(uuid).Half(1);
}

rd_kafka_TopicCollection_t* rd_kafka_TopicCollection_of_topic_names(const char** topics,
                                                                    size_t topics_cnt) {
  auto* const collection = new TopicCollection();
  for (const char* topic : std::span(topics, topics_cnt))
    collection->names.emplace_back(Text(topic));
  return HandleOf<rd_kafka_TopicCollection_t>(collection);
}
void rd_kafka_TopicCollection_destroy(rd_kafka_TopicCollection_t* topics) { DestroyObject(topics); }

void rd_kafka_DescribeTopics(rd_kafka_t* rk, const rd_kafka_TopicCollection_t* topics,
                             const rd_kafka_AdminOptions_t* options, rd_kafka_queue_t* rkqu) {
  AdminRequest request(rk, RD_KAFKA_EVENT_DESCRIBETOPICS_RESULT, options, rkqu);
  const std::vector<std::string>& names = ObjectOf<TopicCollection>(topics).names;
  if (HasDuplicates(names)) return request.Reject("the list has a topic twice");
  for (const std::string& name : names) {
    if (name.empty()) return request.Reject("a topic needs a name");
    TopicItem& item = request.Add<TopicItem>(name, DescribeTopicItem);
    if (request.options().includes_operations) item.operations = kTopicOperations;
  }
  request.Submit(AdminRequest::Failures::kInItemsOnceAnswered);
}

const rd_kafka_TopicDescription_t** rd_kafka_DescribeTopics_result_topics(
    const rd_kafka_event_t* result, size_t* cntp) {
  return AdminResult::ItemsOf(result).Handles<rd_kafka_TopicDescription_t>(cntp);
}

const char* rd_kafka_TopicDescription_name(const rd_kafka_TopicDescription_t* topicdesc) {
  return ObjectOf(topicdesc).name.c_str();
}
const rd_kafka_error_t* rd_kafka_TopicDescription_error(
    const rd_kafka_TopicDescription_t* topicdesc) {
  return ObjectOf(topicdesc).error();
}
const rd_kafka_Uuid_t* rd_kafka_TopicDescription_topic_id(
    const rd_kafka_TopicDescription_t* topicdesc) {
  return HandleOf<rd_kafka_Uuid_t>(&ObjectOf<TopicItem>(topicdesc).id);
}
int rd_kafka_TopicDescription_is_internal(const rd_kafka_TopicDescription_t* /*topicdesc*/) {
  return 0;
}
const rd_kafka_TopicPartitionInfo_t** rd_kafka_TopicDescription_partitions(
    const rd_kafka_TopicDescription_t* topicdesc, size_t* cntp) {
  return ObjectOf<TopicItem>(topicdesc).partitions.Handles<rd_kafka_TopicPartitionInfo_t>(cntp);
}
const rd_kafka_AclOperation_t* rd_kafka_TopicDescription_authorized_operations(
    const rd_kafka_TopicDescription_t* topicdesc, size_t* cntp) {
  return ArrayOf(ObjectOf<TopicItem>(topicdesc).operations, cntp);
}

// The header declares the result as const, and the definition must agree.
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wignored-qualifiers"
const int rd_kafka_TopicPartitionInfo_partition(const rd_kafka_TopicPartitionInfo_t* partition) {
  return ObjectOf<PartitionInfo>(partition).partition;
}
#pragma GCC diagnostic pop
const rd_kafka_Node_t* rd_kafka_TopicPartitionInfo_leader(
    const rd_kafka_TopicPartitionInfo_t* partition) {
  return HandleOf<rd_kafka_Node_t>(ObjectOf<PartitionInfo>(partition).leader.At(0));
}
const rd_kafka_Node_t** rd_kafka_TopicPartitionInfo_isr(
    const rd_kafka_TopicPartitionInfo_t* partition, size_t* cntp) {
  return ObjectOf<PartitionInfo>(partition).in_sync.Handles<rd_kafka_Node_t>(cntp);
}
const rd_kafka_Node_t** rd_kafka_TopicPartitionInfo_replicas(
    const rd_kafka_TopicPartitionInfo_t* partition, size_t* cntp) {
  return ObjectOf<PartitionInfo>(partition).replicas.Handles<rd_kafka_Node_t>(cntp);
}

}  // extern "C"
}  // namespace inlog::internal::rdkafka
#endif
