// A partition in the engine that owns it: its leader and replicas, appending, and acknowledgement.
// The controller pushes each new state to the partition. The partition never chooses a state
// itself; it only asks the controller to reconcile it.
#pragma once

#include <algorithm>
#include <atomic>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "base/lock.h"
#include "broker/readable_partition.h"
#include "broker/recent_keys.h"
#include "broker/replica_set.h"
#include "format/record_encoder.h"
#include "inlog/producer.h"

namespace inlog::internal {

class Partition;
using Partitions = std::vector<std::shared_ptr<Partition>>;

// The requests that a partition can make of the controller, which is in a higher layer.
class PartitionController {
 public:
  // Called under the partition's lock.
  virtual void RequestReconcile(std::shared_ptr<Partition> partition, Instant when) = 0;
  virtual void RequestCleaning() = 0;
  // A new leader's log has open transactions. Some of them may already have ended, and lack only
  // their marker in this log.
  virtual void RequestMissingMarkers(const std::shared_ptr<Partition>& partition) = 0;

 protected:
  ~PartitionController() = default;
};

// What all partitions of an engine share. It must outlive the partitions.
struct PartitionContext {
  const Env& env;
  Reporter& reporter;
  PartitionController& controller;
  absl::Duration replica_lag_max;
};

// A batch that a leader has appended. It may not be acknowledged yet.
struct AppendInfo {
  OffsetRange offsets;
  LeaderEpoch epoch = kNoEpoch;
  bool acknowledged = false;
  bool log_append_time = false;
  // The timestamp of the first record.
  int64_t timestamp_ms = 0;
};

inline AckLevel AckLevelOf(Acks acks) {
  return acks == Acks::kAll ? AckLevel::kAll : AckLevel::kLeader;
}

// A transaction, as the partitions that it writes to see it.
class TransactionalWriter {
 public:
  explicit TransactionalWriter(ProducerStamp stamp) : stamp_(stamp) {}

  ProducerStamp stamp() const { return stamp_; }
  // Adds `partition` to the transaction, or fails if the transaction has ended. Called under the
  // partition's lock, so none of the transaction's records can follow its marker.
  virtual absl::Status Enlist(Partition& partition) = 0;

 protected:
  ~TransactionalWriter() = default;

 private:
  const ProducerStamp stamp_;
};

// What a conditional append must read in order to find its key's last record. The append goes ahead
// only if this is still enough.
struct KeyCheck {
  // The error of an append whose check is no longer enough. Nothing was written.
  static const absl::Status& Outdated();

  uint64_t hash = 0;
  ReadablePartition::Generation generation = 0;
  // Empty if there is no leader.
  ReadablePartition::Source leader;
  Offset log_end = 0;
  // The key has no record at or after this offset.
  Offset key_end = 0;
};

// How to append one batch. A batch can need several tries if the leader changes.
struct WriteRequest {
  Acks acks = Acks::kAll;
  std::optional<Offset> expected_end{};
  // Append only in this leader epoch. Under another leader, earlier batches may have to be written
  // again first.
  std::optional<LeaderEpoch> only_in_epoch{};
  // Where earlier tries put this batch. A log holds at most one of them, because each try was made
  // in a log that had none of the others.
  std::span<const AppendInfo> earlier_tries{};
  TransactionalWriter* transaction = nullptr;
  // Only for a BatchBuilder.
  const KeyCheck* key_check = nullptr;
};

// Appends to the leader, advances the high watermark, and decides when a batch is acknowledged. It
// relies on the controller for its state, on the brokers to attach its replicas, and on
// ReplicaFetchers to copy to the followers. Safe to call from any thread.
class Partition final : public ReadablePartition, public ReplicaOwner {
 public:
  enum class AckState : uint8_t {
    kAcknowledged,
    kPending,
    kLost,  // The new leader does not have it. It must be written again.
  };

  // It has no leader until Apply.
  Partition(const PartitionContext& context, std::string topic, PartitionRow state,
            const TopicConfig& config);

  const PartitionContext& context() const { return context_; }
  std::shared_ptr<Partition> shared_from_this() {
    return std::static_pointer_cast<Partition>(ReadablePartition::shared_from_this());
  }

  PartitionRow state() const override;
  absl::StatusOr<Source> leader() const override;
  std::vector<Source> Sources() const override;
  Traffic written() const override;

  // ---- Writing. With several brokers, Append and EndTransaction wait briefly for the leader's
  // disk, so the caller must hold no ranked lock. The other methods never wait.

  // Returns nullopt if the partition cannot take the batch now. `watcher`, if not null, is then
  // called once when another try may succeed.
  absl::StatusOr<std::optional<AppendInfo>> Append(std::span<const Record> records,
                                                   const WriteRequest& request,
                                                   const std::shared_ptr<Watcher>& watcher);
  absl::StatusOr<std::optional<AppendInfo>> Append(BatchBuilder& batch, const WriteRequest& request,
                                                   const std::shared_ptr<Watcher>& watcher);
  // Writes the marker if the transaction is open in the leader's log. Otherwise writes nothing, and
  // returns what LastAppend would.
  absl::StatusOr<std::optional<AppendInfo>> EndTransaction(ProducerStamp stamp, Outcome outcome,
                                                           const std::shared_ptr<Watcher>& watcher);
  // Fails if the topic has no key index.
  absl::StatusOr<KeyCheck> BeginKeyCheck(uint64_t hash) const;
  // Between these two calls, records without a KeyCheck are held back, so that they cannot outdate
  // a check again and again. The calls of several threads may overlap.
  void HoldBackUnchecked();
  void ReleaseUnchecked();
  // The transactions that are open in the last leader's log.
  std::vector<TransactionSpan> OpenTransactions() const;
  // Asks every replica to sync up to `end`. With `but_leader`, the caller syncs the leader itself.
  void RequestSynced(Offset end, bool but_leader = false);
  // If the result is kPending, `watcher` is called once when that may have changed. An error means
  // that the batch cannot be acknowledged in the partition's present state.
  absl::StatusOr<AckState> CheckAck(const AppendInfo& written, AckLevel level,
                                    const std::shared_ptr<Watcher>& watcher);
  // The codec for the batches of a producer that would use `wanted`.
  Compression CodecFor(Compression wanted) const {
    const uint8_t setting = compression_.load(std::memory_order_relaxed);
    return setting == 0 ? wanted : static_cast<Compression>(setting - 1);
  }
  // Returns 0 if the next append need not be timed, and otherwise how many appends it stands for.
  // Threads may overwrite each other's counts, which only changes which appends are timed.
  uint32_t SampleAppend() {
    constexpr uint32_t kAppendsPerSample = 256;
    if (waits_for_sync_.load(std::memory_order_relaxed)) return 1;
    const uint32_t number = sampled_appends_.load(std::memory_order_relaxed);
    sampled_appends_.store(number + 1, std::memory_order_relaxed);
    return number % kAppendsPerSample != 0 ? 0 : std::clamp(number, 1U, kAppendsPerSample);
  }
  // An empty range at the end of the leader's log, with the epoch of the last record. Nullopt if
  // there is no leader.
  std::optional<AppendInfo> LastAppend() const;
  // The leader, if `written` still needs the leader to sync. Otherwise null.
  std::shared_ptr<Replica> LeaderToSync(const AppendInfo& written,
                                        AckLevel level = AckLevel::kAll) const;
  LeaderEpoch leader_epoch() const;
  // Why a write that has run out of time was not acknowledged.
  absl::Status ExplainTimeout() const;

  // ---- For the controller, from one thread at a time.

  TopicConfig config() const;
  PartitionView View();
  // Estimates in bytes of the disk budget: the size of a complete replica, and how much of it
  // `broker` has yet to copy.
  int64_t Footprint() const;
  int64_t Backlog(BrokerId broker) const;
  // Null if the broker has no open replica of this partition.
  std::shared_ptr<Replica> ReplicaOn(BrokerId broker) const;
  // `suspect` means that the replica's broker did not stop cleanly, so it may have lost its tail.
  void Attach(const std::shared_ptr<Replica>& replica, bool suspect);
  void Detach(BrokerId broker, const absl::Status& why);
  // Adopts `state`. Returns the followers that must be truncated; the caller truncates them and
  // calls Apply again. May wait.
  std::vector<Divergence> Apply(const PartitionRow& state);
  // A needed change could not be stored, so until the next Apply writes fail instead of waiting.
  void Stall(const absl::Status& why);
  // May wait.
  void Configure(const TopicConfig& config);
  // Holds back writes until the next Apply, so that the followers can catch up with the leader.
  void BeginHandover();
  // Whether the in-sync followers have caught up. If not, `watcher` is called once when that may
  // have changed.
  bool IsDrained(const std::shared_ptr<Watcher>& watcher);
  void StopWriting(const absl::Status& why);
  void Close(const absl::Status& why);

  // ---- For the brokers.

  // How far every replica is known to be compacted.
  Offset CompactedEnd() const;
  void WakeWriters();
  void OnSyncEnded() override { NoteProgress(); }
  bool HasOneReplica() const override;
  std::shared_ptr<PartitionMutex> partition_mutex() const override { return shared_mutex_; }
  void NoteProgress();

 private:
  using AppendResult = absl::StatusOr<std::optional<AppendInfo>>;
  struct PendingWrite;

  // Returns `append(Replica& leader)`, unless the batch is refused, is held back, or is already in
  // the log.
  template <typename Function>
  AppendResult IfAdmittedLocked(const WriteRequest& request,
                                const std::shared_ptr<Watcher>& watcher, const BatchShape& shape,
                                Function append) INLOG_REQUIRES(mutex_);
  // Returns `append()`, unless `check` is outdated. `check` may be null.
  AppendResult IfKeyUnchangedLocked(const KeyCheck* check, absl::FunctionRef<AppendResult()> append)
      INLOG_REQUIRES(mutex_);
  Offset KeyEndLocked(uint64_t hash) const INLOG_REQUIRES(mutex_);
  // The steps after the leader's append at `base`, whose outcome was `appended`. Releases the lock
  // while it calls watchers.
  AppendResult ConcludeAppend(const absl::Status& appended, Offset base, Acks acks,
                              const std::shared_ptr<Watcher>& watcher, const BatchShape& shape,
                              bool wake_followers = true) INLOG_REQUIRES(mutex_);
  AppendInfo UnacknowledgedLocked(Offset base, const BatchShape& shape) const
      INLOG_REQUIRES(mutex_);

  // With one broker: writes under the lock. `append(Log&, LeaderEpoch)` writes the batch.
  template <typename Function>
  AppendResult AppendUnderLock(const WriteRequest& request, const std::shared_ptr<Watcher>& watcher,
                               const BatchShape& shape, Function append) INLOG_REQUIRES(mutex_);

  // With several brokers: the lock is released during calls to the disk.
  AppendResult AppendRecordsWithPeers(std::span<const Record> records, int64_t now_ms,
                                      BatchShape shape, const WriteRequest& request,
                                      const std::shared_ptr<Watcher>& watcher)
      INLOG_REQUIRES(mutex_);
  AppendResult AppendWithPeers(const std::shared_ptr<PendingWrite>& write) INLOG_REQUIRES(mutex_);
  // Waits up to kBriefDiskWait for the write that the leader's disk is working on. Only one waiter
  // is woken at a time, so a waiter that then writes nothing must wake the next.
  absl::Status AwaitWriteBriefly() INLOG_REQUIRES(mutex_);
  void WakeNextWriterLocked() INLOG_REQUIRES(mutex_);
  // Passes the write to the leader's BrokerWriter.
  AppendResult HandOverWrite(const std::shared_ptr<PendingWrite>& write) INLOG_REQUIRES(mutex_);
  void RunHandedOverWrite(const std::shared_ptr<PendingWrite>& write, const Replica* leader);
  AppendResult HoldBackForWriterLocked(const PendingWrite& write) INLOG_REQUIRES(mutex_);
  AppendResult WriteToLeader(const std::shared_ptr<PendingWrite>& write, bool use_disk)
      INLOG_REQUIRES(mutex_);
  AppendResult WriteWithoutLock(const std::shared_ptr<PendingWrite>& write) INLOG_REQUIRES(mutex_);
  // Gives an appended batch to the idle followers on this thread, and wakes the other followers.
  // Returns whether the batch is now acknowledged.
  bool CopyToFollowers(const PendingWrite& write) INLOG_REQUIRES(mutex_);
  // Whether the present leader's disk is busy with a write.
  bool IsWritingLocked() const INLOG_REQUIRES(mutex_);
  // Before a change of leader or epoch: stops new appends, and waits for those that are under way.
  void QuiesceReplicas(const PartitionRow& next);

  // Returns whether the write must wait for room.
  absl::StatusOr<bool> CheckBudgetLocked(DiskBudget& budget, size_t bytes) INLOG_REQUIRES(mutex_);
  void ConfigureLocked(const TopicConfig& config) INLOG_REQUIRES(mutex_);
  absl::StatusOr<std::optional<AppendInfo>> HoldBackLocked(Acks acks,
                                                           const std::shared_ptr<Watcher>& watcher)
      INLOG_REQUIRES(mutex_);
  // An error if waiting cannot help a write, for example because too few brokers are running.
  absl::Status UnavailableLocked(Acks acks) const INLOG_REQUIRES(mutex_);
  absl::Status DamageLocked() const override INLOG_REQUIRES(mutex_);
  bool SurvivesLocked(const AppendInfo& written) const INLOG_REQUIRES(mutex_);
  Offset EndLocked(AckLevel level) const override INLOG_REQUIRES(mutex_);
  AppendInfo LastAppendLocked() const INLOG_REQUIRES(mutex_);
  // Whether there is a leader, and its log does not have this transaction open.
  bool LacksOpenLocked(ProducerStamp stamp) const INLOG_REQUIRES(mutex_);
  // Returns whether the write must wait for the marker of its producer's previous transaction.
  absl::StatusOr<bool> EnlistLocked(TransactionalWriter& transaction) INLOG_REQUIRES(mutex_);
  // Raises the high watermark as far as it may go.
  void AdvanceLocked() INLOG_REQUIRES(mutex_);
  // Asks each follower that is behind to copy.
  void WakeFollowersLocked() INLOG_REQUIRES(mutex_);
  void FollowUpLocked() INLOG_REQUIRES(mutex_);
  Offset LeaderEndLocked() const override INLOG_REQUIRES(mutex_);
  int64_t BacklogLocked(const ReplicaSet::Member& member) const INLOG_REQUIRES(mutex_);
  void ReserveBacklogLocked() INLOG_REQUIRES(mutex_);
  void AdoptLeaderLocked() INLOG_REQUIRES(mutex_);
  void RequestSyncsLocked(const Replica* but = nullptr) INLOG_REQUIRES(mutex_);

  const PartitionContext& context_;
  Scheduler& scheduler_ = *env_.scheduler;
  DiskBudget* const budget_;
  std::atomic<uint8_t> compression_{0};
  std::atomic<bool> waits_for_sync_{true};
  std::atomic<uint32_t> sampled_appends_{0};

  TopicConfig config_ INLOG_GUARDED_BY(mutex_);
  ReplicaSet replicas_ INLOG_GUARDED_BY(mutex_);
  Offset last_leader_end_ INLOG_GUARDED_BY(mutex_) = 0;
  // The offset at which the first open transaction in the leader's log starts.
  Offset first_open_ INLOG_GUARDED_BY(mutex_) = kNoMarker;
  // The replicas must sync up to this offset, whatever the durability. Zero once they all have.
  Offset sync_goal_ INLOG_GUARDED_BY(mutex_) = 0;
  // The greatest high watermark of any earlier leader.
  Offset peak_watermark_ INLOG_GUARDED_BY(mutex_) = 0;
  // How many more bytes may be written before the cleaner is woken.
  int64_t bytes_until_cleaning_ INLOG_GUARDED_BY(mutex_) = 0;
  Traffic written_ INLOG_GUARDED_BY(mutex_);
  BudgetReservation backlog_ INLOG_GUARDED_BY(mutex_){env_.disk->budget};
  bool handing_over_ INLOG_GUARDED_BY(mutex_) = false;
  // The calls of HoldBackUnchecked that are not yet released.
  int32_t unchecked_holds_ INLOG_GUARDED_BY(mutex_) = 0;
  // The engine has several brokers.
  bool has_peers_ INLOG_GUARDED_BY(mutex_) = false;
  // A write was refused after its caller was given its offsets. No other batch may get those
  // offsets in the same epoch, or the caller would mistake that batch for its own.
  bool needs_new_epoch_ INLOG_GUARDED_BY(mutex_) = false;
  absl::Status write_refusal_ INLOG_GUARDED_BY(mutex_);
  absl::Status stall_ INLOG_GUARDED_BY(mutex_);
  Instant reconcile_due_ INLOG_GUARDED_BY(mutex_) = Instant::Never();
  // The last write that went to a leader's disk without the lock, until it returns.
  std::shared_ptr<PendingWrite> writing_ INLOG_GUARDED_BY(mutex_);
  // The threads in AwaitWriteBriefly, oldest first.
  std::vector<Signal*> waiting_writers_ INLOG_GUARDED_BY(mutex_);
  // Writes that wait in a BrokerWriter's queue.
  size_t queued_writes_ INLOG_GUARDED_BY(mutex_) = 0;
  // The leader whose BrokerWriter will wake the writers once it has caught up.
  std::weak_ptr<const Replica> waking_leader_ INLOG_GUARDED_BY(mutex_);
  // Null until the present leader's first append with a KeyCheck.
  std::unique_ptr<RecentKeys> recent_keys_ INLOG_GUARDED_BY(mutex_);
};

// kMisuse, for a call by key.
absl::Status NoKeyIndex(std::string_view topic);

}  // namespace inlog::internal
