#include "coordinator/group.h"

#include <algorithm>

#include "base/check.h"
#include "coordinator/assignors.h"

namespace inlog::internal {
namespace {

// Counts a partition once for each member that owns it.
size_t CountOwned(const std::map<std::string, Member>& members) {
  size_t count = 0;
  for (const auto& [id, member] : members) count += member.owned.size();
  return count;
}

}  // namespace

bool Member::MayCommit(const TopicPartition& partition, int64_t since) const {
  const auto last_held = released.find(partition);
  return first_generation <= since && since <= generation &&
         (last_held == released.end() || last_held->second < since);
}

Member* Group::Find(const MemberSession& session) {
  const auto found = members_.find(session.member_id);
  return found != members_.end() && found->second.session.get() == &session ? &found->second
                                                                            : nullptr;
}

const Member* Group::AnyPresent() const {
  for (const auto& [id, member] : members_) {
    if (member.session != nullptr) return &member;
  }
  return nullptr;
}

std::shared_ptr<MemberSession> Group::SessionToAssign() const {
  std::shared_ptr<MemberSession> of_guest;
  for (const auto& [id, member] : members_) {
    if (member.session == nullptr || member.session->spec().stand_in_until_ms != 0) continue;
    // A guest's assignor may run in the guest, which is slower and can fail.
    if (member.session->spec().resume_token == 0) return member.session;
    if (of_guest == nullptr) of_guest = member.session;
  }
  return of_guest;
}

std::optional<Assignor> Group::CommonAssignor(const MemberSpec& spec) const {
  const auto all_accept = [&](const std::string& name) {
    return std::ranges::all_of(members_, [&](const auto& entry) {
      const std::shared_ptr<MemberSession>& session = entry.second.session;
      return session == nullptr || session->spec().assignor.name == name ||
             std::ranges::count(session->spec().fallback_assignors, name) != 0;
    });
  };
  if (all_accept(spec.assignor.name)) return spec.assignor;
  const auto fallback = std::ranges::find_if(spec.fallback_assignors, all_accept);
  return fallback == spec.fallback_assignors.end() ? std::nullopt : BuiltInAssignor(*fallback);
}

std::set<std::string> Group::TopicsInUse() const {
  std::set<std::string> topics;
  for (const auto& [id, member] : members_) {
    if (member.session != nullptr) topics.insert(member.topics.begin(), member.topics.end());
  }
  for (const TopicPartition& partition : held_) topics.insert(partition.topic);
  return topics;
}

Member& Group::FindOrAdd(const std::string& id) {
  const auto [member, added] = members_.try_emplace(id);
  reshaped_ |= added;
  return member->second;
}

void Group::Subscribe(Member& member, Subscription subscription, const Catalog& catalog) {
  std::vector<std::shared_ptr<const Topic>> candidates;
  if (subscription.is_pattern()) candidates = catalog.All();
  for (const std::string& name : subscription.topics()) {
    if (auto topic = catalog.Find(name); topic.ok()) candidates.push_back(*std::move(topic));
  }
  member.subscription = std::move(subscription);
  member.topics.clear();
  for (const std::shared_ptr<const Topic>& topic : candidates) {
    if (!member.subscription.Includes(topic->row.name)) continue;
    member.topics.push_back(topic->row.name);
    // Keep a topic that is already known, even if it is outdated. FollowTopic will update it soon.
    topics_.try_emplace(topic->row.name, topic);
  }
  ++epoch_;
}

void Group::Remove(const std::string& id) {
  ReleaseAll(members_.at(id));
  members_.erase(id);
  reshaped_ = true;
  INLOG_DCHECK(CountOwned(members_) == held_.size());
  ++epoch_;
}

bool Group::FollowTopic(const std::string& name, const Catalog& catalog) {
  const std::shared_ptr<const Topic> now = catalog.Find(name).value_or(nullptr);
  const auto known = topics_.find(name);
  const bool gone =
      known != topics_.end() && (now == nullptr || now->row.id != known->second->row.id);
  bool wanted = false;
  for (auto& [id, member] : members_) {
    if (gone) {
      std::vector<TopicPartition> lost;
      std::copy_if(member.owned.begin(), member.owned.end(), std::back_inserter(lost),
                   [&](const TopicPartition& partition) { return partition.topic == name; });
      Release(member, lost);
      std::erase_if(member.target,
                    [&](const TopicPartition& partition) { return partition.topic == name; });
      INLOG_CHECK(lost.empty() || member.session != nullptr);
      if (!lost.empty()) member.session->MarkChanged();
    }
    std::erase(member.topics, name);
    if (now != nullptr && member.subscription.Includes(name)) {
      member.topics.insert(std::lower_bound(member.topics.begin(), member.topics.end(), name),
                           name);
      wanted = true;
    }
  }
  // Update a known topic even if no member wants it now, because a member may subscribe to it
  // again.
  const bool kept = known != topics_.end() && !gone;
  if (gone) topics_.erase(known);
  if (wanted || kept) topics_[name] = now;
  reshaped_ |= gone;
  if (gone || wanted) ++epoch_;
  return gone || wanted;
}

void Group::RestoreOwned(Member& member, const std::vector<TopicPartition>& owned,
                         const Catalog& catalog) {
  INLOG_CHECK(member.session != nullptr);
  for (const TopicPartition& partition : owned) {
    if (!catalog.Find(partition).ok() || !held_.insert(partition).second) continue;
    topics_.try_emplace(partition.topic, *catalog.Find(partition.topic));
    member.owned.insert(partition);
  }
}

void Group::MakeAbsent(Member& member) {
  ReleaseAll(member);
  member.session = nullptr;
  member.released.clear();
  AwaitNextRound(member);
}

AssignorInput Group::PrepareAssignment() {
  AssignorInput input;
  input.members.reserve(members_.size());
  for (const auto& [id, member] : members_) {
    INLOG_DCHECK(std::is_sorted(member.topics.begin(), member.topics.end()));
    input.members.push_back({id, member.topics, member.target});
    for (const std::string& topic : member.topics) input.topics.try_emplace(topic);
  }
  for (auto& [topic, partitions] : input.topics) partitions = topics_.at(topic)->row.partitions;
  std::erase_if(topics_, [&](const auto& entry) {
    const auto held = held_.lower_bound({entry.first, 0});
    return !input.topics.contains(entry.first) &&
           (held == held_.end() || held->topic != entry.first);
  });
  return input;
}

void Group::SetTargets(Assignment assignment) {
  INLOG_CHECK(assigned_epoch_ < epoch_);
  INLOG_CHECK(assignment.size() == members_.size());
  assigned_epoch_ = epoch_;
  bool rebalanced = std::exchange(reshaped_, false);
  auto target = assignment.begin();
  for (auto& [id, member] : members_) {
    std::sort(target->begin(), target->end());
    rebalanced |= *target != member.target;
    if (member.session != nullptr && *target != member.target) member.session->MarkChanged();
    member.target = std::move(*target++);
  }
  for (auto& [id, member] : members_) {
    if (member.session == nullptr ||
        member.session->spec().protocol == RebalanceProtocol::kIncremental)
      continue;
    if (rebalanced && member.round == Round::kCurrent) member.round = Round::kOutdated;
    if (member.round != Round::kCurrent) member.session->MarkChanged();
  }
}

bool Group::AnyEagerOutdated() const {
  return std::ranges::any_of(members_, [](const auto& entry) {
    return entry.second.round == Round::kOutdated && entry.second.session->spec().is_eager();
  });
}

void Group::AwaitNextRound(Member& member) {
  if (std::exchange(member.round, Round::kJoining) != Round::kOutdated || AnyEagerOutdated())
    return;
  for (auto& [id, waiting] : members_) {
    if (waiting.session != nullptr && waiting.session->spec().is_eager())
      waiting.session->MarkChanged();
  }
}

void Group::TakeTarget(const std::string& id, Member& member) {
  for (const TopicPartition& partition : member.target) {
    // Until the next assignment, a target can name what the member no longer subscribes to.
    if (member.owned.contains(partition) ||
        !std::binary_search(member.topics.begin(), member.topics.end(), partition.topic) ||
        partition.partition >= topics_.at(partition.topic)->row.partitions) {
      continue;
    }
    if (held_.insert(partition).second) {
      member.owned.insert(partition);
    } else {
      awaited_by_[partition] = id;
    }
  }
}

Reconciliation Group::Reconcile(const std::string& id, Member& member) {
  INLOG_CHECK(member.session != nullptr && member.session->member_id == id);
  const MemberSpec& spec = member.session->spec();
  Reconciliation result;
  if (spec.is_eager()) {
    result.announces_revoked = member.round == Round::kOutdated;
    result.announces_assigned =
        member.round == Round::kJoining && !targets_outdated() && !AnyEagerOutdated();
  } else if (spec.protocol == RebalanceProtocol::kCooperative) {
    result.announces_assigned = member.round != Round::kCurrent && !targets_outdated();
  }
  if (result.announces_assigned) member.round = Round::kCurrent;
  if (!spec.is_eager() || result.announces_assigned) TakeTarget(id, member);
  INLOG_DCHECK(CountOwned(members_) == held_.size());
  const auto must_revoke = [&](const TopicPartition& partition) {
    if (spec.is_eager()) return result.announces_revoked;
    return !std::binary_search(member.target.begin(), member.target.end(), partition) ||
           !std::binary_search(member.topics.begin(), member.topics.end(), partition.topic);
  };
  for (const TopicPartition& partition : member.owned) {
    result.owned.push_back(*topics_.at(partition.topic)->FindPartition(partition.partition));
    if (must_revoke(partition)) result.to_revoke.push_back(partition);
  }
  return result;
}

void Group::FinishRevoking(Member& member, const Reconciliation& step) {
  Release(member, step.to_revoke);
  if (step.announces_revoked) AwaitNextRound(member);
}

void Group::Release(Member& member, const std::vector<TopicPartition>& partitions) {
  const int64_t ending = member.generation;
  for (const TopicPartition& partition : partitions) {
    if (member.owned.erase(partition) == 0) continue;
    INLOG_DCHECK(held_.contains(partition));
    held_.erase(partition);
    member.released[partition] = ending;
    member.generation = ending + 1;
    member.stuck.erase(partition);
    member.orders.erase(partition);
    // The partition may have returned to the member's target while the member was giving it up.
    if (member.session != nullptr &&
        std::binary_search(member.target.begin(), member.target.end(), partition)) {
      member.session->MarkChanged();
    }
    const auto awaited = awaited_by_.extract(partition);
    const auto next = awaited.empty() ? members_.end() : members_.find(awaited.mapped());
    if (next != members_.end() && next->second.session != nullptr)
      next->second.session->MarkChanged();
  }
}

bool Group::Owns(const Member& member, const ReadablePartition& partition) const {
  return member.owned.contains(partition.name()) &&
         topics_.at(partition.name().topic)->row.id == partition.topic_id();
}

GroupDescription Group::Describe() const {
  GroupDescription description;
  if (const Member* any = AnyPresent())
    description.assignor = CommonAssignor(any->session->spec()).value_or(Assignor()).name;
  bool settled = !targets_outdated() && !AnyEagerOutdated();
  for (const auto& [id, member] : members_) {
    const bool present = member.session != nullptr;
    std::vector<TopicPartition> held = member.target;
    if (present) held.assign(member.owned.begin(), member.owned.end());
    settled &= held == member.target;
    description.members.push_back({id,
                                   member.client_id,
                                   member.is_static ? id : "",
                                   present,
                                   std::move(held),
                                   {},
                                   member.topics});
    for (const auto& [partition, record] : member.stuck)
      description.members.back().stuck.push_back(record);
  }
  description.state = settled ? GroupState::kStable : GroupState::kReconciling;
  return description;
}

}  // namespace inlog::internal
