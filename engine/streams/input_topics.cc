#include "streams/input_topics.h"

#include <algorithm>
#include <set>

namespace inlog::streams::internal {

absl::StatusOr<bool> InputTopics::Update() {
  constexpr absl::Duration kPatternInterval = absl::Seconds(5);
  if (!shared_.plan.patterns.empty()) due_ = shared_.runtime->Now() + kPatternInterval;
  INLOG_ASSIGN_OR_RETURN(std::vector<std::string> listed,
                         shared_.plan.ListInputs(shared_.cluster.admin()));
  if (std::exchange(is_listed_, true) && listed == names_) return false;
  names_ = std::move(listed);
  is_assigned_ = false;
  return true;
}

bool InputTopics::AreAssigned(Instant since) {
  // One check serves all the tasks of a round.
  if (checked_at_ <= since) {
    checked_at_ = shared_.runtime->Now();
    const auto listed = shared_.plan.ListInputs(shared_.cluster.admin());
    is_current_ = listed.ok() && *listed == names_;
    if (listed.ok() && !is_current_) due_ = checked_at_;
    if (is_current_ && !is_assigned_) is_assigned_ = GroupHasAll();
  }
  return is_current_ && is_assigned_;
}

bool InputTopics::GroupHasAll() const {
  const absl::StatusOr<GroupDescription> group =
      shared_.cluster.admin().DescribeGroup(shared_.plan.options.id);
  if (!group.ok() || group->state != GroupState::kStable) return false;
  // On Kafka, the group stays stable for a moment after a member has changed its subscription.
  std::set<std::string> assigned;
  for (const MemberDescription& member : group->members) {
    for (const TopicPartition& partition : member.assignment) assigned.insert(partition.topic);
  }
  return std::ranges::includes(assigned, names_);
}

}  // namespace inlog::streams::internal
