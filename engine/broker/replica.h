// One broker's copy of a partition: a log, and the syncing of it.
#pragma once

#include <atomic>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "base/check.h"
#include "base/lock.h"
#include "broker/disk_health.h"
#include "broker/partition_mutex.h"
#include "log/log.h"

namespace inlog::internal {

struct BrokerServices;

// What a replica needs from its partition.
class ReplicaOwner {
 public:
  // A sync has ended, with success or failure. Called with no lock held.
  virtual void OnSyncEnded() = 0;
  // Called with no lock held.
  virtual bool HasOneReplica() const = 0;
  virtual std::shared_ptr<PartitionMutex> partition_mutex() const = 0;

 protected:
  ~ReplicaOwner() = default;
};

// Serializes the use of one Log, and the syncs of its files. It relies on its broker's services to
// share syncs with other replicas, and for checkpoints. Safe to call from any thread. It serves
// until its broker stops; a restart makes a new Replica.
//
// The replica's lock is its partition's lock. With several brokers that lock is never held during a
// call to the disk, because threads that serve the other brokers take it too. Instead the log is
// lent to one thread at a time, which uses the log without the lock.
class Replica : public std::enable_shared_from_this<Replica> {
 public:
  Replica(BrokerId broker, std::unique_ptr<Log> log, std::shared_ptr<BrokerServices> services,
          const std::shared_ptr<ReplicaOwner>& owner);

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
  // Whether a thread is using the log without the lock.
  bool is_busy() const;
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
  // Waits for an append that was under way at the last FenceLocked, so that end() no longer
  // changes.
  void AwaitAppend();

  // Calls one of the log's methods that append.
  using AppendFunction = absl::FunctionRef<absl::Status(Log&)>;
  // Appends batches that a leader wrote. Fails with kClosed unless `epoch` is the epoch of the last
  // FenceLocked. May wait.
  absl::Status AppendInEpoch(LeaderEpoch epoch, AppendFunction append);
  // As the methods of Log with these names. May wait.
  absl::Status Roll();
  absl::Status Rest();

  // ---- For the partition, which holds the lock. None of these waits. Most other methods take that
  // lock themselves, so the partition must not call them meanwhile. Only a debug build checks this.

  std::shared_ptr<LogContents> ContentsLocked() const;
  absl::Status StatusLocked() const;
  LeaderEpoch LastEpochLocked() const;
  void RequestSyncLocked();
  // From now on AppendInEpoch accepts only `epoch`.
  void FenceLocked(LeaderEpoch epoch);
  // For an engine with several brokers. Fails with DiskCallLimit::Refusal() if the append needs the
  // disk.
  absl::Status AppendInMemoryLocked(AppendFunction append);
  // For an engine with one broker.
  template <typename Function>
  absl::Status AppendLocked(Function append) {
    AssumeHeld(mutex_);
    INLOG_DCHECK(!lends_log_);
    if (!write_refusal_.ok() || disk_failed_.load(std::memory_order_acquire)) [[unlikely]]
      return StatusLocked();
    absl::Status appended = append(*log_);
    end_.store(log_->end_offset(), std::memory_order_release);
    if (!appended.ok() || !noted_) [[unlikely]]
      NoteAppendLocked(appended);
    return appended;
  }

  // ---- Syncing.

  // Asks the broker's LogSyncer to sync what is written.
  void RequestSync();
  // Waits until the log is synced up to `end`. One of the waiting threads syncs for all of them.
  absl::Status AwaitSynced(Offset end, Scheduler& caller, Instant deadline);
  void StartSync();
  // Syncs the replica's own files, even if the journal has already made the records durable.
  absl::Status Sync();

  // For the LogSyncer, as a round starts. Returns nothing if no sync is needed, and otherwise
  // whether the unsynced batches fit the journal.
  std::optional<bool> LeaveQueue();
  // For the SharedJournal. See the methods of Log with these names. A large tail counts as none.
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
  using Lock = PartitionLock;

  // Waits until the log is not lent. Fails if the disk has hung or the process is killed.
  absl::Status AwaitLog() INLOG_REQUIRES(mutex_);
  // Runs `use`, which may call the disk. Call AwaitLog first.
  void UseLog(absl::FunctionRef<void(Log&)> use) INLOG_REQUIRES(mutex_);
  absl::Status AppendWhenFree(std::optional<LeaderEpoch> epoch, AppendFunction append)
      INLOG_REQUIRES(mutex_);
  void NoteAppendLocked(const absl::Status& appended) INLOG_REQUIRES(mutex_);
  std::optional<LogTail> TailLocked() const INLOG_REQUIRES(mutex_);
  // A log that is lent counts as fitting, and the journal then decides.
  bool FitsJournalLocked() const INLOG_REQUIRES(mutex_) { return lent_ || TailLocked(); }
  // Returns the LogSyncer's round that will sync this replica.
  uint64_t JoinQueueLocked() INLOG_REQUIRES(mutex_);
  // Syncs the log's own files, or waits for another thread to do so, until `done()` is true. `done`
  // is called under the lock.
  absl::Status SyncUntil(absl::FunctionRef<bool()> done, Scheduler& caller, Instant deadline)
      INLOG_REQUIRES(mutex_);
  absl::Status RunSync() INLOG_REQUIRES(mutex_);
  // Lets recovery distinguish damage below `end` from a torn write, even before the recovery point
  // has passed `end`.
  void StoreSyncedEnd(Offset end);

  const BrokerId broker_;
  const LogContext context_;
  const std::shared_ptr<BrokerServices> services_;
  DiskHealth& health_;
  const std::atomic<bool>& disk_failed_;
  const std::weak_ptr<ReplicaOwner> owner_;
  const RecoveryPoint first_recovery_point_;
  Mutex editing_;
  // A sync and a checkpoint both write the log's slot in the broker's RecoveryPointFile.
  Mutex writing_slot_;
  std::atomic<Offset> end_;
  std::atomic<Offset> synced_end_;

  const std::shared_ptr<PartitionMutex> shared_mutex_;
  PartitionMutex& mutex_ = *shared_mutex_;
  std::unique_ptr<Log> log_ INLOG_GUARDED_BY(mutex_);
  bool lends_log_ INLOG_GUARDED_BY(mutex_);
  // While the log is lent, other threads may use only its contents(), synced() and durable().
  bool lent_ INLOG_GUARDED_BY(mutex_) = false;
  Signal returned_{"a log's disk"};
  // Copies, because the log's own values may change while it is lent.
  LogConfig config_ INLOG_GUARDED_BY(mutex_);
  LeaderEpoch last_epoch_when_lent_ INLOG_GUARDED_BY(mutex_) = kNoEpoch;
  LeaderEpoch fence_ INLOG_GUARDED_BY(mutex_) = kNoEpoch;
  absl::Status write_refusal_ INLOG_GUARDED_BY(mutex_);
  // Why nothing more can be synced.
  absl::Status sync_failure_ INLOG_GUARDED_BY(mutex_);
  Signal sync_ended_{"a log to be synced"};
  bool closed_ INLOG_GUARDED_BY(mutex_) = false;
  bool syncing_ INLOG_GUARDED_BY(mutex_) = false;
  bool noted_ INLOG_GUARDED_BY(mutex_) = false;
  // The LogSyncer's round for which the replica waits, or 0.
  uint64_t round_ INLOG_GUARDED_BY(mutex_) = 0;
  // That round will run even if no thread waits for it.
  bool sync_requested_ INLOG_GUARDED_BY(mutex_) = false;
  Offset checkpointed_end_ INLOG_GUARDED_BY(mutex_);
};

using Replicas = std::vector<std::shared_ptr<Replica>>;

}  // namespace inlog::internal
