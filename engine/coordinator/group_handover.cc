// The part of GroupCoordinator that carries the members of guests from one holder of the directory
// to the next. Until such a member resumes, a session stands in for it. That session never polls,
// so it is evicted like any other if the member does not come.
#include "coordinator/group_coordinator.h"
#include "metadata/row_codec.h"

namespace inlog::internal {

void GroupCoordinator::HandOverMembers() {
  // A guest resumes without waiting for a poll, so it needs no more time than this.
  constexpr absl::Duration kResumeTimeMax = absl::Minutes(1);
  const int64_t now_ms = env_.scheduler->WallTimeMs();
  OffsetChange change;
  const Lock lock(mutex_);
  for (const auto& [name, group] : groups_) {
    for (const auto& [id, member] : group->members()) {
      if (member.session == nullptr || member.session->spec().resume_token == 0) continue;
      const MemberSpec& spec = member.session->spec();
      const int64_t expiry_ms =
          now_ms + absl::ToInt64Milliseconds(std::min(spec.session_timeout, kResumeTimeMax));
      HandedOverMemberRow row{
          .group = name,
          .member_id = id,
          .resume_token = spec.resume_token,
          .expiry_ms = spec.stand_in_until_ms != 0 ? spec.stand_in_until_ms : expiry_ms,
          .client_id = member.client_id,
          .assignor = spec.assignor.name,
          .topics = member.topics,
          .target = member.target,
          .owned = {member.owned.begin(), member.owned.end()},
          .orders = member.orders,
          .protocol = static_cast<int32_t>(spec.protocol),
          .fallback_assignors = spec.fallback_assignors,
          .round = static_cast<int32_t>(member.round),
          .generation = member.generation};
      for (const auto& [partition, record] : member.stuck) row.stuck.push_back(record);
      change.other.push_back(PutRow(std::move(row)));
    }
  }
  // If this change is lost, the members resume at their commits, as they do after a crash.
  if (!change.other.empty()) offsets_.Submit(std::move(change));
}

absl::Status GroupCoordinator::LoadHandedOverMembers(bool keep) {
  INLOG_ASSIGN_OR_RETURN(const auto rows, LoadRows<HandedOverMemberRow>(store_));
  if (rows.empty()) return absl::OkStatus();
  // After a crash of this engine the rows would be out of date, so they must not outlive this call.
  std::vector<StoreWrite> erasures;
  erasures.reserve(rows.size());
  for (const HandedOverMemberRow& row : rows) erasures.push_back(EraseRow(row));
  INLOG_RETURN_IF_ERROR(store_.Write(erasures));

  const Instant now = env_.scheduler->Now();
  for (const HandedOverMemberRow& row : rows) {
    // The limit matters if the wall clock was set back.
    const absl::Duration left = std::min(
        absl::Milliseconds(row.expiry_ms - env_.scheduler->WallTimeMs()), absl::Minutes(1));
    if (!keep || left <= absl::ZeroDuration()) continue;
    const Lock lock(mutex_);
    std::shared_ptr<Group>& group = groups_[row.group];
    if (group == nullptr) group = std::make_shared<Group>();
    Member& member = group->members()[row.member_id];
    member.session = std::make_shared<MemberSession>(
        MemberSpec{.group = row.group,
                   .client_id = row.client_id,
                   .instance_id = member.is_static ? row.member_id : "",
                   .session_timeout = left,
                   .max_poll_interval = left,
                   .assignor = {.name = row.assignor},
                   .wake = [] {},
                   .resume_token = row.resume_token,
                   .stand_in_until_ms = row.expiry_ms,
                   .protocol = static_cast<RebalanceProtocol>(row.protocol),
                   .fallback_assignors = row.fallback_assignors},
        now);
    member.session->member_id = row.member_id;
    member.client_id = row.client_id;
    member.target = row.target;
    member.round = static_cast<Round>(row.round);
    member.first_generation = member.generation = row.generation;
    group->Subscribe(member, Subscription(row.topics), catalog_);
    group->RestoreOwned(member, row.owned, catalog_);
    for (const StuckRecord& record : row.stuck) {
      if (!member.owned.contains(record.partition)) continue;
      member.stuck[record.partition] = record;
      if (const auto order = row.orders.find(record.partition); order != row.orders.end())
        member.orders.insert(*order);
    }
    WatchLocked(member.session, now + left);
  }
  return absl::OkStatus();
}

std::shared_ptr<MemberSession> GroupCoordinator::Resume(MemberSpec spec,
                                                        Subscription subscription) {
  const Instant now = env_.scheduler->Now();
  auto session = std::make_shared<MemberSession>(std::move(spec), now);
  const MemberSpec& wanted = session->spec();
  const Lock lock(mutex_);
  session->MarkChanged();
  const auto found = groups_.find(wanted.group);
  if (found == groups_.end()) return session;
  Group& group = *found->second;
  for (auto& [id, member] : group.members()) {
    if (member.session == nullptr || member.session->spec().stand_in_until_ms == 0 ||
        member.session->spec().resume_token != wanted.resume_token) {
      continue;
    }
    env_.RarePath("member resumed");
    session->member_id = id;
    member.session = session;
    member.is_static = !wanted.instance_id.empty();
    member.session_timeout = wanted.session_timeout;
    WatchLocked(session, now + wanted.max_poll_interval);
    group.Subscribe(member, std::move(subscription), catalog_);
    Rebalance(wanted.group);
    break;
  }
  return session;
}

}  // namespace inlog::internal
