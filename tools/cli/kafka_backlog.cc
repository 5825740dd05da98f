#include "cli/kafka_backlog.h"

#include <re2/re2.h>

#include <algorithm>

#include "inlog/status.h"
#include "inlog/status_macros.h"

namespace inlog::cli {

absl::StatusOr<bool> KafkaBacklog::IsRead() {
  for (const TopicPartition& partition : consumer_.assignment()) {
    if (!ends_.contains(partition)) {
      INLOG_ASSIGN_OR_RETURN(const OffsetRange offsets, consumer_.Offsets(partition));
      ends_[partition] = offsets.end;
    }
    INLOG_ASSIGN_OR_RETURN(const Position position, consumer_.GetPosition(partition));
    if (position.offset < ends_[partition]) return false;
  }
  return options_.group.empty() ? true : HasItsShare();
}

// Kafka also calls a group stable before this member has joined, and between the two rounds in
// which partitions change their owner.
absl::StatusOr<bool> KafkaBacklog::HasItsShare() {
  std::vector<std::string> topics = {topic_.value_or("")};
  if (pattern_) {
    INLOG_ASSIGN_OR_RETURN(topics, admin_.ListTopics());
    const RE2 regex(*pattern_, RE2::Quiet);
    std::erase_if(topics, [&](const std::string& name) { return !RE2::FullMatch(name, regex); });
    if (topics.empty()) return true;
  }
  const absl::StatusOr<GroupDescription> group = admin_.DescribeGroup(options_.group);
  if (ReasonOf(group.status()) == Reason::kUnknownGroup) return false;
  INLOG_RETURN_IF_ERROR(group.status());
  const std::vector<TopicPartition> held = consumer_.assignment();
  if (group->state != GroupState::kStable ||
      std::ranges::count(group->members, held, &MemberDescription::assignment) == 0)
    return false;
  for (const std::string& name : topics) {
    INLOG_ASSIGN_OR_RETURN(const TopicDescription topic, admin_.DescribeTopic(name));
    const auto owned = std::ranges::count_if(group->partitions, [&](const GroupPartition& each) {
      return each.partition.topic == name && !each.member_id.empty();
    });
    if (owned < std::ssize(topic.partitions)) return false;
  }
  return true;
}

}  // namespace inlog::cli
