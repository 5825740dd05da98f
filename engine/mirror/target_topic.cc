#include "mirror/target_topic.h"

#include <algorithm>

#include "inlog/status.h"

namespace inlog::internal {
namespace {

absl::Status Create(Admin& target, const TopicDescription& source, const MirrorOptions& options) {
  TopicSpec spec{
      .name = options.target_topic,
      .partitions = static_cast<int32_t>(source.partitions.size()),
      .replication_factor = options.replication_factor > 0 ? options.replication_factor : 3,
      .settings = source.settings};
  // The first two would replace or refuse the timestamps. The others are about the source's
  // cluster.
  for (const char* name : {"message.timestamp.type", "message.timestamp.after.max.ms",
                           "min.insync.replicas", "retention.groups", "disk.budget.policy"})
    spec.settings.erase(name);
  while (true) {
    const absl::Status created = target.CreateTopicIfAbsent(spec);
    const Reason reason = ReasonOf(created);
    // The first that the message names: the rest may be a list of those that are known.
    const auto place = [&](const auto& setting) { return created.message().find(setting.first); };
    const auto refused = std::ranges::min_element(spec.settings, {}, place);
    if (reason == Reason::kInvalidSetting && refused != spec.settings.end() &&
        place(*refused) != absl::string_view::npos) {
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

}  // namespace

absl::Status PrepareTargetTopic(Admin& target, const TopicDescription& source,
                                const MirrorOptions& options) {
  const absl::StatusOr<TopicDescription> found = target.DescribeTopic(options.target_topic);
  if (ReasonOf(found.status()) == Reason::kUnknownTopic) return Create(target, source, options);
  if (!found.ok() || found->partitions.size() >= source.partitions.size()) return found.status();
  return target.AddPartitions(options.target_topic, static_cast<int32_t>(source.partitions.size()));
}

}  // namespace inlog::internal
