// Compares a topic with its specification. Uses only Admin's own methods, so that it works on any
// Cluster.
#include "absl/strings/str_join.h"
#include "base/errors.h"
#include "metadata/topic_config.h"

namespace inlog {
namespace {

// The value in the form that the engine reports, so that two spellings of it compare equal. A
// setting that only Kafka has stays as it is.
std::string Normalized(const std::string& name, const std::string& value) {
  const absl::StatusOr<internal::TopicConfig> config = internal::ParseTopicConfig({{name, value}});
  if (!config.ok()) return value;
  const Settings described = internal::DescribeTopicConfig(*config, 1);
  return described.contains(name) ? described.at(name) : value;
}

std::vector<std::string> Differences(const TopicSpec& spec, const TopicDescription& topic) {
  std::vector<std::string> found;
  const auto compare = [&](std::string_view what, const std::string& is,
                           const std::string& wanted) {
    if (is != wanted) found.push_back(internal::Formatted("%s is %s, not %s", what, is, wanted));
  };
  const std::vector<std::vector<BrokerId>>& assigned = spec.replica_assignment;
  compare("the number of partitions", std::to_string(topic.partitions.size()),
          std::to_string(assigned.empty() ? spec.partitions : std::ssize(assigned)));
  // -1 leaves the number to the cluster.
  if (!assigned.empty() || spec.replication_factor != -1)
    compare("the replication factor", std::to_string(topic.replication_factor),
            std::to_string(assigned.empty() ? spec.replication_factor : std::ssize(assigned[0])));
  for (const auto& [name, value] : internal::SettingsOf(spec).value_or(spec.settings)) {
    const auto actual = topic.effective_settings.find(name);
    if (actual != topic.effective_settings.end())
      compare(name, Normalized(name, actual->second), Normalized(name, value));
  }
  return found;
}

}  // namespace

absl::Status Admin::CreateTopicIfAbsent(const TopicSpec& spec, IfDifferent if_different) {
  INLOG_RETURN_IF_ERROR(CreateTopicIfAbsent(spec));
  if (if_different == IfDifferent::kIgnore) return absl::OkStatus();
  INLOG_ASSIGN_OR_RETURN(const TopicDescription topic, DescribeTopic(spec.name));
  const std::vector<std::string> differences = Differences(spec, topic);
  if (differences.empty()) return absl::OkStatus();
  return internal::Error(Reason::kTopicExists, "topic %s exists, but %s", spec.name,
                         absl::StrJoin(differences, "; "));
}

}  // namespace inlog
