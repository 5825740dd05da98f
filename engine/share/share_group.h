// One share group: its members, and its state in each partition.
#pragma once

#include <functional>
#include <list>
#include <map>
#include <memory>
#include <vector>

#include "coordinator/group_coordinator.h"
#include "share/pending_rows.h"
#include "share/share_partition.h"

namespace inlog::internal {

// What a share consumer and its group have in common.
struct ShareMember {
  ShareMember(ShareMemberRow first_row, bool in_guest)
      : row(std::move(first_row)), is_guest(in_guest) {}

  // Notified when a member that found no records should try again.
  Signal signal{"records, in a share consumer's Poll"};
  // The group's lock guards the rest.
  ShareMemberRow row;
  const bool is_guest;
  bool joined = false;
  // Of the poll that is waiting.
  std::vector<TopicPartition> paused;
};

// What the groups of one engine use. It outlives every call of a group.
struct ShareServices {
  const Env& env;
  Reporter& reporter;
  const Catalog& catalog;
  GroupCoordinator& groups;
  // Called under a group's lock when the group has dead letters to write. May be null.
  std::function<void()> on_dead_letters{};
};

absl::Status UnknownShareGroup(std::string_view name);
absl::Status ShareGroupIsActive(std::string_view name);

// Changes take effect in memory at once. They are stored by the next Store, or else within 20 ms.
// So acquiring a record needs no sync. Safe to call from any thread. Only the two Acquire methods,
// which read the log, and Store wait.
//
// share_group.cc has the members, the partitions and the rows. share_group_delivery.cc has
// acquiring, acknowledging and the timers.
class ShareGroup final : public RowSource, public std::enable_shared_from_this<ShareGroup> {
 public:
  ShareGroup(const ShareServices& services, std::string name)
      : services_(services), context_{services.env, services.reporter, std::move(name)} {}

  void Load(ShareGroupState state);
  // The members leave. Those of guests keep their locks for the directory's next holder.
  void Close();

  // ---- Members.

  // Also changes the subscription of a member that has joined.
  absl::Status Join(const std::shared_ptr<ShareMember>& member, const ShareGroupSettings& settings,
                    std::vector<std::string> topics);
  void Leave(ShareMember& member, bool died);
  // If the result is empty, the member's signal is notified when there may be records. Call
  // EndWaiting if the member then does not try again.
  absl::StatusOr<Acquired> Acquire(ShareMember& member, const SharePollOptions& options);
  void EndWaiting(ShareMember& member);
  // Sets `topic` to the dead-letter topic.
  Acquired AcquireDeadLetters(MemberToken owner, size_t records_max, std::string& topic);
  // These two fail with kLockLost unless `owner` held all the records, and still change the others.
  absl::Status Acknowledge(MemberToken owner, const std::vector<ShareAck>& acks);
  absl::Status Decide(const AcceptedRecords& accepted, uint64_t transaction,
                      SharePartition::Decision decision);

  // ---- Administration. A group exists from its first Join or Reset until Delete.

  void FollowTopic(const std::string& name);
  absl::Status Reset(const std::vector<PartitionCommit>& starts);
  absl::Status DeleteOffsets(std::string_view topic);
  absl::Status Delete();
  absl::StatusOr<int64_t> ResolveParked(const ShareRecordFilter& filter, ParkedAction action);
  bool exists() const;
  // Nothing if the group does not exist.
  std::optional<ShareGroupState> State() const;
  // The offset below which the stored rows show every record as finished.
  std::optional<Offset> StoredStartOffset(const ReadablePartition& partition) const;

  // ---- Storing.

  // Starts to store all changes so far, and may finish that. If this returns OK, `done` runs once.
  absl::Status Store(CommitDone done);
  void Collect(std::vector<StoreWrite>& writes) override;
  void NoteWritten(const absl::Status& written) override;

 private:
  using Lock = ScopedLock<RankedMutex<Rank::kCoordinator>>;
  class Alarm;
  struct Start {
    Offset offset = 0;
    Position read_until{};
  };
  struct Slot {
    Slot(ShareContext& context, std::shared_ptr<ReadablePartition> partition,
         ShareGroupState::PartitionState stored)
        : state(context, std::move(partition), std::move(stored)) {}

    SharePartition state;
    std::shared_ptr<Watcher> alarm;
    bool active = false;
    bool changed = false;
    std::optional<Start> stored_start;
  };
  using SlotPtr = std::shared_ptr<Slot>;
  // Partitions that were removed. Destroy them with no lock held, because that can close files.
  using Removed = std::vector<SlotPtr>;

  absl::Status CheckOpenLocked() const INLOG_REQUIRES(mutex_);
  absl::Status CheckEmptyLocked() const INLOG_REQUIRES(mutex_);
  void SetSettingsLocked(const ShareGroupSettings& settings) INLOG_REQUIRES(mutex_);
  void LeaveLocked(ShareMember& member, std::optional<bool> died) INLOG_REQUIRES(mutex_);
  bool ReadsLocked(const TopicId& topic) const INLOG_REQUIRES(mutex_);
  const SlotPtr& AddLocked(std::shared_ptr<ReadablePartition> partition,
                           ShareGroupState::PartitionState stored) INLOG_REQUIRES(mutex_);
  void StartAtLocked(std::shared_ptr<ReadablePartition> partition, Offset start)
      INLOG_REQUIRES(mutex_);
  void AddMissingLocked(const Topic& topic) INLOG_REQUIRES(mutex_);
  void RemoveLocked(absl::FunctionRef<bool(const SharePartition&)> matches, Removed& removed)
      INLOG_REQUIRES(mutex_);

  std::shared_ptr<Watcher> NewAlarm(const PartitionId& id);
  // Call after anything that can change a partition's rows, timers or next step. Then call
  // SettleLocked before the lock is released.
  void TouchLocked(const SlotPtr& slot) INLOG_REQUIRES(mutex_);
  // Wakes a waiting member if there is work, and sets the timer.
  void SettleLocked() INLOG_REQUIRES(mutex_);
  // Reads the clocks, and ends the locks and delays that are due.
  void AdvanceLocked() INLOG_REQUIRES(mutex_);
  void OnTimer();
  // The first active partition that has a step, and that `wanted` accepts. The partitions before it
  // that have no step leave `active_`.
  std::list<SlotPtr>::iterator FindWorkLocked(absl::FunctionRef<bool(const TopicPartition&)> wanted)
      INLOG_REQUIRES(mutex_);
  // Releases the lock while it reads.
  absl::Status Fetch(const SlotPtr& slot, bool dead_letters, size_t records_wanted)
      INLOG_REQUIRES(mutex_);
  absl::Status ChangeRecords(const std::vector<ShareAck>& acks,
                             absl::FunctionRef<bool(SharePartition&, const ShareAck&)> change);

  const ShareServices& services_;
  mutable RankedMutex<Rank::kCoordinator> mutex_;
  ShareContext context_ INLOG_GUARDED_BY(mutex_);
  bool exists_ INLOG_GUARDED_BY(mutex_) = false;
  bool closed_ INLOG_GUARDED_BY(mutex_) = false;
  std::map<MemberToken, std::shared_ptr<ShareMember>> members_ INLOG_GUARDED_BY(mutex_);
  // The members whose polls found nothing. The last is woken first, since its caches are warm.
  std::vector<ShareMember*> waiting_ INLOG_GUARDED_BY(mutex_);
  std::map<PartitionId, SlotPtr> slots_ INLOG_GUARDED_BY(mutex_);
  // The partitions that may have a step, in the order of their turns. The others are watched.
  std::list<SlotPtr> active_ INLOG_GUARDED_BY(mutex_);
  // Whether a member held a suspect at the last SettleLocked.
  bool had_suspect_ INLOG_GUARDED_BY(mutex_) = false;

  // No partition has a deadline, or a record that is due, before these two times.
  Instant next_deadline_ INLOG_GUARDED_BY(mutex_) = Instant::Never();
  int64_t next_due_ms_ INLOG_GUARDED_BY(mutex_) = INT64_MAX;
  Instant write_at_ INLOG_GUARDED_BY(mutex_) = Instant::Never();
  Worker::Timer timer_ INLOG_GUARDED_BY(mutex_){Instant::Never(), 0};

  PendingRows rows_ INLOG_GUARDED_BY(mutex_);
  std::vector<PartitionId> changed_ INLOG_GUARDED_BY(mutex_);
  // Those of the write in progress.
  std::vector<std::pair<PartitionId, Start>> collected_starts_ INLOG_GUARDED_BY(mutex_);
};

}  // namespace inlog::internal
