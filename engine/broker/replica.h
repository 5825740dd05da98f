// One broker's copy of a partition: a log, and the syncing of it.
#pragma once

#include <atomic>
#include <memory>
#include <optional>
#include <span>

#include "broker/disk_health.h"
#include "broker/sync_waiters.h"
#include "log/log.h"

namespace inlog::internal {

struct BrokerServices;

class ReplicaObserver {
 public:
  // A sync has ended, well or badly. Called with no lock held.
  virtual void OnSyncEnded() = 0;
  // Called with no lock held.
  virtual bool HasOneReplica() const = 0;

 protected:
  ~ReplicaObserver() = default;
};

// Safe to call from any thread. It serves until its broker stops; a restart makes a new one.
//
// With several brokers its lock is never held across a call to the disk, because threads that serve
// the other brokers take that lock too. The log is then lent to one thread at a time, which uses it
// without the lock.
class Replica : public std::enable_shared_from_this<Replica> {
 public:
  Replica(BrokerId broker, std::unique_ptr<Log> log, std::shared_ptr<BrokerServices> services,
          std::weak_ptr<ReplicaObserver> observer);

  BrokerId broker() const { return broker_; }
  const LogContext& context() const { return context_; }
  // Its broker's.
  BrokerServices& services() const { return *services_; }
  DiskHealth& health() const { return health_; }
  // Another after a truncation.
  std::shared_ptr<LogContents> contents() const;
  LogConfig config() const;
  // OK while it takes writes.
  absl::Status status() const;
  bool closed() const;
  // The first damage that recovery came upon.
  absl::Status damage_at_open() const;

  Offset end() const { return end_.load(std::memory_order_acquire); }
  // By a sync of its own files, or of the broker's journal.
  Offset synced_end() const { return synced_end_.load(std::memory_order_acquire); }
  // How far it is as safe as `durability` asks.
  Offset SafeEnd(Durability durability) const {
    return durability == Durability::kProcessCrash ? end() : synced_end();
  }
  LeaderEpoch last_epoch() const;
  // As Log::durable().
  RecoveryPoint synced() const;

  // May wait. Call it too when its broker gets its first peer.
  void Configure(const LogConfig& config);
  // From now on it takes batches only from the leader of this epoch.
  void Fence(LeaderEpoch epoch);
  // Waits for an append that was under way at the last Fence, so that end() stands still.
  void AwaitAppend();

  // Calls one of the log's methods that append.
  using AppendFunction = absl::FunctionRef<absl::Status(Log&)>;
  // May wait.
  absl::Status Append(AppendFunction append);
  // The same for the batches of a leader. Fails with kClosed once it is fenced off from `epoch`.
  absl::Status AppendInEpoch(LeaderEpoch epoch, AppendFunction append);
  // These two never wait, so they may be called under the partition's lock. The first is for one of
  // several brokers. It fails with DiskCallLimit::Refusal() if the append needs the disk.
  absl::Status AppendInMemory(AppendFunction append);
  template <typename Function>
  absl::Status AppendOnOnlyBroker(Function append) {
    const Lock lock(mutex_);
    if (!write_refusal_.ok() || disk_failed_.load(std::memory_order_acquire)) [[unlikely]]
      return StatusLocked();
    absl::Status appended = append(*log_);
    end_.store(log_->end_offset(), std::memory_order_release);
    if (!appended.ok() || !noted_) [[unlikely]]
      NoteAppendLocked(appended);
    return appended;
  }

  // Has another thread sync what is written.
  void RequestSync();
  // One of the waiters syncs for all of them.
  absl::Status AwaitSynced(Offset end, Scheduler& caller, Instant deadline);
  void StartSync();
  // Syncs its own files, whatever the journal holds.
  absl::Status Sync();

  // For the thread that RequestSync turns to. Whether the request has yet to be met.
  bool TakeRequest();
  // As in Log.
  std::optional<LogTail> Tail();
  void NoteJournaled(const LogTail& tail);

  // For the Checkpointer. Checkpoint must not overlap with itself, with ReplaceLog or with Close.
  //
  // Syncs all that is written, and writes the log's mark, which the caller then syncs. Returns
  // false if the replica is closed.
  absl::StatusOr<bool> Checkpoint();
  // Ends a run of checkpoints if nothing was written since the last. Returns whether it did.
  bool RestIfIdle();

  // Held by whatever alters the files below the log's end. A long holder watches status().
  absl::StatusOr<Mutex::Guard> BeginEditing() { return editing_.Lock(); }
  // The old log is synced and its files are closed.
  absl::Status ReplaceLog(std::unique_ptr<Log> log);

  // Set while its broker has been asked to heal it.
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
  // After AwaitLog: runs `use`, which may call the disk.
  void UseLog(Lock& lock, absl::FunctionRef<void()> use);
  absl::Status AppendWhenFree(Lock& lock, std::optional<LeaderEpoch> epoch, AppendFunction append);
  void NoteAppendLocked(const absl::Status& appended);
  // Syncs until `done()`, which is called under the lock, sharing the syncs of other threads.
  // Syncs that stop short of `end` are of no use to it.
  absl::Status SyncUntil(Offset end, absl::FunctionRef<bool()> done, Scheduler& caller,
                         Instant deadline);
  absl::Status RunSync(Lock& lock);
  // Lets recovery tell damage to these records from a torn write, before the mark has passed them.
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
  // While it is lent, only the log's contents and its synced and durable marks may be used.
  bool lent_ = false;
  Signal returned_{"a log's disk"};
  // The log's own may change while it is lent.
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

}  // namespace inlog::internal
