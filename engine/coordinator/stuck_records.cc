// The part of GroupCoordinator through which a member reports a record that it is stuck at, and an
// operator orders the member to retry or skip that record.
#include "coordinator/group_coordinator.h"

namespace inlog::internal {

absl::Status GroupCoordinator::ReportStuck(const MemberSession& session,
                                           const StuckRecord& record) {
  constexpr size_t kErrorBytesMax = 4096;
  const Lock lock(mutex_);
  Member* const member = FindLocked(session).second;
  if (member == nullptr || !member->owned.contains(record.partition)) {
    return Error(Reason::kNotAssigned, "this member does not hold %s", record.partition.ToString());
  }
  // An order that the member has not taken yet was about the earlier record.
  member->orders.erase(record.partition);
  member->stuck.erase(record.partition);
  if (!record.error.empty()) {
    member->stuck[record.partition] = {record.partition, record.offset,
                                       record.error.substr(0, kErrorBytesMax)};
  }
  NoteChangeLocked(session.spec().group);
  return absl::OkStatus();
}

absl::StatusOr<StuckRecord> GroupCoordinator::ResumePartition(const std::string& name,
                                                              const TopicPartition& partition,
                                                              AtStuckRecord action) {
  const Lock lock(mutex_);
  const auto group = groups_.find(name);
  if (group == groups_.end()) {
    if (offsets_.AcceptedOfGroup(name).empty()) return UnknownGroup(name);
    return Error(Reason::kMisuse, "group %s has no members, so none is stuck in %s", Quoted(name),
                 partition.ToString());
  }
  for (auto& [id, member] : group->second->members()) {
    const auto stuck = member.stuck.find(partition);
    if (stuck == member.stuck.end()) continue;
    member.orders[partition] = action;
    member.session->MarkChanged();
    return stuck->second;
  }
  return Error(Reason::kMisuse, "no member of group %s is stuck in %s", Quoted(name),
               partition.ToString());
}

std::vector<TopicPartition> GroupCoordinator::TakeOrders(const MemberSession& session,
                                                         AtStuckRecord action) {
  std::vector<TopicPartition> partitions;
  const Lock lock(mutex_);
  Member* const member = FindLocked(session).second;
  if (member == nullptr) return partitions;
  for (const auto& [partition, order] : member->orders) {
    if (order == action) partitions.push_back(partition);
  }
  for (const TopicPartition& partition : partitions) member->orders.erase(partition);
  return partitions;
}

}  // namespace inlog::internal
