// The part of GroupCoordinator that lets a GroupMetadata stand in for a member's consumer.
#include "base/errors.h"
#include "coordinator/group_coordinator.h"

namespace inlog::internal {

GroupMetadata GroupCoordinator::MetadataOf(const MemberSession& session) {
  const Lock lock(mutex_);
  const Member* member = FindLocked(session).second;
  if (member == nullptr) return {.group = session.spec().group};
  return {session.spec().group, session.member_id, member->generation};
}

absl::StatusOr<GroupCommit> GroupCoordinator::Resolve(const GroupMetadata& member,
                                                      std::vector<CommittedOffset> offsets) {
  GroupCommit resolved{.group = member.group};
  for (CommittedOffset& offset : offsets) {
    INLOG_ASSIGN_OR_RETURN(const std::shared_ptr<Partition> partition,
                           catalog_.Find(offset.partition));
    INLOG_ASSIGN_OR_RETURN(const OffsetRange range, partition->offsets());
    const LeaderEpoch epoch =
        offset.offset > range.end ? kEpochPastEnd : partition->EpochBefore(offset.offset);
    resolved.commits.push_back(
        {partition, offset.offset, epoch, std::move(offset.metadata), member.generation});
  }
  if (member.member_id.empty()) return resolved;
  const Lock lock(mutex_);
  if (const auto group = groups_.find(member.group); group != groups_.end()) {
    const auto found = group->second->members().find(member.member_id);
    if (found != group->second->members().end()) resolved.session = found->second.session;
  }
  if (resolved.session != nullptr) return resolved;
  return Error(Reason::kNotAssigned, "cannot commit: %s is no longer a member of group %s",
               Quoted(member.member_id), Quoted(member.group));
}

}  // namespace inlog::internal
