#include "cleaner/cleaner.h"

#include <algorithm>

#include "base/check.h"
#include "cleaner/replica_cleaning.h"
#include "keys/key_index.h"

namespace inlog::internal {
namespace {

// Adds `status` to `result`, unless it only says that a replica has stopped or a partition is
// offline. Those need no cleaning.
void Note(absl::Status& result, const absl::Status& status) {
  if (ReasonOf(status) != Reason::kClosed && ReasonOf(status) != Reason::kPartitionOffline)
    result.Update(status);
}

// Also ignores the errors of a replica whose broker has failed and is being taken out.
void Note(absl::Status& result, const Replica& replica, const absl::Status& status) {
  replica.health().NoteError(status);
  if (!replica.health().has_peers() || replica.status().ok()) Note(result, status);
}

}  // namespace

Cleaner::Cleaner(ClusterState& cluster, PartitionStateManager& states)
    : cluster_(cluster),
      states_(states),
      retention_(cluster.env.scheduler),
      compaction_(cluster.env.scheduler) {
  states.on_cleaning_due = [this] { Wake(); };
}

absl::Status Cleaner::Start(CommittedOffsetOf committed) {
  committed_ = std::move(committed);
  retention_.worker.StartOnDemand("inlog-retain");
  compaction_.worker.StartOnDemand("inlog-compact");
  INLOG_RETURN_IF_ERROR(cluster_.env.EnsureThread(retention_.worker));
  return cluster_.env.EnsureThread(compaction_.worker);
}

void Cleaner::Stop() {
  retention_.worker.Stop();
  compaction_.worker.Stop();
}

void Cleaner::Wake() {
  Wake(retention_, &Cleaner::Retain);
  Wake(compaction_, &Cleaner::CompactAll);
}

void Cleaner::Wake(CleanerThread& thread, Pass pass) {
  if (thread.woken.exchange(true)) return;
  thread.worker.Post([this, &thread, pass] {
    thread.woken = false;
    thread.worker.Cancel(thread.timer);
    const absl::Status cleaned = (this->*pass)(cluster_.AllPartitions(), /*thorough=*/false);
    if (!cleaned.ok() && !absl::IsCancelled(cleaned)) cluster_.reporter.ReportRetry(cleaned);
    const std::vector<std::shared_ptr<const Topic>> topics = cluster_.catalog.All();
    if (cleaned.ok() && cluster_.env.disk->budget == nullptr &&
        std::none_of(topics.begin(), topics.end(),
                     [](const auto& topic) { return topic->config.NeedsCleaning(); })) {
      return;
    }
    thread.timer =
        thread.worker.PostAt(cluster_.env.scheduler->Now() + cluster_.options.cleaning_interval,
                             [this, &thread, pass] { Wake(thread, pass); });
  });
}

absl::Status Cleaner::CleanNow(std::string_view topic) {
  INLOG_ASSIGN_OR_RETURN(const Partitions partitions, cluster_.PartitionsOf(topic));
  // Cleaning stops at the high watermark, which does not yet include the marker of a recent commit.
  for (const std::shared_ptr<Partition>& partition : partitions) {
    const std::optional<AppendInfo> last = partition->LastAppend();
    const std::shared_ptr<Replica> leader = last ? partition->LeaderToSync(*last) : nullptr;
    if (leader != nullptr && partition->HasOneReplica()) leader->Sync().IgnoreError();
  }
  absl::Status result = Retain(partitions, /*thorough=*/true);
  result.Update(CompactAll(partitions, /*thorough=*/true));
  return result;
}

absl::Status Cleaner::DeleteRecords(const TopicPartition& name, Offset before) {
  INLOG_ASSIGN_OR_RETURN(const std::shared_ptr<Partition> partition, cluster_.catalog.Find(name));
  while (partition->start_offset() < before || before < 0) {
    // Taking the cluster's lock waits for a failover that is under way.
    INLOG_RETURN_IF_ERROR(cluster_.Lock().status());
    const LeaderEpoch epoch = partition->leader_epoch();
    INLOG_RETURN_IF_ERROR(partition->leader().status());
    if (before < 0 || before > partition->high_watermark()) {
      return Error(Reason::kOffsetOutOfRange,
                   "cannot delete the records before offset %d: %s ends at %d", before,
                   name.ToString(), partition->high_watermark());
    }
    INLOG_RETURN_IF_ERROR(RaiseStarts({{name, {partition, epoch, before}}}));
  }
  // The records are deleted even if their segments remain. A later pass removes the segments.
  if (!DropSegments({partition}).ok()) Wake();
  return absl::OkStatus();
}

absl::Status Cleaner::Retain(const Partitions& partitions, bool /*thorough*/) {
  INLOG_ASSIGN_OR_RETURN(const Mutex::Guard guard, retention_.mutex.Lock());
  absl::Status result;
  Starts starts;
  for (const std::shared_ptr<Partition>& partition : partitions) {
    const TopicConfig config = partition->config();
    if (!config.HasRetention()) continue;
    const LeaderEpoch epoch = partition->leader_epoch();
    const absl::StatusOr<Offset> start = PlanStart(*partition, config);
    Note(result, start.status());
    if (start.value_or(0) > partition->start_offset())
      starts[partition->name()] = {partition, epoch, *start};
  }
  result.Update(RaiseStarts(starts));
  result.Update(DropSegments(partitions));

  const std::shared_ptr<DiskBudget>& budget = cluster_.env.disk->budget;
  if (budget == nullptr) return result;
  // Measure under the cluster's lock, because a broker's files count twice while it starts or
  // stops.
  absl::StatusOr<Mutex::Guard> measuring = cluster_.Lock();
  if (!measuring.ok()) return result;
  cluster_.MeasureOverhead();
  const int64_t wanted = budget->TakeWanted();
  const bool starved = wanted > 0 && !budget->Admits(wanted);
  const Starts dropped = PlanForBudget(*budget, starved ? wanted : 0);
  measuring->reset();
  absl::Status freed = RaiseStarts(dropped);
  const Partitions all = cluster_.AllPartitions();
  if (!dropped.empty()) freed.Update(DropSegments(all));
  budget->exhausted = starved && (dropped.empty() || !freed.ok());
  for (const std::shared_ptr<Partition>& partition : wanted > 0 ? all : Partitions())
    partition->WakeWriters();
  result.Update(freed);
  return result;
}

absl::StatusOr<Offset> Cleaner::PlanStart(Partition& partition, const TopicConfig& config) {
  // Never delete records of an open transaction, or only a part of it would commit.
  const Offset stable = partition.stable_offset();
  INLOG_ASSIGN_OR_RETURN(const Partition::Source leader, partition.leader());
  const int64_t now_ms = cluster_.env.scheduler->WallTimeMs();
  INLOG_ASSIGN_OR_RETURN(
      const std::vector<SegmentInfo> segments,
      DescribeSegments(*leader.contents, partition.start_offset(), config.retention.ms >= 0));
  const Offset retained = PlanRetention(segments, config.retention, now_ms, stable);
  // Roll an old active segment. Otherwise a slow stream of new records would keep the segment, and
  // its expired records, forever.
  if (config.retention.ms >= 0 && retained < segments.back().offsets.end) {
    for (const Partition::Source& source : partition.Sources()) {
      RollIfOlder(*source.replica, now_ms - config.retention.ms).IgnoreError();
    }
  }

  Offset consumed = config.retention_groups.empty() ? 0 : stable;
  for (const std::string& group : config.retention_groups) {
    const std::optional<Position> position = committed_(group, partition);
    consumed = std::min(consumed, position ? partition.DivergenceOffset(*position).value_or(0) : 0);
  }
  INLOG_CHECK(retained <= stable && consumed <= stable);
  return std::max(retained, consumed);
}

// Chooses the oldest segments among all drop-oldest topics, until dropping them would bring usage
// down to kBudgetLowPercent and make room for `wanted_bytes`.
Cleaner::Starts Cleaner::PlanForBudget(const DiskBudget& budget, int64_t wanted_bytes) {
  if (wanted_bytes == 0 && !budget.IsTight()) return {};
  int64_t surplus =
      std::max(budget.claimed_bytes() - (budget.limit_bytes() / 100 * kBudgetLowPercent),
               wanted_bytes - budget.room_bytes()) -
      budget.lingering_bytes();
  if (surplus <= 0) return {};

  struct Candidate {
    int64_t timestamp_ms;
    std::shared_ptr<Partition> partition;
    LeaderEpoch epoch;
    Offset end;
    int64_t bytes;
  };
  std::vector<Candidate> candidates;
  for (const std::shared_ptr<Partition>& partition : cluster_.AllPartitions()) {
    const PartitionRow state = partition->state();
    const absl::StatusOr<Partition::Source> leader = partition->leader();
    const TopicConfig config = partition->config();
    if (!leader.ok() || !config.drops_oldest) continue;
    int64_t timestamp_ms = kNoTimestamp;
    for (const SegmentInfo& segment : DescribeSegments(*leader->contents, state.start_offset, true)
                                          .value_or(std::vector<SegmentInfo>())) {
      if (segment.offsets.end > partition->stable_offset() ||
          segment.offsets.end <= state.start_offset)
        break;
      timestamp_ms = std::max(timestamp_ms, segment.max_timestamp_ms);
      const int64_t bytes =
          segment.size_bytes +
          (config.log.key_index ? KeyIndexBytes(*leader->contents, segment.offsets) : 0);
      candidates.push_back({timestamp_ms, partition, state.leader_epoch, segment.offsets.end,
                            bytes * std::ssize(state.All())});
    }
  }
  std::stable_sort(
      candidates.begin(), candidates.end(),
      [](const Candidate& a, const Candidate& b) { return a.timestamp_ms < b.timestamp_ms; });
  Starts starts;
  for (auto next = candidates.begin(); next != candidates.end() && surplus > 0;
       surplus -= next++->bytes) {
    cluster_.env.RarePath("dropped for the budget");
    auto& start = starts[next->partition->name()];
    // The sort keeps the segments of each partition in order.
    INLOG_CHECK(std::get<2>(start) <= next->end);
    start = {next->partition, next->epoch, next->end};
  }
  return starts;
}

absl::Status Cleaner::RaiseStarts(const Starts& starts) {
  if (starts.empty()) return absl::OkStatus();
  INLOG_ASSIGN_OR_RETURN(const Mutex::Guard guard, cluster_.Lock());
  Partitions partitions;
  std::vector<PartitionRow> states;
  for (const auto& [name, entry] : starts) {
    const auto& [partition, epoch, start] = entry;
    PartitionRow state = partition->state();
    // After an unclean election, the same offsets can name other records.
    if (!partition->leader().ok() || state.leader_epoch != epoch) continue;
    state.start_offset = std::max(state.start_offset, start);
    partitions.push_back(partition);
    states.push_back(std::move(state));
  }
  return states_.Change(partitions, states);
}

absl::Status Cleaner::DropSegments(const Partitions& partitions) {
  absl::Status result;
  for (const std::shared_ptr<Partition>& partition : partitions) {
    if (partition->start_offset() == 0) continue;
    for (const Partition::Source& source : partition->Sources()) {
      Note(result, *source.replica, DropSegmentsBelow(source.replica, partition->start_offset()));
      Note(result, *source.replica, StoreLogStart(source.replica, partition->start_offset()));
    }
    partition->NoteProgress();  // There may be less to copy.
  }
  return result;
}

absl::Status Cleaner::CompactAll(const Partitions& partitions, bool thorough) {
  INLOG_ASSIGN_OR_RETURN(const Mutex::Guard guard, compaction_.mutex.Lock());
  absl::Status result;
  for (const std::shared_ptr<Partition>& partition : partitions) {
    if (!partition->config().compacts()) continue;
    // A pass can leave work for the next: keys that did not fit in memory, or tombstones that had
    // to wait for another replica.
    const Offset goal = partition->stable_offset();
    for (int extra_passes = thorough ? 2 : 0; extra_passes >= 0;) {
      bool behind = false;
      for (const Partition::Source& source : partition->Sources()) {
        const absl::StatusOr<bool> compacted = Compact(
            *partition, source.replica, {cluster_.options.compaction_memory_bytes, thorough});
        Note(result, *source.replica, compacted.status());
        behind |= thorough && compacted.value_or(false) && source.contents->compaction().end < goal;
      }
      if (!behind) --extra_passes;
    }
    partition->NoteProgress();  // There may be less to copy.
  }
  return result;
}

}  // namespace inlog::internal
