// A partition as its clients see it: writing, waiting for acknowledgement, and how far they may
// read.
#pragma once

#include <atomic>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "broker/sync_waiters.h"
#include "format/record_encoder.h"
#include "log/log.h"
#include "metadata/topic_config.h"

namespace inlog::internal {

class Partition;

// What a partition needs from the broker whose disk it is on. Callable under the partition's lock.
class PartitionHost {
 public:
  // Asks for a checkpoint within the sync interval.
  virtual void NoteWritten(std::shared_ptr<Partition> partition) = 0;
  // Asks for a sync now, on another thread.
  virtual void RequestSync(std::shared_ptr<Partition> partition) = 0;
  // A failed write or sync is final for the whole directory.
  virtual void Fail(const absl::Status& cause) = 0;
  virtual absl::Status failure() = 0;

 protected:
  ~PartitionHost() = default;
};

class Watcher {
 public:
  virtual ~Watcher() = default;
  // Called with no lock held, on whichever thread moved the partition. It must not wait.
  virtual void OnProgress() = 0;
};

// A batch that is in the log, though perhaps not yet acknowledged.
struct Written {
  OffsetRange offsets;
  // The first record's.
  int64_t timestamp_ms = 0;
  bool log_append_time = false;
};

// Safe to call from any thread.
class Partition : public std::enable_shared_from_this<Partition> {
 public:
  // A log that could not be opened makes a partition that fails every call with that status.
  Partition(LogContext context, absl::StatusOr<std::unique_ptr<Log>> log, const TopicConfig& config,
            LeaderEpoch epoch, PartitionHost& host);

  const TopicPartition& name() const { return context_.name; }
  const TopicId& topic_id() const { return context_.topic_id; }
  // OK while it can be read. Otherwise it is closed, deleted or offline, for good.
  absl::Status status() const;
  // These need status() to have been OK once.
  std::shared_ptr<const LogContents> contents() const { return log_->contents(); }
  OffsetRange offsets() const { return {log_->contents()->start_offset(), high_watermark()}; }

  // Records below it are acknowledged and visible.
  Offset high_watermark() const { return high_watermark_.load(std::memory_order_acquire); }
  // Whether a reader at `offset` has anything to find: a record, or that status() is an error.
  bool HasNews(Offset offset) const {
    return high_watermark() > offset || closed_.load(std::memory_order_acquire);
  }
  LeaderEpoch leader_epoch() const;
  void SetLeaderEpoch(LeaderEpoch epoch);
  absl::Status Configure(const TopicConfig& config);

  // Neither waits.
  absl::StatusOr<Written> Append(std::span<const Record> records,
                                 std::optional<Offset> expected_end);
  absl::StatusOr<Written> Append(BatchBuilder& batch);
  Offset written_end() const;

  // Returns once the high watermark reaches `end`. One of the waiters syncs for all of them.
  absl::Status AwaitAcknowledged(Offset end, Scheduler& caller, Instant deadline);
  // Has what is written so far acknowledged, without waiting for that.
  void RequestAcknowledgement();
  // The outcome, if there is one. Otherwise `watcher` is told once, when there is.
  std::optional<absl::Status> CheckAcknowledged(Offset end,
                                                const std::shared_ptr<Watcher>& watcher);

  // Tells `watcher` once, when HasNews(offset). Returns false instead if that is so already.
  bool Watch(Offset offset, std::shared_ptr<Watcher> watcher);
  void Unwatch(const Watcher* watcher);

  // For the host. Checkpoint must not overlap with itself or with Close.
  void StartSync();
  absl::Status Sync();
  // Syncs all that is written, and returns the mark to store. Nothing if it is not open.
  absl::StatusOr<std::optional<Mark>> Checkpoint();
  // Ends a run of checkpoints if nothing was written since the last. Returns whether it did.
  bool RestIfIdle();
  // Refuses writes with `why` from now on. Returns whether it has anything to checkpoint.
  bool StopWriting(const absl::Status& why);
  // Waits for a sync that is under way, then fails every call and every wait with `why`.
  void Close(const absl::Status& why);

 private:
  using Lock = std::unique_lock<RankedMutex<Rank::kPartition>>;
  struct Watching {
    Offset offset;
    std::shared_ptr<Watcher> watcher;
  };

  absl::Status WritableLocked() const;
  absl::StatusOr<Written> FinishAppend(Lock& lock, absl::Status appended, const BatchShape& shape);
  // Syncs until `done()`, which is called under the lock, sharing the syncs of other threads.
  // Syncs that stop short of `end` are of no use to it.
  absl::Status SyncUntil(Offset end, absl::FunctionRef<bool()> done, Scheduler& caller,
                         Instant deadline);
  void RunSync(Lock& lock);
  // Raises the high watermark as far as it may go, releases the lock and tells the watchers.
  void Advance(Lock& lock);
  void TellWatchers(Lock& lock);

  const LogContext context_;
  const std::unique_ptr<Log> log_;
  PartitionHost& host_;

  mutable RankedMutex<Rank::kPartition> mutex_;
  TopicConfig config_;
  LeaderEpoch epoch_;
  absl::Status write_refusal_;
  // Why nothing more can be synced.
  absl::Status sync_failure_;
  absl::Status closed_why_;
  SyncWaiters sync_waiters_;
  bool syncing_ = false;
  bool noted_ = false;
  bool sync_requested_ = false;
  Offset checkpointed_end_ = 0;
  std::vector<Watching> watchers_;

  // On a cache line of their own, which readers poll.
  alignas(64) std::atomic<Offset> high_watermark_{0};
  std::atomic<bool> closed_{false};
};

}  // namespace inlog::internal
