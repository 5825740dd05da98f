// Admits, evicts and rebalances the members of every group, and decides who may commit.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>

#include "base/lock.h"
#include "coordinator/group.h"
#include "coordinator/offset_store.h"

namespace inlog::internal {

// One offset to commit.
struct PartitionCommit {
  std::shared_ptr<ReadablePartition> partition;
  Offset offset = 0;
  LeaderEpoch leader_epoch = kNoEpoch;
  std::string metadata{};
  // Set for a commit by GroupMetadata. The member then need not own the partition.
  std::optional<int64_t> generation{};
};

// The offsets that one call or one transaction commits.
struct GroupCommit {
  std::string group{};
  // Null for a consumer that is not a member.
  std::shared_ptr<MemberSession> session{};
  std::vector<PartitionCommit> commits{};
};

// Receives the outcome of a change to the committed offsets.
using CommitDone = std::function<void(const absl::Status&)>;

absl::Status UnknownGroup(std::string_view name);
// The error for a non-member that tries to change the offsets of an active group.
absl::Status GroupIsActive(std::string_view name);

// Owns every Group and the OffsetStore. It relies on the Catalog for topics, and on a call of
// FollowTopic after each change to a topic. Safe to call from any thread. Only Start and Close
// wait. A call that changes a group runs the group's assignor on the caller's thread, with no lock
// held. group_handover.cc, group_metadata.cc and stuck_records.cc implement parts of it.
class GroupCoordinator {
 public:
  GroupCoordinator(const Env& env, Reporter& reporter, Store& store, const Catalog& catalog);
  ~GroupCoordinator() { Close(); }

  // With `expects_guests`, keeps the places of the members that the previous holder handed over.
  absl::Status Start(bool expects_guests);
  // Stores the members of guests, for the directory's next holder. Call it just before Close.
  void HandOverMembers();
  // Stores the commits that were accepted.
  void Close() {
    worker_.Stop();
    offsets_.Close();
  }

  absl::StatusOr<std::shared_ptr<MemberSession>> Join(MemberSpec spec, Subscription subscription);
  // For a guest's member that had joined under the previous holder. If that holder handed the
  // member over, the session owns the same partitions. Otherwise the session counts as evicted.
  std::shared_ptr<MemberSession> Resume(MemberSpec spec, Subscription subscription);
  // Does nothing if the session has been evicted.
  void Resubscribe(MemberSession& session, Subscription subscription);
  // Returns nothing if the session has been evicted.
  std::optional<Reconciliation> Reconcile(MemberSession& session);
  void FinishRevoking(MemberSession& session, const Reconciliation& step);
  GroupMetadata MetadataOf(const MemberSession& session);
  // With `keep_place`, the member's partitions stay reserved for it until its session times out.
  void Leave(MemberSession& session, bool keep_place);
  // Starts the time in which the member must poll again.
  void NotePoll(const std::shared_ptr<MemberSession>& session);

  // These two implement the methods of Consumer and Admin with the same names.
  absl::Status ReportStuck(const MemberSession& session, const StuckRecord& record);
  absl::StatusOr<StuckRecord> ResumePartition(const std::string& name,
                                              const TopicPartition& partition,
                                              AtStuckRecord action);
  // The partitions for which ResumePartition has ordered `action`. Each order is returned once. The
  // record stays stuck until the member reports otherwise.
  std::vector<TopicPartition> TakeOrders(const MemberSession& session, AtStuckRecord action);

  // Finds the member and the partitions, for Admin::CommitOffsets and Producer::AddGroupOffsets.
  absl::StatusOr<GroupCommit> Resolve(const GroupMetadata& member,
                                      std::vector<CommittedOffset> offsets);
  // A member must own the partitions. Without a `session`, the group must have no member present.
  // If this returns OK, `done` runs as described for OffsetChange::done, or during this call if
  // there is nothing to store.
  absl::Status Commit(const std::string& name, const MemberSession* session,
                      std::vector<PartitionCommit> commits, CommitDone done) {
    return Commit(name, session, std::move(commits), OffsetChange{.done = std::move(done)});
  }
  // Like the Commit above, but stores the offsets as part of `change`.
  absl::Status Commit(const std::string& name, const MemberSession* session,
                      std::vector<PartitionCommit> commits, OffsetChange change);
  // Checks whether Commit would be allowed now.
  absl::Status CheckCommit(const std::string& name, const MemberSession* session,
                           const std::vector<PartitionCommit>& commits);
  // Stores rows that belong to no group.
  void Submit(OffsetChange change) { offsets_.Submit(std::move(change)); }
  OffsetStore& offsets() { return offsets_; }
  // Share groups run their timers on it too.
  Worker& worker() { return worker_; }

  // Share groups and consumer groups have one space of names.
  absl::Status ReserveForShareGroup(const std::string& name);
  void ReleaseFromShareGroup(const std::string& name);

  // Call after a topic was created, grown or deleted.
  void FollowTopic(const std::string& topic);
  void ForgetDeletedTopics() { offsets_.ForgetDeletedTopics(); }

  std::vector<std::string> ListGroups() const;
  // The groups whose members have changed since the last call. Nothing if there were too many to
  // remember.
  std::optional<std::set<std::string>> TakeChangedGroups();
  // Leaves out the group's offsets.
  GroupDescription DescribeMembers(const std::string& name) const;
  absl::Status DeleteGroup(const std::string& name, CommitDone done);
  absl::Status DeleteOffsets(const std::string& name, const Partitions& partitions,
                             CommitDone done);

 private:
  using Lock = ScopedLock<RankedMutex<Rank::kCoordinator>>;

  // Both null if the session is no longer a member.
  std::pair<Group*, Member*> FindLocked(const MemberSession& session) INLOG_REQUIRES(mutex_);
  absl::Status LoadHandedOverMembers(bool keep);
  absl::Status CheckNotSharedLocked(const std::string& name) const INLOG_REQUIRES(mutex_);
  absl::Status CheckEmptyLocked(const std::string& name) const INLOG_REQUIRES(mutex_);
  absl::Status CheckCommitLocked(const std::string& name, const MemberSession* session,
                                 const std::vector<PartitionCommit>& commits)
      INLOG_REQUIRES(mutex_);
  absl::Status SubmitLocked(OffsetChange change) INLOG_REQUIRES(mutex_);
  void NoteChangeLocked(const std::string& name) INLOG_REQUIRES(mutex_);
  void RemoveLocked(const std::string& name, const std::string& id) INLOG_REQUIRES(mutex_);
  void AwaitReturnLocked(const std::string& name, const std::string& id) INLOG_REQUIRES(mutex_);
  void WatchLocked(const std::shared_ptr<MemberSession>& session, Instant deadline)
      INLOG_REQUIRES(mutex_);
  void CheckPolling(const std::shared_ptr<MemberSession>& session);
  // Brings the group's targets up to date. Releases the lock while the assignor runs.
  void Rebalance(const std::string& name) INLOG_REQUIRES(mutex_);
  Assignment RunAssignor(const std::string& group, const Assignor& assignor,
                         const AssignorInput& input);
  void StoreStaticMembersLocked(const std::string& name, Group& group) INLOG_REQUIRES(mutex_);

  const Env& env_;
  Reporter& reporter_;
  Store& store_;
  const Catalog& catalog_;
  Worker worker_;
  OffsetStore offsets_;

  mutable RankedMutex<Rank::kCoordinator> mutex_;
  // The groups that have members. The pointers are shared, so that a group stays alive while its
  // assignor runs without the lock.
  std::map<std::string, std::shared_ptr<Group>> groups_ INLOG_GUARDED_BY(mutex_);
  std::set<std::string> share_groups_ INLOG_GUARDED_BY(mutex_);
  std::optional<std::set<std::string>> changed_ INLOG_GUARDED_BY(mutex_);
  uint64_t members_made_ INLOG_GUARDED_BY(mutex_) = 0;
  // The highest generation that a removed member had reached.
  int64_t removed_generation_ INLOG_GUARDED_BY(mutex_) = 0;
};

}  // namespace inlog::internal
