#include "kafka/router.h"

#include "client/contract.h"
#include "controller/topic.h"

namespace inlog::internal::kafka {
namespace {

constexpr uint64_t kStickyBytes = uint64_t{16} << 10;
// Look topics up again this often, because other processes can add partitions.
constexpr int64_t kRefreshMs = 60'000;

}  // namespace

absl::StatusOr<MessageSender::Target> Router::Route(std::span<const Record> records) {
  if (records.empty()) return NoRecords();
  const std::string_view name = records.front().topic;
  size_t bytes = 0;
  for (const Record& record : records) {
    if (record.topic != name) return TwoTopics(name, record.topic);
    if (!IsValidTimestamp(record.timestamp_ms.value_or(1)))
      return InvalidTimestamp(*record.timestamp_ms);
    if (record.timestamp_ms == 0)
      return Unsupported("a timestamp of 0, which librdkafka takes for the present,");
    for (const Header& header : record.headers) {
      if (header.key.find('\0') != std::string_view::npos)
        return Unsupported("a header's key with a zero byte, which librdkafka cannot read back,");
    }
    bytes += record.key || record.partition ? 0 : PayloadSize(record) + 8;
  }
  INLOG_ASSIGN_OR_RETURN(
      const Topic topic,
      Find(name, std::min(records.front().partition.value_or(0), INT32_MAX - 1) + 1, bytes));

  if (partitioner_) WatchThreadForExit();
  std::optional<int32_t> chosen;
  for (const Record& record : records) {
    if (!record.partition && !partitioner_ && !record.key) continue;
    const int32_t partition = record.partition ? *record.partition
                              : partitioner_   ? partitioner_(record, topic.partitions)
                                               : PartitionForKey(*record.key, topic.partitions);
    if (partition < 0 || partition >= topic.partitions)
      return NoSuchPartition(name, partition, topic.partitions);
    if (chosen.value_or(partition) != partition) return TwoPartitions(name, *chosen, partition);
    chosen = partition;
  }
  const uint64_t sticky =
      topic.unkeyed_bytes / kStickyBytes % static_cast<uint64_t>(topic.partitions);
  return MessageSender::Target{topic.handle, chosen.value_or(static_cast<int32_t>(sticky))};
}

absl::StatusOr<Router::Topic> Router::Find(std::string_view name, int32_t partitions_min,
                                           size_t unkeyed_bytes) {
  const int64_t now_ms = connection_.scheduler().WallTimeMs();
  const uint64_t changes = connection_.topic_changes;
  ScopedLock lock(mutex_);
  auto known = topics_.find(name);
  if (known == topics_.end() || known->second.topic_changes != changes ||
      known->second.partitions < partitions_min ||
      std::abs(now_ms - known->second.seen_ms) > kRefreshMs) [[unlikely]] {
    const bool was_known = known != topics_.end();
    if (was_known) known->second.seen_ms = now_ms;
    lock.unlock();
    const absl::StatusOr<std::vector<PartitionDescription>> partitions =
        connection_.Partitions(std::string(name));
    // While the cluster is unreachable, keep the known count. Records then wait in the buffer.
    if (!was_known || ReasonOf(partitions.status()) != Reason::kTimedOut)
      INLOG_RETURN_IF_ERROR(partitions.status());
    rd_kafka_topic_t* const handle = sender_.Topic(std::string(name), /*refresh=*/partitions.ok());
    const uint64_t random = connection_.scheduler().Random();
    lock.lock();
    known = topics_
                .try_emplace(std::string(name),
                             Topic{.unkeyed_bytes = random / 2 / kStickyBytes * kStickyBytes})
                .first;
    Topic& topic = known->second;
    topic = {
        handle,
        partitions.ok() ? std::max(1, static_cast<int32_t>(partitions->size())) : topic.partitions,
        changes, connection_.scheduler().WallTimeMs(), topic.unkeyed_bytes};
  }
  const Topic topic = known->second;
  known->second.unkeyed_bytes += unkeyed_bytes;
  return topic;
}

}  // namespace inlog::internal::kafka
