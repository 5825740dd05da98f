#include "coordinator/group_coordinator.h"

#include <algorithm>
#include <utility>

#include "base/check.h"
#include "base/formatted.h"
#include "coordinator/assignors.h"
#include "metadata/row_codec.h"

namespace inlog::internal {
namespace {

absl::Status CheckFitsGroup(const MemberSpec& wanted, const Group& group) {
  const Member* other = group.AnyPresent();
  if (other == nullptr) return absl::OkStatus();
  if (!group.CommonAssignor(wanted)) {
    return Error(Reason::kInvalidArgument,
                 "group %s uses the assignor %s, so a member cannot use %s; give all members the "
                 "same assignor and rebalance_protocol",
                 Quoted(wanted.group), Quoted(group.Describe().assignor),
                 Quoted(wanted.assignor.name));
  }
  if (other->session->spec().is_eager() == wanted.is_eager()) return absl::OkStatus();
  return Error(Reason::kInvalidArgument,
               "group %s %s the eager protocol, but this member %s; give all members the same "
               "rebalance_protocol",
               Quoted(wanted.group), wanted.is_eager() ? "does not use" : "uses",
               wanted.is_eager() ? "does" : "does not");
}

}  // namespace

GroupCoordinator::GroupCoordinator(const Env& env, Reporter& reporter, Store& store,
                                   const Catalog& catalog)
    : env_(env),
      reporter_(reporter),
      store_(store),
      catalog_(catalog),
      worker_(env.scheduler),
      offsets_(env, store, catalog, worker_) {}

absl::Status GroupCoordinator::Start(bool expects_guests) {
  INLOG_RETURN_IF_ERROR(offsets_.Load(reporter_));
  INLOG_ASSIGN_OR_RETURN(const std::vector<StaticMemberRow> rows,
                         LoadRows<StaticMemberRow>(store_));
  for (const StaticMemberRow& row : rows) {
    const Lock lock(mutex_);
    std::shared_ptr<Group>& group = groups_[row.group];
    if (group == nullptr) group = std::make_shared<Group>();
    Member& member = group->members()[row.instance_id];
    member.is_static = true;
    member.session_timeout = absl::Milliseconds(row.session_timeout_ms);
    member.target = row.partitions;
    member.stored = row;
    group->Subscribe(member, Subscription(row.topics), catalog_);
    AwaitReturnLocked(row.group, row.instance_id);
  }
  INLOG_RETURN_IF_ERROR(LoadHandedOverMembers(expects_guests));
  return worker_.Start("inlog-groups");
}

absl::StatusOr<std::shared_ptr<MemberSession>> GroupCoordinator::Join(MemberSpec spec,
                                                                      Subscription subscription) {
  const Instant now = env_.scheduler->Now();
  const int64_t now_ms = env_.scheduler->WallTimeMs();
  auto session = std::make_shared<MemberSession>(std::move(spec), now);
  const MemberSpec& wanted = session->spec();
  const Lock lock(mutex_);
  INLOG_RETURN_IF_ERROR(CheckNotSharedLocked(wanted.group));
  std::shared_ptr<Group>& group = groups_[wanted.group];
  if (group == nullptr) group = std::make_shared<Group>();
  INLOG_RETURN_IF_ERROR(CheckFitsGroup(wanted, *group));

  std::string id = wanted.instance_id;
  while (id.empty() || (wanted.instance_id.empty() && group->members().contains(id))) {
    // Padded, so that members sort in the order in which they joined.
    id = Formatted("member-%08d", ++members_made_);
  }
  Member& member = group->FindOrAdd(id);
  // A new consumer with the instance id shows that the one that was handed over will not resume.
  if (member.session != nullptr && member.session->spec().stand_in_until_ms != 0)
    group->MakeAbsent(member);
  if (member.session != nullptr && wanted.replace_instance) {
    member.session->replaced = true;
    member.session->MarkChanged();
    group->MakeAbsent(member);
  }
  if (member.session != nullptr) {
    return Error(Reason::kInstanceInUse,
                 "group %s already has a live member with the instance id %s", Quoted(wanted.group),
                 Quoted(id));
  }
  INLOG_CHECK(member.owned.empty());
  session->member_id = id;
  member.session = session;
  // The clock keeps it above the generations that an earlier engine gave to this member id.
  member.first_generation = member.generation =
      1 + std::max({member.generation, removed_generation_, now_ms});
  member.is_static = !wanted.instance_id.empty();
  member.client_id = wanted.client_id;
  member.session_timeout = wanted.session_timeout;
  WatchLocked(session, now + wanted.max_poll_interval);
  group->Subscribe(member, std::move(subscription), catalog_);
  Rebalance(wanted.group);
  session->MarkChanged();
  return session;
}

void GroupCoordinator::Resubscribe(MemberSession& session, Subscription subscription) {
  const Lock lock(mutex_);
  const auto [group, member] = FindLocked(session);
  if (member == nullptr) return;
  group->Subscribe(*member, std::move(subscription), catalog_);
  Rebalance(session.spec().group);
}

std::optional<Reconciliation> GroupCoordinator::Reconcile(MemberSession& session) {
  const Lock lock(mutex_);
  session.ClearChanged();
  const auto [group, member] = FindLocked(session);
  if (member == nullptr) return std::nullopt;
  NoteChangeLocked(session.spec().group);
  return group->Reconcile(session.member_id, *member);
}

void GroupCoordinator::FinishRevoking(MemberSession& session, const Reconciliation& step) {
  const Lock lock(mutex_);
  const auto [group, member] = FindLocked(session);
  if (member != nullptr) group->FinishRevoking(*member, step);
  NoteChangeLocked(session.spec().group);
}

void GroupCoordinator::Leave(MemberSession& session, bool keep_place) {
  const Lock lock(mutex_);
  const auto [group, member] = FindLocked(session);
  if (member == nullptr) return;
  if (keep_place) {
    AwaitReturnLocked(session.spec().group, session.member_id);
  } else {
    RemoveLocked(session.spec().group, session.member_id);
    Rebalance(session.spec().group);
  }
}

void GroupCoordinator::NotePoll(const std::shared_ptr<MemberSession>& session) {
  const Instant now = env_.scheduler->Now();
  if (!session->EndWaiting(now)) return;
  const Lock lock(mutex_);
  WatchLocked(session, now + session->spec().max_poll_interval);
}

std::pair<Group*, Member*> GroupCoordinator::FindLocked(const MemberSession& session) {
  const auto group = groups_.find(session.spec().group);
  Member* member = group == groups_.end() ? nullptr : group->second->Find(session);
  return {member == nullptr ? nullptr : group->second.get(), member};
}

void GroupCoordinator::WatchLocked(const std::shared_ptr<MemberSession>& session,
                                   Instant deadline) {
  Member* member = FindLocked(*session).second;
  if (member == nullptr) return;
  worker_.Cancel(member->timer);
  member->timer = worker_.PostAt(deadline, [this, session] { CheckPolling(session); });
}

void GroupCoordinator::CheckPolling(const std::shared_ptr<MemberSession>& session) {
  const MemberSpec& spec = session->spec();
  {
    const Lock lock(mutex_);
    const std::optional<Instant> deadline = session->DeadlineOrUnwatch();
    if (!deadline || FindLocked(*session).second == nullptr) return;
    if (*deadline > env_.scheduler->Now()) return WatchLocked(session, *deadline);
  }
  env_.RarePath("member evicted");
  reporter_.Report({.kind = Event::Kind::kMemberEvicted,
                    .message = Formatted("%s of group %s did not poll for %s, and was evicted",
                                         Quoted(session->member_id), Quoted(spec.group),
                                         absl::FormatDuration(spec.max_poll_interval))});
  Leave(*session, /*keep_place=*/!spec.instance_id.empty());
  session->MarkChanged();
}

void GroupCoordinator::AwaitReturnLocked(const std::string& name, const std::string& id) {
  Group& group = *groups_.at(name);
  Member& member = group.members().at(id);
  group.MakeAbsent(member);
  NoteChangeLocked(name);
  const Instant deadline = env_.scheduler->Now() + member.session_timeout;
  worker_.Cancel(member.timer);
  member.timer = worker_.PostAt(deadline, [this, name, id, deadline] {
    const Lock lock(mutex_);
    // The member may have returned, and even left again, since this timer became due.
    const auto found = groups_.find(name);
    if (found == groups_.end() || !found->second->members().contains(id)) return;
    const Member& absent = found->second->members().at(id);
    if (absent.session != nullptr || absent.timer.first != deadline) return;
    INLOG_CHECK(absent.owned.empty());
    env_.RarePath("session timed out");
    reporter_.Report(
        {.kind = Event::Kind::kMemberEvicted,
         .message = Formatted("%s of group %s did not come back within %s", Quoted(id),
                              Quoted(name), absl::FormatDuration(absent.session_timeout))});
    RemoveLocked(name, id);
    Rebalance(name);
  });
}

void GroupCoordinator::NoteChangeLocked(const std::string& name) {
  constexpr size_t kChangedMax = 4096;
  if (changed_ && changed_->insert(name).second && changed_->size() > kChangedMax) changed_.reset();
  env_.NoteChange(Changes::kGroups);
}

std::optional<std::set<std::string>> GroupCoordinator::TakeChangedGroups() {
  const Lock lock(mutex_);
  return std::exchange(changed_, std::set<std::string>());
}

void GroupCoordinator::RemoveLocked(const std::string& name, const std::string& id) {
  Group& group = *groups_.at(name);
  const Member& member = group.members().at(id);
  worker_.Cancel(member.timer);
  if (member.stored) offsets_.Submit({.other = {EraseRow(*member.stored)}});
  removed_generation_ = std::max(removed_generation_, member.generation);
  group.Remove(id);
  NoteChangeLocked(name);
  if (group.members().empty()) groups_.erase(name);
}

void GroupCoordinator::Rebalance(const std::string& name) {
  NoteChangeLocked(name);
  const auto found = groups_.find(name);
  const std::shared_ptr<Group> group = found == groups_.end() ? nullptr : found->second;
  if (group == nullptr || !group->targets_outdated()) return;
  const std::shared_ptr<MemberSession> session = group->SessionToAssign();
  if (session == nullptr) return;

  const uint64_t epoch = group->epoch();
  const AssignorInput input = group->PrepareAssignment();
  const Assignor assignor =
      group->CommonAssignor(session->spec()).value_or(session->spec().assignor);
  Assignment assignment = WithoutLock(mutex_, [&] { return RunAssignor(name, assignor, input); });
  // If the group changed meanwhile, drop this result. The thread that changed it also rebalances.
  if (group->epoch() == epoch && group->targets_outdated()) {
    size_t partitions = 0;
    for (const std::vector<TopicPartition>& share : assignment) partitions += share.size();
    reporter_.Report({.kind = Event::Kind::kRebalanced,
                      .message = Formatted("group %s was rebalanced (partitions: %d, members: %d)",
                                           Quoted(name), partitions, assignment.size())});
    group->SetTargets(std::move(assignment));
    NoteChangeLocked(name);
    StoreStaticMembersLocked(name, *group);
  }
}

Assignment GroupCoordinator::RunAssignor(const std::string& group, const Assignor& assignor,
                                         const AssignorInput& input) {
  Assignment assignment;
  const std::string what =
      Formatted("the assignor %s of group %s", Quoted(assignor.name), Quoted(group));
  const auto assign = [&] {
    // This may be the thread that stores commits, or it may hold the cluster's lock.
    const CallFrame frame(&kAssignorFrame);
    assignment = assignor.assign(input);
  };
  if (reporter_.RunCallback(what, assign)) {
    const std::optional<std::string> problem = AssignmentProblem(input, assignment);
    if (!problem) return assignment;
    reporter_.Report({.kind = Event::Kind::kCallbackFailed, .message = what + " " + *problem});
  }
  return StickyAssignor().assign(input);
}

void GroupCoordinator::StoreStaticMembersLocked(const std::string& name, Group& group) {
  OffsetChange change;
  for (auto& [id, member] : group.members()) {
    if (!member.is_static) continue;
    StaticMemberRow row{name, id, absl::ToInt64Milliseconds(member.session_timeout), member.topics,
                        member.target};
    if (row == member.stored) continue;
    change.other.push_back(PutRow(row));
    member.stored = std::move(row);
  }
  if (!change.other.empty()) offsets_.Submit(std::move(change));
}

absl::Status GroupCoordinator::CheckCommit(const std::string& name, const MemberSession* session,
                                           const std::vector<PartitionCommit>& commits) {
  const Lock lock(mutex_);
  return CheckCommitLocked(name, session, commits);
}

absl::Status GroupCoordinator::CheckCommitLocked(const std::string& name,
                                                 const MemberSession* session,
                                                 const std::vector<PartitionCommit>& commits) {
  INLOG_DCHECK(session == nullptr || session->spec().group == name);
  if (session == nullptr && !commits.empty()) INLOG_RETURN_IF_ERROR(CheckEmptyLocked(name));
  const auto [group, member] =
      session == nullptr ? std::pair<Group*, Member*>() : FindLocked(*session);
  const auto fenced = [&](std::string_view why) {
    env_.RarePath("commit fenced");
    return Error(Reason::kNotAssigned, "cannot commit: %s", why);
  };
  if (session != nullptr && member == nullptr)
    return fenced("this member was evicted from its group, and must poll to rejoin");
  for (const PartitionCommit& commit : commits) {
    if (session == nullptr) break;
    const TopicPartition& partition = commit.partition->name();
    if (commit.generation && !member->MayCommit(partition, *commit.generation))
      return fenced("this member has given up " + partition.ToString() + " since that generation");
    if (!commit.generation && !group->Owns(*member, *commit.partition))
      return fenced("this member does not hold " + partition.ToString());
  }
  return absl::OkStatus();
}

absl::Status GroupCoordinator::Commit(const std::string& name, const MemberSession* session,
                                      std::vector<PartitionCommit> commits, OffsetChange change) {
  INLOG_CHECK(change.done != nullptr);
  const int64_t now_ms = env_.scheduler->WallTimeMs();
  Lock lock(mutex_);
  INLOG_RETURN_IF_ERROR(CheckCommitLocked(name, session, commits));
  for (PartitionCommit& commit : commits) {
    const ReadablePartition& partition = *commit.partition;
    change.put.push_back({name, partition.topic_id(), partition.name().partition, commit.offset,
                          commit.leader_epoch, std::move(commit.metadata), now_ms});
  }
  if (change.other.empty() && change.sources.empty() && offsets_.AlreadyHolds(change.put)) {
    lock.unlock();
    change.done(absl::OkStatus());
    return absl::OkStatus();
  }
  // Submit under the lock, so that a later owner's commit cannot be ordered before this one.
  return SubmitLocked(std::move(change));
}

absl::Status GroupCoordinator::SubmitLocked(OffsetChange change) {
  if (offsets_.Submit(std::move(change))) return absl::OkStatus();
  return Error(Reason::kClosed, "the engine is closed");
}

void GroupCoordinator::FollowTopic(const std::string& topic) {
  std::vector<std::string> changed;
  {
    const Lock lock(mutex_);
    for (const auto& [name, group] : groups_) {
      if (group->FollowTopic(topic, catalog_)) changed.push_back(name);
    }
  }
  for (const std::string& name : changed) {
    const Lock lock(mutex_);
    Rebalance(name);
  }
}

std::vector<std::string> GroupCoordinator::ListGroups() const {
  const Lock lock(mutex_);
  std::vector<std::string> names = offsets_.Groups();
  for (const auto& [name, group] : groups_) names.push_back(name);
  std::sort(names.begin(), names.end());
  names.erase(std::unique(names.begin(), names.end()), names.end());
  return names;
}

GroupDescription GroupCoordinator::DescribeMembers(const std::string& name) const {
  const Lock lock(mutex_);
  const auto found = groups_.find(name);
  GroupDescription description =
      found == groups_.end() ? GroupDescription() : found->second->Describe();
  description.name = name;
  return description;
}

absl::Status GroupCoordinator::ReserveForShareGroup(const std::string& name) {
  const Lock lock(mutex_);
  if (share_groups_.contains(name)) return absl::OkStatus();
  if (groups_.contains(name) || !offsets_.AcceptedOfGroup(name).empty()) {
    return Error(Reason::kInvalidArgument,
                 "%s is a consumer group, so a share group cannot have that name", Quoted(name));
  }
  share_groups_.insert(name);
  return absl::OkStatus();
}

void GroupCoordinator::ReleaseFromShareGroup(const std::string& name) {
  const Lock lock(mutex_);
  share_groups_.erase(name);
}

absl::Status GroupCoordinator::CheckNotSharedLocked(const std::string& name) const {
  if (!share_groups_.contains(name)) return absl::OkStatus();
  return Error(Reason::kInvalidArgument, "%s is a share group, and not a consumer group",
               Quoted(name));
}

absl::Status GroupCoordinator::CheckEmptyLocked(const std::string& name) const {
  INLOG_RETURN_IF_ERROR(CheckNotSharedLocked(name));
  const auto found = groups_.find(name);
  if (found == groups_.end() || found->second->AnyPresent() == nullptr) return absl::OkStatus();
  return GroupIsActive(name);
}

absl::Status GroupCoordinator::DeleteGroup(const std::string& name, CommitDone done) {
  const Lock lock(mutex_);
  INLOG_RETURN_IF_ERROR(CheckEmptyLocked(name));
  OffsetChange change{.erase = offsets_.AcceptedOfGroup(name), .done = std::move(done)};
  if (change.erase.empty() && !groups_.contains(name)) return UnknownGroup(name);
  while (groups_.contains(name)) {
    RemoveLocked(name, std::string(groups_.at(name)->members().begin()->first));
  }
  return SubmitLocked(std::move(change));
}

absl::Status GroupCoordinator::DeleteOffsets(const std::string& name, const Partitions& partitions,
                                             CommitDone done) {
  const Lock lock(mutex_);
  const auto group = groups_.find(name);
  if (group == groups_.end() && offsets_.AcceptedOfGroup(name).empty()) return UnknownGroup(name);
  const std::set<std::string> in_use =
      group == groups_.end() ? std::set<std::string>() : group->second->TopicsInUse();
  OffsetChange change{.done = std::move(done)};
  for (const std::shared_ptr<Partition>& partition : partitions) {
    const std::string& topic = partition->name().topic;
    if (in_use.contains(topic)) {
      return Error(Reason::kGroupNotEmpty, "group %s has active members that subscribe to %s",
                   Quoted(name), topic);
    }
    change.erase.push_back({name, partition->topic_id(), partition->name().partition});
  }
  return SubmitLocked(std::move(change));
}

absl::Status UnknownGroup(std::string_view name) {
  return Error(Reason::kUnknownGroup,
               "unknown group %s: it has no members and no offsets as a consumer group",
               Quoted(name));
}

absl::Status GroupIsActive(std::string_view name) {
  return Error(Reason::kGroupNotEmpty,
               "group %s has active members, so only they can change its offsets", Quoted(name));
}

}  // namespace inlog::internal
