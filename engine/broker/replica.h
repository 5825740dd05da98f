// One broker's copy of a partition: a log, and the syncing of it.
#pragma once

#include <atomic>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "base/check.h"
#include "broker/disk_health.h"
#include "broker/sync_waiters.h"
#include "log/log.h"

namespace inlog::internal {

struct BrokerServices;

// What a replica needs from its partition.
class ReplicaObserver {
 public:
  // A sync has ended, with success or failure. Called with no lock held.
  virtual void OnSyncEnded() = 0;
  // Called with no lock held.
  virtual bool HasOneReplica() const = 0;

 protected:
  ~ReplicaObserver() = default;
};

// Serializes the use of one Log, and lets many threads share each sync. It relies on its broker's
// services for background syncs and checkpoints. Safe to call from any thread. It serves until its
// broker stops; a restart makes a new Replica.
//
// With several brokers the replica's lock is never held during a call to the disk, because threads
// that serve the other brokers take that lock too. Instead the log is lent to one thread at a time,
// which uses the log without the lock.
class Replica : public std::enable_shared_from_this<Replica> {
 public:
  Replica(BrokerId broker, std::unique_ptr<Log> log, std::shared_ptr<BrokerServices> services,
          std::weak_ptr<ReplicaObserver> observer);

  BrokerId broker() const { return broker_; }
  const LogContext& context() const { return context_; }
  // These two belong to the replica's broker.
  BrokerServices& services() const { return *services_; }
  DiskHealth& health() const { return health_; }
  // A truncation replaces this object with a new one.
  std::shared_ptr<LogContents> contents() const;
  LogConfig config() const;
  // OK while the replica takes writes.
  absl::Status status() const;
  bool closed() const;
  // The first damage that recovery found.
  absl::Status damage_at_open() const;

  Offset end() const { return end_.load(std::memory_order_acquire); }
  // Records below this offset are durable, by a sync of the replica's files or of the broker's
  // journal.
  Offset synced_end() const { return synced_end_.load(std::memory_order_acquire); }
  // Records below this offset are as safe as `durability` requires.
  Offset SafeEnd(Durability durability) const {
    return durability == Durability::kProcessCrash ? end() : synced_end();
  }
  LeaderEpoch last_epoch() const;
  // As Log::durable().
  RecoveryPoint synced() const;

  // May wait. Must also be called when the broker gets its first peer.
  void Configure(const LogConfig& config);
  // From now on AppendInEpoch accepts only `epoch`.
  void Fence(LeaderEpoch epoch);
  // Waits for an append that was under way at the last Fence, so that end() no longer changes.
  void AwaitAppend();

  // Calls one of the log's methods that append.
  using AppendFunction = absl::FunctionRef<absl::Status(Log&)>;
  // May wait.
  absl::Status Append(AppendFunction append);
  // As Append, for batches that a leader wrote. Fails with kClosed unless `epoch` is the epoch of
  // the last Fence.
  absl::Status AppendInEpoch(LeaderEpoch epoch, AppendFunction append);
  // These two never wait, so they may be called under the partition's lock. AppendInMemory is for
  // an engine with several brokers. It fails with DiskCallLimit::Refusal() if the append needs the
  // disk.
  absl::Status AppendInMemory(AppendFunction append);
  template <typename Function>
  absl::Status AppendOnOnlyBroker(Function append) {
    const Lock lock(mutex_);
    INLOG_DCHECK(!lends_log_);
    if (!write_refusal_.ok() || disk_failed_.load(std::memory_order_acquire)) [[unlikely]]
      return StatusLocked();
    absl::Status appended = append(*log_);
    end_.store(log_->end_offset(), std::memory_order_release);
    if (!appended.ok() || !noted_) [[unlikely]]
      NoteAppendLocked(appended);
    return appended;
  }

  // Asks the broker's LogSyncer to sync what is written.
  void RequestSync();
  // Waits until the log is synced up to `end`. One of the waiting threads syncs for all of them.
  absl::Status AwaitSynced(Offset end, Scheduler& caller, Instant deadline);
  void StartSync();
  // Syncs the replica's own files, even if the journal has already made the records durable.
  absl::Status Sync();

  // For the LogSyncer. Clears the request, and returns whether a sync is still needed.
  bool TakeRequest();
  // For the SharedJournal. See the methods of Log with these names.
  std::optional<LogTail> Tail();
  void NoteJournaled(const LogTail& tail);

  // For the Checkpointer. Checkpoint must not overlap with itself, with ReplaceLog or with Close.
  //
  // Syncs all that is written, and writes the log's recovery point. The caller then syncs the file
  // of recovery points. Returns false if the replica is closed.
  absl::StatusOr<bool> Checkpoint();
  // Returns true if nothing was written since the last checkpoint. The replica then needs no
  // checkpoints until its next append.
  bool RestIfIdle();

  // Any code that changes the files below the log's end must hold this guard. Code that holds it
  // for long must check status() regularly, because closing waits for the guard.
  absl::StatusOr<Mutex::Guard> BeginEditing() { return editing_.Lock(); }
  // The caller has synced the old log and closed its files.
  absl::Status ReplaceLog(std::unique_ptr<Log> log);

  // Set while a request to heal this replica is queued or running.
  std::atomic<bool> healing_requested{false};

  // Refuses writes with `why` from now on. Returns whether it has anything to checkpoint.
  bool StopWriting(const absl::Status& why);
  // Waits for a sync that is under way, and closes the files.
  void Close(const absl::Status& why);

 private:
  using Lock = std::unique_lock<RankedMutex<Rank::kReplica>>;

  absl::Status StatusLocked() const;
  // Waits until the log is not lent. Fails if the disk has hung or the process is killed.
  absl::Status AwaitLog(Lock& lock);
  // Runs `use`, which may call the disk. Call AwaitLog first.
  void UseLog(Lock& lock, absl::FunctionRef<void()> use);
  absl::Status AppendWhenFree(Lock& lock, std::optional<LeaderEpoch> epoch, AppendFunction append);
  void NoteAppendLocked(const absl::Status& appended);
  // Syncs, or waits for the syncs of other threads, until `done()` is true. `done` is called under
  // the lock. `end` tells which syncs are worth waking for: only those that reach it.
  absl::Status SyncUntil(Offset end, absl::FunctionRef<bool()> done, Scheduler& caller,
                         Instant deadline);
  absl::Status RunSync(Lock& lock);
  // Lets recovery distinguish damage below `end` from a torn write, even before the recovery point
  // has passed `end`.
  void StoreSyncedEnd(Offset end);

  const BrokerId broker_;
  const LogContext context_;
  const std::shared_ptr<BrokerServices> services_;
  DiskHealth& health_;
  const std::atomic<bool>& disk_failed_;
  const std::weak_ptr<ReplicaObserver> observer_;
  const RecoveryPoint first_recovery_point_;
  Mutex editing_;
  // A sync and a checkpoint both write the log's slot in the broker's RecoveryPointFile.
  Mutex writing_slot_;
  std::atomic<Offset> end_;
  std::atomic<Offset> synced_end_;

  mutable RankedMutex<Rank::kReplica> mutex_;
  std::unique_ptr<Log> log_;
  bool lends_log_;
  // While the log is lent, other threads may use only its contents(), synced() and durable().
  bool lent_ = false;
  Signal returned_{"a log's disk"};
  // Copies, because the log's own values may change while it is lent.
  LogConfig config_;
  LeaderEpoch last_epoch_when_lent_ = kNoEpoch;
  LeaderEpoch fence_ = kNoEpoch;
  absl::Status write_refusal_;
  // Why nothing more can be synced.
  absl::Status sync_failure_;
  SyncWaiters sync_waiters_;
  bool closed_ = false;
  bool syncing_ = false;
  bool noted_ = false;
  bool sync_requested_ = false;
  Offset checkpointed_end_;
};

using Replicas = std::vector<std::shared_ptr<Replica>>;

}  // namespace inlog::internal
