#include "snapshot/snapshot.h"

#include "controller/topic.h"
#include "env/files.h"

namespace inlog::internal {

absl::Status StatusField::status() const {
  for (auto known = uint8_t{0}; known <= static_cast<uint8_t>(Reason::kKilled); ++known) {
    if (ReasonName(Reason{known}) == reason) return MakeError(Reason{known}, message);
  }
  return MakeError(Reason::kOther, message);
}

uint64_t ReplicaSnapshot::SizeBytes() const {
  uint64_t size = 0;
  for (const SegmentSpan& segment : segments) size += segment.size_bytes;
  return size;
}

std::vector<BrokerDescription> ClusterSnapshot::Brokers() const {
  std::vector<BrokerDescription> brokers;
  const HealthRow health = FindRow(rows, HealthRow()).value_or(HealthRow());
  for (const HealthRow::Broker& broker : health.brokers) {
    brokers.push_back({static_cast<BrokerId>(brokers.size() + 1),
                       ResolvePath(directory, broker.directory), broker.status.status()});
  }
  return brokers;
}

PartitionSnapshot ClusterSnapshot::PartitionOf(
    const TopicRow& topic, int32_t partition, const std::vector<BrokerDescription>& brokers) const {
  const PartitionRow key{topic.id, partition};
  PartitionSnapshot snapshot{{topic.name, partition}, FindRow(rows, key).value_or(key)};
  const std::optional<EndsRow> ends = FindRow(rows, EndsRow{topic.id, partition});
  std::optional<FilesRow> files = FindRow(rows, FilesRow{topic.id, partition});
  snapshot.high_watermark = std::max(snapshot.state.start_offset, ends ? ends->high_watermark : 0);
  snapshot.stable_offset = std::max(snapshot.state.start_offset, ends ? ends->stable_offset : 0);
  for (size_t i = 0; ends && i < ends->open.size(); ++i)
    snapshot.open.push_back(ends->open[i].span);
  const auto add = [&](const EndsRow::Tail& tail, FilesRow::Replica replica) {
    if (tail.broker < 1 || tail.broker > std::ssize(brokers)) return;
    replica.sealed.push_back(tail.segment);
    snapshot.replicas.push_back({tail.broker,
                                 JoinPath(brokers[static_cast<size_t>(tail.broker - 1)].directory,
                                          snapshot.name.ToString()),
                                 replica.start_offset, std::move(replica.sealed),
                                 tail.max_timestamp_ms, std::move(replica.epochs), replica.heals,
                                 ends ? ends->leader_epoch : 0});
  };
  // Without these rows, the partition is being created, and nothing has been written to it.
  if (!ends || !files) add({.broker = snapshot.state.leader}, {});
  for (size_t i = 0; ends && files && i < std::min(ends->tails.size(), files->replicas.size()); ++i)
    add(ends->tails[i], std::move(files->replicas[i]));

  snapshot.state.leader = snapshot.replicas.empty() ? kNoBroker : snapshot.replicas.front().broker;
  if (ends) snapshot.offline_reason = ends->offline_reason.status();
  if (snapshot.replicas.empty())
    snapshot.offline_reason.Update(
        Error(Reason::kPartitionOffline, "%s is offline", snapshot.name.ToString()));
  return snapshot;
}

std::vector<AbortedTransaction> ClusterSnapshot::AbortedFrom(const PartitionSnapshot& partition,
                                                             Offset from) const {
  AbortedRow row = AbortedRow::At(partition.state.topic_id, partition.name.partition, from);
  const std::string prefix = AbortedRow::Prefix(row.topic_id, row.partition);
  std::vector<AbortedTransaction> aborted;
  for (auto at = rows.lower_bound(EraseRow(row).key);
       at != rows.end() && at->first.starts_with(prefix); ++at) {
    DecodeFields(at->second, row.Value());
    for (const AbortedTransaction& entry : row.entries) {
      if (entry.marker >= from) aborted.push_back(entry);
    }
  }
  return aborted;
}

absl::StatusOr<std::vector<PartitionSnapshot>> ClusterSnapshot::Partitions(
    std::string_view topic) const {
  std::vector<TopicRow> topics = AllRows<TopicRow>(rows);
  std::erase_if(topics, [&](const TopicRow& row) { return !topic.empty() && row.name != topic; });
  if (topics.empty() && !topic.empty()) return NoSuchTopic(topic);
  std::ranges::sort(topics, {}, &TopicRow::name);
  const std::vector<BrokerDescription> brokers = Brokers();
  std::vector<PartitionSnapshot> partitions;
  for (const TopicRow& row : topics) {
    for (int32_t number = 0; number < row.partitions; ++number)
      partitions.push_back(PartitionOf(row, number, brokers));
  }
  return partitions;
}

}  // namespace inlog::internal
