#include "client/router.h"

#include "format/record_encoder.h"

namespace inlog::internal {
namespace {

constexpr int64_t kStickyBytes = int64_t{16} << 10;

[[gnu::always_inline]] inline absl::Status CheckRecord(const Record& record, size_t payload_bytes,
                                                       const Topic& topic) {
  if (payload_bytes > static_cast<size_t>(topic.config.max_message_bytes)) [[unlikely]] {
    return Error(Reason::kRecordTooLarge,
                 "a record of %d bytes is too large: max.message.bytes of topic %s is %d",
                 payload_bytes, topic.row.name, topic.config.max_message_bytes);
  }
  if (!record.key && topic.config.compacts()) [[unlikely]] {
    return Error(Reason::kInvalidArgument, "topic %s is compacted, so a record needs a key",
                 topic.row.name);
  }
  if (record.timestamp_ms.value_or(0) < 0) [[unlikely]] {
    return Error(Reason::kInvalidArgument, "a record's timestamp cannot be negative: %d",
                 *record.timestamp_ms);
  }
  // Empty headers add nothing to the payload, but they do to the batch.
  if (record.headers.size() > kBatchBytesMax / 64) [[unlikely]] {
    return Error(Reason::kRecordTooLarge, "a record has %d headers; the limit is %d",
                 record.headers.size(), kBatchBytesMax / 64);
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<const std::shared_ptr<Partition>*> Router::Route(std::span<const Record> records,
                                                                ProducerLock& lock) {
  if (records.empty()) return Error(Reason::kInvalidArgument, "a batch needs at least one record");
  TopicRoute* route = last_;
  if (route == nullptr || route->topic->row.name != records.front().topic ||
      route->topic->outdated.load(std::memory_order_acquire)) [[unlikely]] {
    INLOG_ASSIGN_OR_RETURN(route, Find(records.front().topic, lock));
  }

  size_t bytes = 0;
  if (partitioner_) [[unlikely]] {
    const std::shared_ptr<const Topic> topic = route->topic;
    lock.unlock();
    INLOG_ASSIGN_OR_RETURN(const std::optional<int32_t> chosen, Choose(records, *topic, bytes));
    lock.lock();
    chosen_ = topic->partitions[static_cast<size_t>(chosen.value_or(0))];
    return &chosen_;
  }

  const Topic& topic = *route->topic;
  INLOG_ASSIGN_OR_RETURN(const std::optional<int32_t> chosen, Choose(records, topic, bytes));
  if (chosen) return &topic.partitions[static_cast<size_t>(*chosen)];
  if (route->sticky_bytes_left <= 0) {
    route->sticky_partition = (route->sticky_partition + 1) % topic.row.partitions;
    route->sticky_bytes_left = kStickyBytes;
  }
  route->sticky_bytes_left -= static_cast<int64_t>(bytes + (8 * records.size()));
  return &topic.partitions[static_cast<size_t>(route->sticky_partition)];
}

[[gnu::always_inline]] inline absl::StatusOr<std::optional<int32_t>> Router::Choose(
    std::span<const Record> records, const Topic& topic, size_t& bytes) const {
  const std::string_view name = records.front().topic;
  const int32_t partitions = topic.row.partitions;
  std::optional<int32_t> chosen;
  for (const Record& record : records) {
    const bool same_view = record.topic.data() == name.data() && record.topic.size() == name.size();
    if (!same_view && record.topic != name) [[unlikely]] {
      return Error(Reason::kInvalidArgument, "a batch must go to one topic, not to both %s and %s",
                   Quoted(name), Quoted(record.topic));
    }
    const size_t payload_bytes = PayloadSize(record);
    INLOG_RETURN_IF_ERROR(CheckRecord(record, payload_bytes, topic));
    bytes += payload_bytes;

    int32_t partition = 0;
    if (record.partition) {
      partition = *record.partition;
    } else if (partitioner_) {
      partition = partitioner_(record, partitions);
    } else if (!record.key) {
      continue;
    } else if (partitions > 1) {
      partition = PartitionForKey(*record.key, partitions);
    }
    if (partition < 0 || partition >= partitions) [[unlikely]]
      return topic.NoSuchPartition(partition);
    if (chosen.value_or(partition) != partition) [[unlikely]] {
      return Error(
          Reason::kInvalidArgument,
          "a batch must go to one partition, but its records point to both %d and %d of %s",
          *chosen, partition, topic.row.name);
    }
    chosen = partition;
  }
  return chosen;
}

absl::StatusOr<Router::TopicRoute*> Router::Find(std::string_view topic, ProducerLock& lock) {
  const auto known = routes_.find(topic);
  if (known != routes_.end() && !known->second.topic->outdated) return last_ = &known->second;

  lock.unlock();
  INLOG_ASSIGN_OR_RETURN(std::shared_ptr<const Topic> found, client_.FindOrCreateTopic(topic));
  const uint64_t random = client_.runtime().Random();
  lock.lock();
  if (routes_.size() > 2 * routes_after_pruning_) {
    std::erase_if(routes_, [](const auto& entry) { return entry.second.topic->outdated.load(); });
    routes_after_pruning_ = routes_.size();
  }
  const auto first = static_cast<int32_t>(random % found->partitions.size());
  last_ = &routes_[std::string(topic)];
  *last_ = {std::move(found), first};
  return last_;
}

}  // namespace inlog::internal
