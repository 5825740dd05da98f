#include "snapshot/snapshot_partition.h"

#include <algorithm>
#include <utility>

#include "base/check.h"

namespace inlog::internal {

std::vector<ReadablePartition::Source> SnapshotPartition::UpdateViews(
    const ClusterSnapshot& snapshot, const PartitionSnapshot& partition) {
  std::vector<LogView> before = std::exchange(views_, {});
  if (std::exchange(disk_, snapshot.disk) != snapshot.disk) before.clear();
  std::vector<Source> sources;
  for (const ReplicaSnapshot& replica : partition.replicas) {
    const auto grown =
        std::ranges::find_if(before, [&](LogView& view) { return view.Extend(replica); });
    if (grown == before.end()) {
      views_.emplace_back(env_, reporter_, disk_, partition, replica);
    } else {
      views_.push_back(std::move(*grown));
      before.erase(grown);
    }
    sources.push_back({nullptr, views_.back().contents()});
  }
  if (!views_.empty()) views_.front().ShowTransactions(snapshot, partition);
  return sources;
}

void SnapshotPartition::Apply(const ClusterSnapshot& snapshot, const PartitionSnapshot& partition) {
  INLOG_CHECK(partition.state.topic_id == topic_id_ && partition.name.partition == name_.partition);
  INLOG_CHECK(!partition.replicas.empty() || !partition.offline_reason.ok());
  std::vector<Source> sources = UpdateViews(snapshot, partition);
  Offset watermark = partition.high_watermark;
  // A dry run of recovery writes markers that are not really in the log. A position past such a
  // marker would later look like a loss.
  const auto stored_end = snapshot.stored_ends.find({topic_id_, name_.partition});
  if (!snapshot.live && stored_end != snapshot.stored_ends.end())
    watermark = std::min(watermark, stored_end->second);
  const Offset stable = std::min(partition.stable_offset, watermark);

  const Lock lock(mutex_);
  const auto leader_log = [](const std::vector<Source>& logs) {
    return logs.empty() ? nullptr : logs.front().contents;
  };
  const bool renewed = leader_log(sources) != leader_log(sources_) ||
                       partition.state.start_offset != start_offset() ||
                       watermark < high_watermark() || stable < stable_offset();
  state_ = partition.state;
  sources_ = std::move(sources);
  offline_reason_ = partition.offline_reason;
  if (!sources_.empty()) {
    contents_ = leader_log(sources_);
    leader_end_ = std::max(contents_->end_offset(), watermark);
  }
  start_offset_.store(state_.start_offset);
  // Readers must see the new generation before they can see a watermark that belongs to it.
  if (renewed) generation_.fetch_add(1);
  high_watermark_.store(watermark);
  stable_offset_.store(stable);
  TellWatchers(/*all=*/renewed);
}

void SnapshotPartition::Close(const absl::Status& why, bool close_files) {
  INLOG_CHECK(!why.ok());
  Lock lock(mutex_);
  closed_.Update(why);
  sources_.clear();
  NewGeneration();
  lock.unlock();
  disk_.reset();
  for (const LogView& view : std::exchange(views_, {})) {
    if (!close_files) break;
    view.contents()->CloseKeyIndex();
    for (const std::shared_ptr<Segment>& segment : view.contents()->Segments()) segment->Close();
  }
}

PartitionRow SnapshotPartition::state() const {
  const Lock lock(mutex_);
  return state_;
}

absl::StatusOr<ReadablePartition::Source> SnapshotPartition::leader() const {
  const Lock lock(mutex_);
  if (sources_.empty()) return OfflineLocked();
  return sources_.front();
}

std::vector<ReadablePartition::Source> SnapshotPartition::Sources() const {
  const Lock lock(mutex_);
  return sources_;
}

}  // namespace inlog::internal
