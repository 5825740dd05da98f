// Who holds what in one group, in the manner of KIP-848. Each member has a target, and moves toward
// it when it polls: it lets go of what it has lost, and takes what is meant for it as soon as
// nobody holds that. So a partition never has two owners, and nobody waits for a member that is
// unaffected.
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

struct Member {
  // Null while the member is absent: closed but static, or dead and not yet timed out.
  std::shared_ptr<MemberSession> session;
  bool is_static = false;
  std::string client_id;
  absl::Duration session_timeout;
  Subscription subscription;
  // Those of the subscription that exist, sorted.
  std::vector<std::string> topics;
  std::vector<TopicPartition> target;  // Sorted.
  std::set<TopicPartition> owned;
  // For its next poll if it is present, and otherwise for its return.
  Worker::Timer timer;
  std::optional<StaticMemberRow> stored;
};

// What a member must do to catch up with its group.
struct Reconciliation {
  // All that it holds from now on, sorted by name. Anything else is lost.
  Partitions owned;
  // Those of `owned` that it must give up, and then Release.
  std::vector<TopicPartition> to_revoke;
};

// Pure state: the coordinator locks it, and runs its timers and its assignor.
class Group {
 public:
  std::map<std::string, Member>& members() { return members_; }
  const std::map<std::string, Member>& members() const { return members_; }
  // Null if the session has been evicted or has left.
  Member* Find(const MemberSession& session);
  // Null if none is present.
  const Member* AnyPresent() const;
  // Those that members who are present subscribe to, or still hold a partition of.
  std::set<std::string> TopicsInUse() const;

  // Each of these makes the targets outdated.
  void Subscribe(Member& member, Subscription subscription, const Catalog& catalog);
  void Remove(const std::string& id);
  // Follows a topic that was created, grown or deleted. Returns false if it is none of the group's.
  bool FollowTopic(const std::string& name, const Catalog& catalog);

  // What it held stays meant for it, but nobody holds it.
  void MakeAbsent(Member& member);

  // Rises whenever the targets become outdated.
  uint64_t epoch() const { return epoch_; }
  bool targets_outdated() const { return assigned_epoch_ != epoch_; }
  AssignorInput PrepareAssignment();
  // `assignment` is valid for what PrepareAssignment returned at the present epoch.
  void SetTargets(Assignment assignment);

  Reconciliation Reconcile(const std::string& id, Member& member);
  void Release(Member& member, const std::vector<TopicPartition>& partitions);
  bool Owns(const Member& member, const ReadablePartition& partition) const;
  // Without the name and the offsets.
  GroupDescription Describe() const;

 private:
  void ReleaseAll(Member& member) { Release(member, {member.owned.begin(), member.owned.end()}); }

  std::map<std::string, Member> members_;
  // As of the last change that the group was told of.
  std::map<std::string, std::shared_ptr<const Topic>> topics_;
  std::set<TopicPartition> held_;
  // Partitions that are held by one member and awaited by another.
  std::map<TopicPartition, std::string> awaited_by_;
  uint64_t epoch_ = 0;
  uint64_t assigned_epoch_ = 0;
};

}  // namespace inlog::internal
