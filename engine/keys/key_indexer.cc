#include "keys/key_indexer.h"

#include <algorithm>

#include "base/errors.h"
#include "keys/key_file_builder.h"
#include "log/footprint.h"

namespace inlog::internal {

// The work for one partition. It runs in short steps, so that partitions take turns.
class KeyIndexer::PartitionIndexer final : public Watcher,
                                           public std::enable_shared_from_this<PartitionIndexer> {
 public:
  PartitionIndexer(KeyIndexer& owner, const std::shared_ptr<Partition>& partition)
      : owner_(owner),
        partition_(partition),
        id_(partition->topic_id(), partition->name().partition) {}

  void OnProgress() override {
    if (!step_queued_.exchange(true))
      owner_.builder_.Post([self = shared_from_this()] { self->Step(); });
  }

 private:
  static constexpr absl::Duration kRetryInterval = absl::Seconds(5);

  // What is left to do after a step, in rising order of urgency.
  enum class Left : uint8_t { kNothing, kLater, kNow };

  void Step() {
    step_queued_ = false;
    owner_.builder_.Cancel(timer_);
    const std::shared_ptr<Partition> partition = partition_.lock();
    if (partition != nullptr) partition->Unwatch(this);
    if (partition == nullptr || !partition->status().ok()) return Leave();
    const Partition::Generation generation = partition->generation();
    const Offset end = partition->high_watermark();
    // Before the sources are listed, so that a replica which starts during this step is not missed.
    partition->WatchChanges(shared_from_this());
    const LogConfig config = partition->config().log;
    const Instant now = partition->env().scheduler->Now();
    if (now < retry_at_) return WakeAt(retry_at_);

    Left left = end != std::exchange(last_end_, end) ? Left::kLater : Left::kNothing;
    std::optional<Offset> leader_tail;
    bool failed = false;
    for (const Partition::Source& source : partition->Sources()) {
      const ReplicaLog log{*partition, source};
      const absl::StatusOr<Left> stepped = StepFor(log, config, generation, end, now);
      left = std::max(left, stepped.value_or(Left::kNothing));
      failed |= !stepped.ok() && NoteFailure(log, generation, stepped.status());
      if (!leader_tail) leader_tail = TailStart(log);
    }
    if (failed) return WakeAt(retry_at_ = now + kRetryInterval);
    if (!config.key_index) {
      partition->Unwatch(this);
      return Leave();
    }
    if (now >= short_tail_at_) short_tail_at_ = now + owner_.interval_;
    RequestMerge();
    if (left == Left::kNow) return OnProgress();
    // A busy partition wakes this thread when a file is due, and an idle one at its next record.
    if (left == Left::kLater) WakeAt(short_tail_at_);
    const Offset file_due = leader_tail.value_or(end) + KeyIndex::kFileOffsets;
    const Offset wake_at = left == Left::kLater ? std::max(end, file_due) : end;
    if (!partition->Watch(wake_at, generation, shared_from_this())) OnProgress();
  }

  absl::StatusOr<Left> StepFor(const ReplicaLog& log, const LogConfig& config,
                               Partition::Generation generation, Offset high_watermark,
                               Instant now) {
    // An offset from another leader must not be applied to this log.
    if (log.partition.generation() != generation) return Left::kNow;
    if (!log.source.replica->status().ok()) return Left::kNothing;
    KeyIndex& index = KeyIndex::Of(log);
    index.SetWatcher(weak_from_this());
    INLOG_RETURN_IF_ERROR(index.directory().Load(log));
    const OffsetRange offsets{log.partition.start_offset(),
                              std::min(high_watermark, log.source.replica->end())};
    INLOG_RETURN_IF_ERROR(
        index.directory().DropBefore(config.key_index ? offsets.start : INT64_MAX));
    if (!config.key_index) {
      index.ShrinkTable(log.source.replica->end());
      return Left::kNothing;
    }

    INLOG_ASSIGN_OR_RETURN(const Left tail, IndexTail(log, config, offsets.end, now));
    INLOG_ASSIGN_OR_RETURN(const bool has_redone, RedoOlderOffsets(log));
    const bool lags = offsets.end < high_watermark;
    return std::max(tail, has_redone ? Left::kNow : lags ? Left::kLater : Left::kNothing);
  }

  // Where the offsets after the last file begin.
  static Offset TailStart(const ReplicaLog& log) {
    const std::shared_ptr<const KeyParts> parts = KeyIndex::Of(log).directory().parts();
    return std::max(log.partition.start_offset(), parts->empty() ? 0 : parts->back().offsets.end);
  }

  absl::StatusOr<Left> IndexTail(const ReplicaLog& log, const LogConfig& config, Offset end,
                                 Instant now) const {
    // A tail below both limits is quick to read after a restart. It gets a file only if compaction
    // has moved its records.
    constexpr Offset kShortTailOffsets = 1024;
    const int64_t short_tail_bytes =
        std::min(SegmentBytesMax(config, *log.partition.env().disk), int64_t{1} << 20);
    const Offset start = TailStart(log);
    if (start >= end) return Left::kNothing;
    if (end - start < KeyIndex::kFileOffsets) {
      if (end - start < kShortTailOffsets && start >= log.contents().compaction().end &&
          FootprintFrom(log.contents(), start) < short_tail_bytes)
        return Left::kNothing;
      if (now < short_tail_at_) return Left::kLater;
    }
    INLOG_ASSIGN_OR_RETURN(const OffsetRange built, BuildKeyFile(log, {start, end}));
    KeyIndex::Of(log).ShrinkTable(TailStart(log));
    return !IsEmpty(built) && built.end < end ? Left::kNow : Left::kNothing;
  }

  // Builds one file for offsets before the tail that have none, or a stale one. Returns whether
  // there were any.
  static absl::StatusOr<bool> RedoOlderOffsets(const ReplicaLog& log) {
    KeyParts fresh = *KeyIndex::Of(log).directory().parts();
    const OffsetRange older{log.partition.start_offset(), TailStart(log)};
    const CompactionProgress progress = log.contents().compaction();
    std::erase_if(fresh, [&](const KeyPart& part) { return IsStale(part, progress); });
    for (const OffsetRange& gap : GapsIn(fresh, older)) {
      INLOG_ASSIGN_OR_RETURN(const OffsetRange built, BuildKeyFile(log, gap));
      if (!IsEmpty(built)) return true;
    }
    return false;
  }

  void RequestMerge() {
    if (merge_queued_.exchange(true)) return;
    if (!owner_.merger_.Post([self = shared_from_this()] { self->Merge(); })) merge_queued_ = false;
  }

  // Runs on the merger's thread.
  void Merge() {
    merge_queued_ = false;
    const std::shared_ptr<Partition> partition = partition_.lock();
    if (partition == nullptr) return;
    const Partition::Generation generation = partition->generation();
    for (const Partition::Source& source : partition->Sources()) {
      if (!source.replica->status().ok()) continue;
      const ReplicaLog log{*partition, source};
      const absl::StatusOr<bool> merged = MergeKeyFiles(log);
      // A merge that failed is tried again after the next step.
      if (!merged.ok()) NoteFailure(log, generation, merged.status());
      if (merged.value_or(false)) RequestMerge();
      // The setting may have been removed meanwhile.
      if (merged.value_or(false) && !partition->config().log.key_index) owner_.Follow(partition);
    }
  }

  // Returns false if the failure only says that the log has been stopped, replaced or shortened.
  static bool NoteFailure(const ReplicaLog& log, Partition::Generation generation,
                          const absl::Status& failure) {
    if (absl::IsCancelled(failure) || log.partition.generation() != generation ||
        log.contents().key_index_closed())
      return false;
    log.source.replica->health().NoteError(failure);
    if (!log.source.replica->status().ok()) return false;
    log.partition.reporter().ReportRetry(
        WithContext(failure, "cannot update the key index of " + log.partition.name().ToString()));
    return true;
  }

  void WakeAt(Instant when) {
    timer_ = owner_.builder_.PostAt(when, [self = shared_from_this()] { self->OnProgress(); });
  }

  void Leave() {
    const auto entry = owner_.partitions_.find(id_);
    if (entry != owner_.partitions_.end() && entry->second.get() == this)
      owner_.partitions_.erase(entry);
  }

  KeyIndexer& owner_;
  // Weak, because the partition keeps its watchers alive.
  const std::weak_ptr<Partition> partition_;
  const PartitionId id_;
  std::atomic<bool> step_queued_{false};
  std::atomic<bool> merge_queued_{false};

  // Only the builder's thread uses these.
  Worker::Timer timer_;
  Offset last_end_ = 0;
  Instant short_tail_at_;
  Instant retry_at_;
};

KeyIndexer::KeyIndexer(const Env& env, absl::Duration interval)
    : interval_(interval), builder_(env.scheduler), merger_(env.scheduler) {
  builder_.StartOnDemand("inlog-keys");
  merger_.StartOnDemand("inlog-keymerge");
}

void KeyIndexer::Stop() {
  builder_.Stop();
  merger_.Stop();
  partitions_.clear();
}

void KeyIndexer::Follow(const std::shared_ptr<Partition>& partition) {
  const bool posted = builder_.Post([this, partition] {
    std::shared_ptr<PartitionIndexer>& indexer =
        partitions_[{partition->topic_id(), partition->name().partition}];
    if (indexer == nullptr) indexer = std::make_shared<PartitionIndexer>(*this, partition);
    indexer->OnProgress();
  });
  if (posted || !partition->status().ok()) return;
  partition->reporter().ReportRetry(Error(Reason::kOutOfResources,
                                          "cannot start the thread that builds the key index of %s",
                                          partition->name().ToString()));
}

}  // namespace inlog::internal
