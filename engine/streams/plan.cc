#include "streams/plan.h"

#include <re2/re2.h>

#include <algorithm>
#include <set>

#include "base/check.h"
#include "streams/manifest.h"

namespace inlog::streams::internal {
namespace {

absl::Status CheckOptions(const ApplicationOptions& options) {
  if (const absl::Status named = ValidateTopicSpec({.name = options.id}); !named.ok())
    return Invalid("the application's id must be fit for a topic's name: %s", named.message());
  if (options.threads < 1 || options.threads > 1024)
    return Invalid("threads is %d, and must be from 1 to 1024", options.threads);
  if (options.commit_interval < absl::ZeroDuration() ||
      options.commit_interval >= options.transaction_timeout)
    return Invalid("commit_interval must be from zero to less than transaction_timeout");
  if (options.purge_interval < absl::ZeroDuration()) return Invalid("purge_interval is negative");
  if (options.max_idle < absl::ZeroDuration()) return Invalid("max_idle is negative");
  if (options.max_time_ahead < absl::ZeroDuration()) return Invalid("max_time_ahead is negative");
  return absl::OkStatus();
}

template <typename T>
void SortUnique(std::vector<T>& names) {
  std::ranges::sort(names);
  names.erase(std::unique(names.begin(), names.end()), names.end());
}

const Plan::Input* FirstMatch(const std::vector<Plan::Pattern>& patterns, std::string_view topic) {
  for (const Plan::Pattern& pattern : patterns) {
    if (RE2::FullMatch({topic.data(), topic.size()}, *pattern.expression)) return &pattern.input;
  }
  return nullptr;
}

// Gives the partition to `member`. If that member has not found the topic of a pattern yet, gives
// it to the next one that has.
void Give(const TopicPartition& partition, size_t member, const AssignorInput& input,
          Assignment& assignment) {
  while (!std::ranges::binary_search(input.members[member].topics, partition.topic))
    member = (member + 1) % assignment.size();
  assignment[member].push_back(partition);
}

absl::Status AddPattern(Plan& plan, size_t node) {
  const std::string& text = plan.graph.nodes[node].source->topic;
  auto expression = std::make_shared<const RE2>(text, RE2::Quiet);
  if (!expression->ok())
    return Invalid("the pattern %s is not valid: %s", Quote(text), Escaped(expression->error()));
  plan.patterns.push_back({std::move(expression), {plan.subtopologies.size(), node}});
  return absl::OkStatus();
}

absl::Status AddSubtopology(Plan& plan, const Subgraph& nodes) {
  Subtopology part{nodes};
  for (const size_t index : nodes) {
    NodeSpec& node = plan.graph.nodes[index];
    for (const std::string& store : node.stores) {
      const auto spec = plan.graph.stores.find(store);
      if (spec == plan.graph.stores.end())
        return Invalid("%s names the unknown store %s", Quote(node.name), Quote(store));
      if (plan.graph.global_tables.contains(store))
        return Invalid("%s names the store %s, which is a global table's", Quote(node.name),
                       Quote(store));
      if (node.is_processor && spec->second.layout != Layout::kKeyValue)
        return Invalid("%s names the store %s, which has windows", Quote(node.name), Quote(store));
      part.stores.push_back(store);
    }
    if (node.source && node.source->pattern) {
      INLOG_RETURN_IF_ERROR(AddPattern(plan, index));
      continue;
    }
    if ((!node.source && !node.sink) || node.choose_topic) continue;
    std::string& topic = node.source ? node.source->topic : node.sink->topic;
    if (node.internal) topic = plan.options.id + "-" + topic;
    (node.source ? part.reads : part.writes).push_back(topic);
    if (node.source && !plan.inputs.insert({topic, {plan.subtopologies.size(), index}}).second)
      return Invalid("the topic %s is read twice; use one handle for both", Quote(topic));
  }
  for (std::vector<std::string>* names : {&part.reads, &part.writes, &part.stores})
    SortUnique(*names);
  if (!part.stores.empty() && !plan.patterns.empty() &&
      plan.patterns.back().input.subtopology == plan.subtopologies.size()) {
    return Invalid(
        "the topics that match %s can have any number of partitions, so they cannot feed the store "
        "%s directly; call Repartition first",
        Quote(plan.patterns.back().expression->pattern()), Quote(part.stores.front()));
  }
  plan.subtopologies.push_back(std::move(part));
  return absl::OkStatus();
}

}  // namespace

bool Plan::IsOwnTopic(std::string_view topic) const {
  return topic.starts_with(options.id + "-") &&
         (topic.ends_with("-changelog") || topic.ends_with("-repartition") ||
          topic.ends_with(kManifestSuffix));
}

const Plan::Input* Plan::FindInput(std::string_view topic) const {
  if (const auto named = inputs.find(topic); named != inputs.end()) return &named->second;
  if (IsOwnTopic(topic) || outputs.contains(topic) ||
      std::ranges::any_of(graph.global_tables,
                          [&](const auto& table) { return table.second == topic; }))
    return nullptr;
  return FirstMatch(patterns, topic);
}

const Plan::Input& Plan::InputOf(std::string_view topic) const {
  const Input* const input = FindInput(topic);
  INLOG_CHECK(input != nullptr);
  return *input;
}

absl::StatusOr<std::vector<std::string>> Plan::ListInputs(Admin& admin) const {
  std::vector<std::string> topics;
  if (!patterns.empty()) {
    INLOG_ASSIGN_OR_RETURN(topics, admin.ListTopics());
    std::erase_if(topics, [&](const std::string& topic) { return FindInput(topic) == nullptr; });
  }
  for (const auto& [topic, input] : inputs) topics.push_back(topic);
  SortUnique(topics);
  return topics;
}

bool Plan::HasLoop() const {
  // Without a loop, no path has as many hops as there are inputs.
  std::set<size_t> reached;
  for (const NodePlace& place : stages.places) reached.insert(place.stage);
  for (size_t hop = 0; hop < inputs.size(); ++hop) {
    const std::set<size_t> writers = std::exchange(reached, {});
    for (size_t node = 0; node < graph.nodes.size(); ++node) {
      const std::optional<Source>& sink = graph.nodes[node].sink;
      if (sink && inputs.contains(sink->topic) && writers.contains(stages.places[node].stage))
        reached.insert(PlaceOf(sink->topic).stage);
    }
  }
  return !reached.empty();
}

absl::StatusOr<Plan> MakePlan(const Graph& graph, ApplicationOptions options, Admin& admin) {
  INLOG_RETURN_IF_ERROR(CheckOptions(options));
  INLOG_RETURN_IF_ERROR(graph.mistake);
  if (graph.nodes.empty() && graph.global_tables.empty())
    return Invalid("the topology reads no topic");
  Plan plan{std::move(options), graph, PlanStages(graph)};
  for (const Subgraph& nodes : Divide(graph)) INLOG_RETURN_IF_ERROR(AddSubtopology(plan, nodes));
  INLOG_RETURN_IF_ERROR(PlanTopics(plan, admin));
  return plan;
}

Assignor TaskAssignor(const Plan& plan) {
  // The assignor of a static member can outlive the plan.
  const auto assign = [inputs = plan.inputs, patterns = plan.patterns](const AssignorInput& input) {
    // The sticky assignor sees each sub-topology as one topic, whose name is its number.
    const auto group_of = [&](const std::string& topic) {
      const auto named = inputs.find(topic);
      const Plan::Input* const known =
          named != inputs.end() ? &named->second : FirstMatch(patterns, topic);
      return known != nullptr ? std::to_string(known->subtopology) : "other " + topic;
    };
    AssignorInput tasks;
    std::map<std::string, std::vector<std::pair<std::string, int32_t>>> topics_by_group;
    for (const auto& [topic, count] : input.topics) {
      const std::string group = group_of(topic);
      tasks.topics[group] = std::max(tasks.topics[group], count);
      topics_by_group[group].emplace_back(topic, count);
    }
    for (AssignorInput::Member member : input.members) {
      for (std::string& topic : member.topics) topic = group_of(topic);
      for (TopicPartition& held : member.previous) held.topic = group_of(held.topic);
      SortUnique(member.topics);
      SortUnique(member.previous);
      tasks.members.push_back(std::move(member));
    }
    const Assignment by_task = StickyAssignor().assign(tasks);
    Assignment assignment(by_task.size());
    for (size_t member = 0; member < by_task.size(); ++member) {
      for (const TopicPartition& task : by_task[member]) {
        for (const auto& [topic, count] : topics_by_group[task.topic]) {
          if (task.partition < count) Give({topic, task.partition}, member, input, assignment);
        }
      }
    }
    return assignment;
  };
  return {"streams", assign};
}

}  // namespace inlog::streams::internal
