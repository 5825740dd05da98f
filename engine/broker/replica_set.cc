#include "broker/replica_set.h"

#include <algorithm>

#include "base/check.h"

namespace inlog::internal {
namespace {

// Required whatever the durability. An in-sync replica may become the only one, and a power cut
// must then lose no more records than it would have lost on the leader.
bool IsAsSyncedAs(const Replica& replica, const Replica& leader, Offset high_watermark) {
  return replica.synced_end() >= std::min(high_watermark, leader.synced_end());
}

}  // namespace

const ReplicaSet::Member* ReplicaSet::Find(BrokerId broker) const {
  const auto found = std::find_if(members_.begin(), members_.end(),
                                  [&](const Member& member) { return member.broker == broker; });
  return found == members_.end() ? nullptr : &*found;
}

void ReplicaSet::SetMembers(PartitionRow state) {
  std::vector<Member> members;
  for (const BrokerId broker : state.All()) {
    const Member* known = Find(broker);
    Member& member = members.emplace_back(known != nullptr ? *known : Member{.broker = broker});
    if (known == nullptr && !members_.empty()) member.last_end = 0;
    member.in_sync = Contains(state.in_sync, broker);
    member.joining &= !member.in_sync && member.replica != nullptr;
    member.suspect &= !member.in_sync;
  }
  members_ = std::move(members);
  state_ = std::move(state);
}

void ReplicaSet::Attach(const std::shared_ptr<Replica>& replica, bool suspect) {
  for (Member& member : members_) {
    if (member.broker != replica->broker()) continue;
    INLOG_CHECK(member.replica == nullptr || member.replica == replica);
    member.suspect |= suspect;
    member.replica = replica;
  }
  PoolEpochs();
}

void ReplicaSet::Detach(BrokerId broker, const absl::Status& why) {
  const bool was_leader = broker == state_.leader;
  if (was_leader) {
    leader_ = nullptr;
    may_resume_ = false;
  }
  for (Member& member : members_) {
    if (member.broker == broker) {
      if (member.replica != nullptr) member.last_end = member.replica->end();
      member.replica = nullptr;
      member.offline_reason = why;
    }
    if (member.broker == broker || was_leader) member.fetcher = nullptr;
  }
}

bool ReplicaSet::Apply(PartitionRow state) {
  const bool same = KeepsLeader(state);
  SetMembers(std::move(state));
  if (same) return false;
  for (Member& member : members_) {
    member.fetcher = nullptr;
    member.joining = false;
    member.behind_since = Instant::Never();
    if (member.replica != nullptr)
      member.replica->FenceLocked(state_.leader == kNoBroker ? kNoEpoch : state_.leader_epoch);
  }
  const Member* elected = Find(state_.leader);
  leader_ = elected == nullptr ? nullptr : elected->replica;
  may_resume_ = false;
  if (leader_ == nullptr) return false;
  epoch_start_ = leader_->end();
  // Assume that a replica that was never opened is complete. If its broker's directory is smaller,
  // MeasureOverhead reserves the difference in the budget.
  for (Member& member : members_) member.last_end = member.last_end.value_or(epoch_start_);
  return true;
}

void ReplicaSet::PoolEpochs() {
  for (const Member& from : members_) {
    if (from.replica == nullptr || !has_followers()) continue;
    const EpochTable epochs = from.replica->ContentsLocked()->Epochs();
    for (const Member& to : members_) {
      if (to.replica == nullptr || &to == &from) continue;
      to.replica->ContentsLocked()->BorrowEpochs(
          epochs, from.in_sync || Contains(state_.eligible, from.broker));
    }
  }
}

Offset ReplicaSet::DivergenceOffset(const Member& member) const {
  INLOG_CHECK(leader_ != nullptr && member.replica != nullptr);
  const Offset end = member.replica->end();
  if (member.replica == leader_ || member.fetcher != nullptr) return end;
  return leader_->ContentsLocked()->Epochs().DivergenceOffset(
      leader_->end(), member.replica->ContentsLocked()->Epochs(), end);
}

Offset ReplicaSet::SafeEndOfAll(Durability durability) const {
  Offset end = leader_->SafeEnd(durability);
  if (dry_run_) return end;
  for (const Member& member : members_) {
    if (member.replica == leader_ || !(member.in_sync || member.joining)) continue;
    end = std::min(end, member.fetcher == nullptr ? 0 : member.replica->SafeEnd(durability));
  }
  return end;
}

bool ReplicaSet::MayJoin(const Member& member, Durability durability, Offset high_watermark) const {
  return member.joining && member.fetcher != nullptr &&
         member.replica->SafeEnd(durability) >= std::max(high_watermark, epoch_start_) &&
         IsAsSyncedAs(*member.replica, *leader_, high_watermark);
}

Instant ReplicaSet::Track(Durability durability, Offset high_watermark, Instant now,
                          absl::Duration lag_max) {
  const Offset leader_end = leader_->end();
  Instant due = Instant::Never();
  for (Member& member : members_) {
    if (member.fetcher == nullptr) continue;
    INLOG_DCHECK(member.replica != nullptr && member.replica != leader_);
    const Offset safe = member.replica->SafeEnd(durability);
    const bool started = member.behind_since != Instant::Never();
    if (!started || safe >= member.lag_goal) {
      // The follower is so close that waiting for it hardly delays the writers.
      constexpr absl::Duration kNearlyInSync = absl::Milliseconds(500);
      const bool near = safe >= leader_end ||
                        (started && now - member.behind_since <= std::min(lag_max, kNearlyInSync));
      member.joining |= near && !member.in_sync;
      member.lag_goal = leader_end;
      member.behind_since = safe >= leader_end ? Instant::Never() : now;
    }
    if (member.joining && !IsAsSyncedAs(*member.replica, *leader_, high_watermark)) {
      member.replica->RequestSyncLocked();
    }
    if (MayJoin(member, durability, high_watermark)) due = now;
    if (member.in_sync || member.joining) due = std::min(due, member.behind_since + lag_max);
  }
  return due;
}

PartitionView ReplicaSet::View(Durability durability, Offset high_watermark, Instant now,
                               absl::Duration lag_max) {
  PartitionView view{.state = state_};
  for (Member& member : members_) {
    if (member.replica == nullptr) continue;
    // The only broker continues to lead after its disk has failed, so that its logs can still be
    // read.
    if (member.replica->health().has_peers() && !member.replica->StatusLocked().ok()) continue;
    const bool lagging = member.fetcher != nullptr && member.behind_since + lag_max <= now;
    view.running.push_back({member.broker, member.suspect,
                            !lagging && MayJoin(member, durability, high_watermark), lagging,
                            member.replica->LastEpochLocked(), member.replica->end()});
    member.joining &= !lagging;
    if (member.broker == state_.leader) {
      view.leader_holds = leader_ != nullptr || (may_resume_ && !member.suspect);
    }
  }
  return view;
}

}  // namespace inlog::internal
