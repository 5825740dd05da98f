#include "cli/topic_assigner.h"

#include <re2/re2.h>

#include <memory>
#include <utility>

#include "cli/cluster_view.h"
#include "cli/errors.h"
#include "inlog/status.h"

namespace inlog::cli {
namespace {

constexpr absl::Duration kRefreshInterval = absl::Milliseconds(500);
constexpr size_t kPatternBytesMax = 1024;

}  // namespace

absl::Status TopicAssigner::FollowTopic(const std::string& topic) {
  topic_ = topic;
  return Refresh(/*at_start=*/true);
}

absl::Status TopicAssigner::FollowPattern(const std::string& pattern) {
  if (pattern.size() > kPatternBytesMax) {
    return Invalid("the pattern is longer than %d bytes", kPatternBytesMax);
  }
  const auto regex = std::make_shared<const RE2>(pattern, RE2::Quiet);
  if (!regex->ok()) return Invalid("the pattern '%s' is invalid: %s", pattern, regex->error());
  matches_ = [regex](const std::string& name) { return RE2::FullMatch(name, *regex); };
  return Refresh(/*at_start=*/true);
}

absl::StatusOr<Records> TopicAssigner::Poll(absl::Duration timeout) {
  Scheduler& clock = cluster_.runtime();
  if (clock.Now() >= next_refresh_) INLOG_RETURN_IF_ERROR(Refresh(/*at_start=*/false));
  while (!held_.empty()) {
    absl::StatusOr<Records> records = consumer_.Poll(timeout);
    if (!matches_ || ReasonOf(records.status()) != Reason::kUnknownTopic) return records;
    INLOG_RETURN_IF_ERROR(Refresh(/*at_start=*/false));
  }
  INLOG_RETURN_IF_ERROR(clock.Sleep(timeout));
  return Records();
}

absl::StatusOr<std::vector<TopicDescription>> TopicAssigner::FindTopics() const {
  if (!matches_) return DescribeTopics(cluster_.admin(), topic_);
  INLOG_ASSIGN_OR_RETURN(auto topics, DescribeTopics(cluster_.admin()));
  std::erase_if(topics, [this](const TopicDescription& topic) { return !matches_(topic.name); });
  return topics;
}

absl::Status TopicAssigner::Refresh(bool at_start) {
  INLOG_ASSIGN_OR_RETURN(const std::vector<TopicDescription> topics, FindTopics());
  next_refresh_ = cluster_.runtime().Now() + kRefreshInterval;
  std::map<TopicPartition, TopicId> wanted;
  std::vector<TopicPartition> kept;
  std::vector<TopicPartition> added;
  for (const TopicDescription& topic : topics) {
    printer_.AddTopic(topic);
    for (const PartitionDescription& each : topic.partitions) {
      const TopicPartition partition = {topic.name, each.partition};
      const auto held = held_.find(partition);
      (held != held_.end() && held->second == topic.id ? kept : added).push_back(partition);
      wanted[partition] = topic.id;
    }
  }
  if (wanted == held_) return absl::OkStatus();
  held_ = std::move(wanted);
  // Assign in two steps, to release a topic that was deleted and created again with the same name.
  INLOG_RETURN_IF_ERROR(consumer_.Assign(kept));
  kept.insert(kept.end(), added.begin(), added.end());
  INLOG_RETURN_IF_ERROR(consumer_.Assign(std::move(kept)));
  if (at_start) return absl::OkStatus();
  for (const TopicPartition& each : added) INLOG_RETURN_IF_ERROR(consumer_.SeekToBeginning(each));
  return absl::OkStatus();
}

}  // namespace inlog::cli
