#include "streams/plan.h"

#include <algorithm>
#include <set>

#include "base/check.h"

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
  return absl::OkStatus();
}

void SortUnique(std::vector<std::string>& names) {
  std::ranges::sort(names);
  names.erase(std::unique(names.begin(), names.end()), names.end());
}

absl::Status AddSubtopology(Plan& plan, const Subgraph& nodes) {
  Subtopology part{nodes};
  for (const size_t index : nodes) {
    NodeSpec& node = plan.graph.nodes[index];
    for (const std::string& store : node.stores) {
      const auto spec = plan.graph.stores.find(store);
      if (spec == plan.graph.stores.end())
        return Invalid("%s names the unknown store %s", Quote(node.name), Quote(store));
      if (node.is_processor && spec->second.layout != Layout::kKeyValue)
        return Invalid("%s names the store %s, which has windows", Quote(node.name), Quote(store));
      part.stores.push_back(store);
    }
    if (!node.source && !node.sink) continue;
    std::string& topic = node.source ? node.source->topic : node.sink->topic;
    if (node.internal) topic = plan.options.id + "-" + topic;
    (node.source ? part.reads : part.writes).push_back(topic);
    if (node.source && !plan.inputs.insert({topic, {plan.subtopologies.size(), index}}).second)
      return Invalid("the topic %s is read twice; use one handle for both", Quote(topic));
  }
  for (std::vector<std::string>* names : {&part.reads, &part.writes, &part.stores})
    SortUnique(*names);
  // Every node descends from a source.
  INLOG_CHECK(!part.reads.empty());
  plan.subtopologies.push_back(std::move(part));
  return absl::OkStatus();
}

void MarkFeedersOfWindows(Plan& plan) {
  const auto has_windows = [&](const std::string& store) {
    return plan.graph.stores.at(store).layout != Layout::kKeyValue;
  };
  const auto leads_to_windows = [&](const std::string& topic) {
    if (!plan.inputs.contains(topic)) return false;
    const Subtopology& reader = plan.subtopologies[plan.inputs.at(topic).subtopology];
    return reader.feeds_windows || std::ranges::any_of(reader.stores, has_windows);
  };
  for (size_t hop = 0; hop < plan.subtopologies.size(); ++hop) {
    for (Subtopology& part : plan.subtopologies)
      part.feeds_windows = std::ranges::any_of(part.writes, leads_to_windows);
  }
}

}  // namespace

bool Plan::HasLoop() const {
  // Without a loop, no path has as many hops as there are sub-topologies.
  std::set<size_t> reached;
  for (size_t part = 0; part < subtopologies.size(); ++part) reached.insert(part);
  for (size_t hop = 0; hop < subtopologies.size(); ++hop) {
    for (const size_t part : std::exchange(reached, {})) {
      for (const std::string& topic : subtopologies[part].writes) {
        if (inputs.contains(topic)) reached.insert(inputs.at(topic).subtopology);
      }
    }
  }
  return !reached.empty();
}

absl::StatusOr<Plan> MakePlan(const Graph& graph, ApplicationOptions options, Admin& admin) {
  INLOG_RETURN_IF_ERROR(CheckOptions(options));
  INLOG_RETURN_IF_ERROR(graph.mistake);
  if (graph.nodes.empty()) return Invalid("the topology reads no topic");
  Plan plan{std::move(options), graph};
  for (const Subgraph& nodes : Divide(graph)) INLOG_RETURN_IF_ERROR(AddSubtopology(plan, nodes));
  MarkFeedersOfWindows(plan);
  INLOG_RETURN_IF_ERROR(PlanTopics(plan, admin));
  return plan;
}

Assignor TaskAssignor(const Plan& plan) {
  // The sticky assignor sees each sub-topology as one topic: the first that the sub-topology reads.
  std::map<std::string, std::string> leaders;
  for (const auto& [topic, input] : plan.inputs)
    leaders[topic] = plan.subtopologies[input.subtopology].reads.front();
  const auto assign = [leaders](const AssignorInput& input) {
    const auto leader_of = [&](const std::string& topic) -> const std::string& {
      const auto found = leaders.find(topic);
      return found != leaders.end() ? found->second : topic;
    };
    AssignorInput tasks;
    for (const auto& [topic, count] : input.topics)
      tasks.topics[leader_of(topic)] = std::max(tasks.topics[leader_of(topic)], count);
    for (AssignorInput::Member member : input.members) {
      for (std::string& topic : member.topics) topic = leader_of(topic);
      SortUnique(member.topics);
      std::erase_if(member.previous,
                    [&](const TopicPartition& held) { return !tasks.topics.contains(held.topic); });
      tasks.members.push_back(std::move(member));
    }
    Assignment assignment = StickyAssignor().assign(tasks);
    for (std::vector<TopicPartition>& held : assignment) {
      for (const TopicPartition& task : std::exchange(held, {})) {
        for (const auto& [topic, count] : input.topics) {
          if (leader_of(topic) == task.topic && task.partition < count)
            held.push_back({topic, task.partition});
        }
      }
    }
    return assignment;
  };
  return {"streams", assign};
}

}  // namespace inlog::streams::internal
