// Which member owns which partition in one group, as in KIP-848. Each member has a target
// assignment, and moves toward it when it polls. The member releases the partitions that are not in
// its target, and takes each partition of its target once no other member owns it. So a partition
// never has two owners, and nobody waits for a member that a rebalance does not affect. Eager
// members differ: they release everything, and take nothing until all of them have done so.
#pragma once

#include <map>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "common/worker.h"
#include "controller/catalog.h"
#include "coordinator/member_session.h"

namespace inlog::internal {

// Whether a member has heard of the group's latest rebalance. The metadata stores these numbers.
enum class Round : uint8_t {
  kJoining,   // It waits for its assignment.
  kCurrent,   // It has its assignment.
  kOutdated,  // The group has rebalanced since it got its assignment.
};

struct Member {
  // Null while the member is absent. An absent member is static and closed or evicted, or it is
  // dead and has not timed out yet.
  std::shared_ptr<MemberSession> session;
  bool is_static = false;
  std::string client_id;
  absl::Duration session_timeout;
  Subscription subscription;
  // The subscribed topics that exist, sorted.
  std::vector<std::string> topics;
  std::vector<TopicPartition> target;  // Sorted.
  std::set<TopicPartition> owned;
  // The deadline for the member's next poll if it is present, and otherwise for its return.
  Worker::Timer timer;
  std::optional<StaticMemberRow> stored;
  // Both are about owned partitions. An order waits here until the member polls.
  std::map<TopicPartition, StuckRecord> stuck;
  std::map<TopicPartition, AtStuckRecord> orders;
  Round round = Round::kJoining;
  // As in GroupMetadata: the session's first generation, and its present one.
  int64_t first_generation = 0;
  int64_t generation = 0;
  // The last generation in which the member held each partition that it has released.
  std::map<TopicPartition, int64_t> released;

  // Whether a commit with the GroupMetadata of generation `since` is allowed.
  bool MayCommit(const TopicPartition& partition, int64_t since) const;
};

// What a member must do to catch up with its group.
struct Reconciliation {
  // All the partitions that the member owns now, sorted by name. It has lost any others.
  Partitions owned;
  // The partitions in `owned` that the member must give up, and then pass to Release.
  std::vector<TopicPartition> to_revoke;
  // Whether on_revoked and on_assigned must run even with no partitions.
  bool announces_revoked = false;
  bool announces_assigned = false;
};

// The state of one group. It has no lock and never waits. It relies on the GroupCoordinator to lock
// it, and to run its timers and its assignor.
class Group {
 public:
  std::map<std::string, Member>& members() { return members_; }
  const std::map<std::string, Member>& members() const { return members_; }
  // Null if the session has been evicted or has left.
  Member* Find(const MemberSession& session);
  // Null if no member is present.
  const Member* AnyPresent() const;
  // The session whose assignor should run, or null if no present member has one.
  std::shared_ptr<MemberSession> SessionToAssign() const;
  // The first assignor of `spec` that every present member accepts, if there is one.
  std::optional<Assignor> CommonAssignor(const MemberSpec& spec) const;
  // The topics that a present member subscribes to, or still owns a partition of.
  std::set<std::string> TopicsInUse() const;

  // Subscribe must follow, if the member is new.
  Member& FindOrAdd(const std::string& id);
  // Each of these makes the targets outdated.
  void Subscribe(Member& member, Subscription subscription, const Catalog& catalog);
  void Remove(const std::string& id);
  // Updates the group after a topic was created, grown or deleted. Returns false, and leaves the
  // targets valid, if the change affects no member.
  bool FollowTopic(const std::string& name, const Catalog& catalog);

  // Gives a member that was handed over the partitions that it owned, if they still exist.
  void RestoreOwned(Member& member, const std::vector<TopicPartition>& owned,
                    const Catalog& catalog);
  // Releases the member's partitions, but keeps them in its target.
  void MakeAbsent(Member& member);

  // Rises whenever the targets become outdated.
  uint64_t epoch() const { return epoch_; }
  bool targets_outdated() const { return assigned_epoch_ != epoch_; }
  AssignorInput PrepareAssignment();
  // `assignment` must be valid for the input that PrepareAssignment returned in the current epoch.
  void SetTargets(Assignment assignment);

  Reconciliation Reconcile(const std::string& id, Member& member);
  // Call it when the member has given up the `to_revoke` of a Reconciliation.
  void FinishRevoking(Member& member, const Reconciliation& step);
  bool Owns(const Member& member, const ReadablePartition& partition) const;
  // Leaves out the group's name and its offsets.
  GroupDescription Describe() const;

 private:
  void Release(Member& member, const std::vector<TopicPartition>& partitions);
  bool AnyEagerOutdated() const;
  void AwaitNextRound(Member& member);
  void TakeTarget(const std::string& id, Member& member);
  void ReleaseAll(Member& member) { Release(member, {member.owned.begin(), member.owned.end()}); }

  std::map<std::string, Member> members_;
  // Each topic as of the last change that the group was told about.
  std::map<std::string, std::shared_ptr<const Topic>> topics_;
  // The union of all members' `owned`.
  std::set<TopicPartition> held_;
  // Partitions that one member owns and another waits for, with the id of the waiting member.
  std::map<TopicPartition, std::string> awaited_by_;
  // A member came or went, or lost a topic. So the next assignment is a rebalance for all, even if
  // no target changes.
  bool reshaped_ = false;
  uint64_t epoch_ = 0;
  uint64_t assigned_epoch_ = 0;
};

}  // namespace inlog::internal
