#include "mirror/target_topic.h"

#include <algorithm>

#include "absl/strings/numbers.h"
#include "base/formatted.h"
#include "inlog/status.h"
#include "inlog/status_macros.h"

namespace inlog::internal {
namespace {

constexpr const char* kFutureLimit = "message.timestamp.after.max.ms";

absl::Status Create(Admin& target, const TopicDescription& source, const MirrorOptions& options) {
  TopicSpec spec{
      .name = options.target_topic,
      .partitions = static_cast<int32_t>(source.partitions.size()),
      .replication_factor = options.replication_factor > 0 ? options.replication_factor : 3,
      .settings = source.settings};
  // The first setting would replace the timestamps. The others concern only the source's cluster.
  for (const char* name :
       {"message.timestamp.type", "min.insync.replicas", "retention.groups", "disk.budget.policy"})
    spec.settings.erase(name);
  // That is Kafka's name for the durability.
  if (spec.settings.erase("flush.messages") > 0) spec.durability = source.durability;
  // The source may hold records from before it had its limit.
  spec.settings[kFutureLimit] = std::to_string(INT64_MAX);
  while (true) {
    const absl::Status created = target.CreateTopicIfAbsent(spec);
    const Reason reason = ReasonOf(created);
    // The refused setting is the first that the message names. Any others may be from a list of the
    // known settings.
    const auto place = [&](const auto& setting) { return created.message().find(setting.first); };
    const auto refused = std::ranges::min_element(spec.settings, {}, place);
    if ((reason == Reason::kInvalidSetting || reason == Reason::kUnsupported) &&
        refused != spec.settings.end() && place(*refused) != absl::string_view::npos) {
      options.on_problem(MakeError(reason, "the target's topic does not get the setting " +
                                               refused->first + "=" + refused->second));
      spec.settings.erase(refused);
    } else if (options.replication_factor > 0 ||
               (reason != Reason::kInvalidArgument && reason != Reason::kNotEnoughReplicas) ||
               --spec.replication_factor == 0) {
      return created;
    }
  }
}

// INT64_MAX if the topic keeps records of any age.
int64_t RetentionMs(TopicDescription topic) {
  int64_t ms = -1;
  const bool deletes = topic.effective_settings["cleanup.policy"] != "compact" &&
                       absl::SimpleAtoi(topic.effective_settings["retention.ms"], &ms);
  return deletes && ms >= 0 ? ms : INT64_MAX;
}

}  // namespace

absl::StatusOr<bool> CreateTargetTopicIfAbsent(Admin& target, const TopicDescription& source,
                                               const MirrorOptions& options) {
  const absl::Status found = target.DescribeTopic(options.target_topic).status();
  if (found.ok()) return false;
  INLOG_RETURN_IF_ERROR(ReasonOf(found) == Reason::kUnknownTopic ? Create(target, source, options)
                                                                 : found);
  return true;
}

absl::Status GrowTargetTopic(Admin& target, const TopicDescription& topic,
                             const TopicDescription& source, bool created) {
  const size_t wanted = source.partitions.size();
  if (topic.partitions.size() >= wanted) return absl::OkStatus();
  if (created) return target.AddPartitions(topic.name, static_cast<int32_t>(wanted));
  return MakeError(
      Reason::kInvalidArgument,
      Formatted("the source has %d partitions, and the target's topic %s has only %d. This mirror "
                "did not create that topic, so it adds none: they would move the topic's keys. "
                "Add the partitions yourself, or choose another target topic",
                wanted, topic.name, topic.partitions.size()));
}

absl::Status CheckTargetRetention(const TopicDescription& source, const TopicDescription& target) {
  if (RetentionMs(target) >= RetentionMs(source)) return absl::OkStatus();
  return MakeError(Reason::kInvalidSetting,
                   Formatted("the target's topic %s has retention.ms=%d, which is less than the "
                             "source's, so it deletes older records soon after they are copied",
                             target.name, RetentionMs(target)));
}

absl::StatusOr<bool> LiftDefaultTimestampLimit(Cluster& target, const std::string& topic,
                                               int64_t timestamp_ms) {
  INLOG_ASSIGN_OR_RETURN(TopicDescription found, target.admin().DescribeTopic(topic));
  int64_t limit_ms = 0;
  if (found.settings.contains(kFutureLimit) ||
      !absl::SimpleAtoi(found.effective_settings[kFutureLimit], &limit_ms) ||
      timestamp_ms - limit_ms <= target.runtime().WallTimeMs()) {
    return false;
  }
  INLOG_RETURN_IF_ERROR(
      target.admin().AlterTopic(topic, {{kFutureLimit, std::to_string(INT64_MAX)}}));
  return true;
}

}  // namespace inlog::internal
