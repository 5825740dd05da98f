#include "kafka/rd.h"

#include <algorithm>
#include <climits>
#include <cstring>

namespace inlog::internal::kafka {
namespace {

Reason ReasonFor(rd_kafka_resp_err_t code) {
  switch (code) {
    case RD_KAFKA_RESP_ERR__UNKNOWN_TOPIC:
    case RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART:
      return Reason::kUnknownTopic;
    case RD_KAFKA_RESP_ERR__UNKNOWN_PARTITION:
      return Reason::kUnknownPartition;
    case RD_KAFKA_RESP_ERR_TOPIC_EXCEPTION:
      return Reason::kInvalidTopicName;
    case RD_KAFKA_RESP_ERR_TOPIC_ALREADY_EXISTS:
      return Reason::kTopicExists;
    case RD_KAFKA_RESP_ERR_INVALID_CONFIG:
      return Reason::kInvalidSetting;
    case RD_KAFKA_RESP_ERR_MSG_SIZE_TOO_LARGE:
    case RD_KAFKA_RESP_ERR_RECORD_LIST_TOO_LARGE:
      return Reason::kRecordTooLarge;
    case RD_KAFKA_RESP_ERR__INVALID_ARG:
    case RD_KAFKA_RESP_ERR_INVALID_PARTITIONS:
    case RD_KAFKA_RESP_ERR_INVALID_RECORD:
    case RD_KAFKA_RESP_ERR_INVALID_REPLICA_ASSIGNMENT:
    case RD_KAFKA_RESP_ERR_INVALID_REPLICATION_FACTOR:
    case RD_KAFKA_RESP_ERR_INVALID_REQUEST:
    case RD_KAFKA_RESP_ERR_INVALID_SESSION_TIMEOUT:
    case RD_KAFKA_RESP_ERR_INVALID_TIMESTAMP:
    case RD_KAFKA_RESP_ERR_INVALID_TRANSACTION_TIMEOUT:
    case RD_KAFKA_RESP_ERR_INCONSISTENT_GROUP_PROTOCOL:
    case RD_KAFKA_RESP_ERR_OFFSET_METADATA_TOO_LARGE:
      return Reason::kInvalidArgument;
    case RD_KAFKA_RESP_ERR__QUEUE_FULL:
      return Reason::kBufferFull;
    case RD_KAFKA_RESP_ERR_COORDINATOR_LOAD_IN_PROGRESS:
    case RD_KAFKA_RESP_ERR_COORDINATOR_NOT_AVAILABLE:
    case RD_KAFKA_RESP_ERR_NOT_COORDINATOR:
    case RD_KAFKA_RESP_ERR_LEADER_NOT_AVAILABLE:
    case RD_KAFKA_RESP_ERR_NOT_LEADER_FOR_PARTITION:
    case RD_KAFKA_RESP_ERR_OFFSET_NOT_AVAILABLE:
      return Reason::kPartitionOffline;
    case RD_KAFKA_RESP_ERR_NOT_ENOUGH_REPLICAS:
    case RD_KAFKA_RESP_ERR_NOT_ENOUGH_REPLICAS_AFTER_APPEND:
      return Reason::kNotEnoughReplicas;
    case RD_KAFKA_RESP_ERR_OFFSET_OUT_OF_RANGE:
      return Reason::kOffsetOutOfRange;
    case RD_KAFKA_RESP_ERR__ASSIGNMENT_LOST:
    case RD_KAFKA_RESP_ERR_ILLEGAL_GENERATION:
    case RD_KAFKA_RESP_ERR_REBALANCE_IN_PROGRESS:
    case RD_KAFKA_RESP_ERR_UNKNOWN_MEMBER_ID:
      return Reason::kNotAssigned;
    case RD_KAFKA_RESP_ERR_GROUP_ID_NOT_FOUND:
      return Reason::kUnknownGroup;
    case RD_KAFKA_RESP_ERR_NON_EMPTY_GROUP:
    case RD_KAFKA_RESP_ERR_GROUP_SUBSCRIBED_TO_TOPIC:
      return Reason::kGroupNotEmpty;
    case RD_KAFKA_RESP_ERR_FENCED_INSTANCE_ID:
      return Reason::kInstanceInUse;
    case RD_KAFKA_RESP_ERR__FENCED:
    case RD_KAFKA_RESP_ERR_INVALID_PRODUCER_EPOCH:
    case RD_KAFKA_RESP_ERR_PRODUCER_FENCED:
      return Reason::kFenced;
    case RD_KAFKA_RESP_ERR__PURGE_INFLIGHT:
    case RD_KAFKA_RESP_ERR__PURGE_QUEUE:
      return Reason::kTransactionAborted;
    case RD_KAFKA_RESP_ERR__BAD_COMPRESSION:
    case RD_KAFKA_RESP_ERR__BAD_MSG:
      return Reason::kCorruption;
    case RD_KAFKA_RESP_ERR__AUTHENTICATION:
    case RD_KAFKA_RESP_ERR_CLUSTER_AUTHORIZATION_FAILED:
    case RD_KAFKA_RESP_ERR_GROUP_AUTHORIZATION_FAILED:
    case RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED:
    case RD_KAFKA_RESP_ERR_TRANSACTIONAL_ID_AUTHORIZATION_FAILED:
      return Reason::kNotAuthorized;
    case RD_KAFKA_RESP_ERR__UNSUPPORTED_FEATURE:
    case RD_KAFKA_RESP_ERR_UNSUPPORTED_VERSION:
      return Reason::kUnsupported;
    case RD_KAFKA_RESP_ERR__ALL_BROKERS_DOWN:
    case RD_KAFKA_RESP_ERR__MSG_TIMED_OUT:
    case RD_KAFKA_RESP_ERR__TIMED_OUT:
    case RD_KAFKA_RESP_ERR__TIMED_OUT_QUEUE:
    case RD_KAFKA_RESP_ERR__TRANSPORT:
    case RD_KAFKA_RESP_ERR__WAIT_COORD:
    case RD_KAFKA_RESP_ERR_REQUEST_TIMED_OUT:
      return Reason::kTimedOut;
    default:
      return Reason::kIoError;
  }
}

}  // namespace

RdList ToList(std::span<const CommittedOffset> offsets) {
  RdList list(rd_kafka_topic_partition_list_new(static_cast<int>(offsets.size())));
  for (const auto& [partition, offset, metadata] : offsets) {
    rd_kafka_topic_partition_t& item = *rd_kafka_topic_partition_list_add(
        list.get(), partition.topic.c_str(), partition.partition);
    item.offset = offset;
    if (metadata.empty()) continue;
    // The list frees this copy.
    item.metadata = std::memcpy(rd_kafka_mem_malloc(nullptr, metadata.size()), metadata.data(),
                                metadata.size());
    item.metadata_size = metadata.size();
  }
  return list;
}

RdList ToList(std::span<const TopicPartition> partitions, int64_t offset) {
  std::vector<CommittedOffset> offsets;
  for (const TopicPartition& partition : partitions) offsets.push_back({partition, offset});
  return ToList(offsets);
}

CommittedOffset OffsetOf(const rd_kafka_topic_partition_t& item) {
  return {NameOf(item), item.offset,
          item.metadata == nullptr
              ? ""
              : std::string(static_cast<const char*>(item.metadata), item.metadata_size)};
}

absl::Status FirstError(const rd_kafka_topic_partition_list_t& list, std::string_view what) {
  for (const rd_kafka_topic_partition_t& item : ItemsOf(list)) {
    if (item.err != RD_KAFKA_RESP_ERR_NO_ERROR)
      return WithContext(ToStatus(item.err, what), NameOf(item).ToString());
  }
  return absl::OkStatus();
}

absl::Status ToStatus(rd_kafka_resp_err_t code, std::string_view what, const char* detail) {
  if (code == RD_KAFKA_RESP_ERR_NO_ERROR) return absl::OkStatus();
  return Error(ReasonFor(code), "cannot %s: %s", what,
               detail != nullptr && *detail != 0 ? detail : rd_kafka_err2str(code));
}

absl::Status ToStatus(const rd_kafka_error_t* error, std::string_view what) {
  return error == nullptr
             ? absl::OkStatus()
             : ToStatus(rd_kafka_error_code(error), what, rd_kafka_error_string(error));
}

absl::Status Unsupported(std::string_view what) {
  return Error(Reason::kUnsupported, "%s is not available on a Kafka cluster", what);
}

int Milliseconds(absl::Duration duration) {
  return static_cast<int>(std::clamp<int64_t>(
      absl::ToInt64Milliseconds(absl::Ceil(duration, absl::Milliseconds(1))), 0, INT_MAX));
}

}  // namespace inlog::internal::kafka
