#include "snapshot/publisher.h"

#include "base/check.h"
#include "base/lock.h"
#include "snapshot/capture.h"

namespace inlog::internal {

struct SnapshotPublisher::Alarm final : Watcher {
  explicit Alarm(std::shared_ptr<Changes> noted) : changes(std::move(noted)) {}
  void OnProgress() override { changes->signal.Notify(); }

  const std::shared_ptr<Changes> changes;
};

SnapshotPublisher::SnapshotPublisher(Core& core)
    : core_(core), changes_(*core.env.changes), alarm_(std::make_shared<Alarm>(core.env.changes)) {}

absl::Status SnapshotPublisher::Start() {
  INLOG_CHECK(!live_file_);
  const std::string& directory = core_.options.directory;
  const std::optional<DirectoryHolder> self = core_.env.disk->HolderOf(directory);
  // Without a token no reader follows the live file, but the changes must still be consumed.
  live_file_.emplace(*core_.env.disk, directory, self ? self->token : 0);
  INLOG_RETURN_IF_ERROR(core_.store.Hold([&](const StoreRows& rows) {
    const ScopedLock lock(changes_.mutex);
    changes_.stored.clear();
    rows_ = rows;
  }));
  changes_.Note(Changes::kAll);
  Publish();
  INLOG_ASSIGN_OR_RETURN(task_, core_.env.scheduler->Spawn("inlog-publish", [this] { Run(); }));
  return absl::OkStatus();
}

void SnapshotPublisher::Stop() {
  if (task_ == nullptr) return;
  stopping_ = true;
  stop_.Notify();
  changes_.signal.Notify();
  std::exchange(task_, nullptr)->Join();
  // After a failed allocation, the state in memory cannot be trusted.
  if (!core_.env.out_of_memory->happened()) Publish();
  live_file_->Close();
  topics_.clear();
}

void SnapshotPublisher::Run() {
  Scheduler& scheduler = *core_.env.scheduler;
  // A writer that pauses for longer than this must wake the checkpointer anyway, so waking this
  // thread adds little.
  const absl::Duration linger = std::min(core_.options.sync_interval, absl::Seconds(1));
  Instant rest_at = scheduler.Now();
  absl::Duration pause = kPublishInterval;
  const auto is_stopping = [&] { return stopping_.load(); };
  while (absl::IsDeadlineExceeded(scheduler.Await(stop_, scheduler.Now() + pause, is_stopping))) {
    const Signal::Ticket ticket = changes_.signal.ticket();
    const Instant start = scheduler.Now();
    const size_t changed = Publish();
    if (changed > 0) rest_at = start + linger;
    // Use about 2% of a processor, as long as that keeps the live file fresh enough. The pause
    // depends on the amount of work, not on the measured time. Otherwise a busy machine would make
    // readers lag.
    size_t micros = 100 * changed;
    for (const SeenTopic& topic : topics_) micros += 2 * topic.partitions.size();
    pause = std::clamp(absl::Microseconds(micros), kPublishInterval, absl::Milliseconds(400));
    if (start < rest_at || stopping_ || !WatchAll()) continue;
    const Instant retry_at = live_file_failed_ ? start + absl::Seconds(1) : Instant::Never();
    if (scheduler.Wait(changes_.signal, ticket, retry_at).ok()) rest_at = scheduler.Now() + linger;
    // Pause briefly, because the append that woke this thread must also wake its readers and syncs.
    pause = kPublishInterval / 10;
  }
}

size_t SnapshotPublisher::Publish() {
  const unsigned kinds = changes_.kinds.exchange(0);
  const bool in_full = (kinds & Changes::kPartitions) != 0;
  std::vector<StoreWrite> writes;
  StoreRows fresh;
  std::vector<std::string> replaced;
  // Returns false if writes were dropped, and `metadata` is needed to find them again.
  const auto capture = [&](const StoreRows* metadata) {
    const ScopedLock lock(changes_.mutex);
    if (changes_.dropped && metadata == nullptr) return false;
    writes.swap(changes_.stored);
    if (std::exchange(changes_.dropped, false)) {
      writes = Difference(rows_, *metadata);
      std::erase_if(writes, [](const StoreWrite& write) { return !IsMetadataKey(write.key); });
    }
    CapturePartitions(in_full, fresh, replaced);
    return true;
  };
  // Hold fails only if the scheduler is cancelled.
  if (!capture(nullptr) && !core_.store.Hold([&](const StoreRows& rows) { capture(&rows); }).ok())
    return 0;
  if (in_full) replaced = {{EndsRow::kTag}, {FilesRow::kTag}, {AbortedRow::kTag}};
  CaptureTransactions(core_.transactions, fresh);
  if ((kinds & Changes::kGroups) != 0) CaptureChangedGroups(fresh, replaced, writes);
  if ((kinds & Changes::kHealth) != 0) CaptureHealth(core_, fresh);

  // Only the last write to each key matters.
  std::map<std::string, std::optional<std::string>> latest;
  for (StoreWrite& write : std::exchange(writes, {})) latest[write.key] = std::move(write.value);
  for (auto& [key, value] : latest) writes.push_back({key, std::move(value)});
  Merge(fresh, replaced, writes);
  ApplyWrites(writes, rows_);
  live_file_failed_ = !live_file_->Write(writes, rows_).ok();
  return writes.size();
}

void SnapshotPublisher::CapturePartitions(bool in_full, StoreRows& fresh,
                                          std::vector<std::string>& replaced) {
  if (in_full) {
    topics_.clear();
    for (const std::shared_ptr<const Topic>& topic : core_.controller.cluster.catalog.All())
      topics_.push_back({topic, std::vector<Seen>(topic->partitions.size())});
  }
  for (SeenTopic& topic : topics_) {
    for (size_t i = 0; i < topic.partitions.size(); ++i) {
      const Partition& partition = *topic.topic->partitions[i];
      Seen& seen = topic.partitions[i];
      const Partition::Generation generation = partition.generation();
      const bool same = std::exchange(seen.generation, generation) == generation;
      if (!same && !in_full)
        replaced.push_back(AbortedRow::Prefix(partition.topic_id(), partition.name().partition));
      if (!same || partition.high_watermark() != seen.ends.high_watermark ||
          partition.stable_offset() != seen.ends.stable_offset)
        seen.ends = CapturePartition(partition, same ? &seen.ends : nullptr, fresh);
      // If the leader changed meanwhile, capture everything again. The new leader has other files
      // and other aborted transactions.
      if (partition.generation() != generation) {
        replaced.push_back(AbortedRow::Prefix(partition.topic_id(), partition.name().partition));
        seen.ends = CapturePartition(partition, nullptr, fresh);
      }
    }
  }
}

void SnapshotPublisher::CaptureChangedGroups(StoreRows& fresh, std::vector<std::string>& replaced,
                                             std::vector<StoreWrite>& writes) {
  const std::optional<std::set<std::string>> changed = core_.coordinator.TakeChangedGroups();
  if (!changed) {
    replaced.push_back({GroupRow::kTag});
    return CaptureGroups(core_.coordinator, fresh);
  }
  for (const std::string& name : *changed) {
    if (CaptureGroup(core_.coordinator, name, fresh)) continue;
    StoreWrite erasure = EraseRow(GroupRow{name});
    if (rows_.contains(erasure.key)) writes.push_back(std::move(erasure));
  }
}

void SnapshotPublisher::Merge(const StoreRows& fresh, const std::vector<std::string>& replaced,
                              std::vector<StoreWrite>& writes) {
  for (const std::string& prefix : replaced) {
    ScanRows(rows_, prefix, [&](std::string_view key, std::string_view /*value*/) {
      if (!fresh.contains(key)) writes.push_back({std::string(key), std::nullopt});
      return true;
    });
  }
  for (const auto& [key, value] : fresh) {
    // A captured row must never replace a row of the metadata.
    INLOG_CHECK(!IsMetadataKey(key));
    const auto found = rows_.find(key);
    if (found == rows_.end() || found->second != value) writes.push_back({key, value});
  }
}

bool SnapshotPublisher::WatchAll() {
  for (const SeenTopic& topic : topics_) {
    for (size_t i = 0; i < topic.partitions.size(); ++i) {
      Partition& partition = *topic.topic->partitions[i];
      const Seen& seen = topic.partitions[i];
      partition.Unwatch(alarm_.get());
      if (!partition.Watch(seen.ends.high_watermark, seen.generation, alarm_) ||
          partition.stable_offset() != seen.ends.stable_offset)
        return false;
    }
  }
  return true;
}

}  // namespace inlog::internal
