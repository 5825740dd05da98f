#include "client/group_description.h"

#include <algorithm>
#include <map>

#include "client/consumer/fetch_state.h"
#include "coordinator/offset_store.h"

namespace inlog::internal {

std::optional<absl::Duration> TimeLag(const std::shared_ptr<ReadablePartition>& partition,
                                      std::optional<Offset> committed, absl::Time now) {
  const Offset next = std::max(committed.value_or(0), partition->start_offset());
  if (next >= partition->high_watermark()) return absl::ZeroDuration();
  // The records of an open transaction count, because the group waits for them too.
  const Isolation isolation =
      next < partition->stable_offset() ? Isolation::kReadCommitted : Isolation::kReadUncommitted;
  PartitionFetchState reader(partition, std::nullopt, StartFrom::kNowhere, isolation);
  RecordSink sink{.records_left = 1, .spare_bytes = 0};
  if (!reader.Seek(next).ok() || !reader.Peek(sink).ok()) return std::nullopt;
  if (sink.views.empty()) return absl::ZeroDuration();
  if (sink.views.front().timestamp_ms < 0) return std::nullopt;
  return std::max(now - sink.views.front().time(), absl::ZeroDuration());
}

GroupDescription DescribeGroup(const ClusterReader& cluster, const std::string& name,
                               absl::Time now) {
  GroupDescription group = cluster.DescribeMembers(name);
  std::map<TopicPartition, GroupPartition> partitions;
  for (const MemberDescription& member : group.members) {
    for (const TopicPartition& held : member.assignment)
      partitions[held].member_id = member.member_id;
  }
  for (const OffsetRow& row : cluster.OffsetsOf(name)) {
    const auto partition = cluster.FindPartitionById({row.topic_id, row.partition});
    if (partition == nullptr) continue;
    GroupPartition& entry = partitions[partition->name()];
    entry.committed = ResumeOffset(row, *partition);
    entry.metadata = row.metadata;
    if (row.commit_time_ms != 0) entry.commit_time = absl::FromUnixMillis(row.commit_time_ms);
  }
  for (auto& [partition, entry] : partitions) {
    entry.partition = partition;
    if (const auto found = cluster.FindPartition(partition);
        found.ok() && (*found)->leader().ok()) {
      entry.end = (*found)->high_watermark();
      if (entry.committed) entry.lag = *entry.end - *entry.committed;
      entry.time_lag = TimeLag(*found, entry.committed, now);
    }
    group.partitions.push_back(std::move(entry));
  }
  return group;
}

}  // namespace inlog::internal
