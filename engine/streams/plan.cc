#include "streams/plan.h"

#include <algorithm>
#include <set>

#include "absl/strings/numbers.h"
#include "base/check.h"

namespace inlog::streams::internal {
namespace {

template <typename... Args>
absl::Status Invalid(const absl::FormatSpec<Args...>& format, const Args&... args) {
  return Error(Reason::kInvalidArgument, format, args...);
}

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

TopicLimits LimitsOf(const TopicDescription& topic) {
  const auto setting = [&](const char* name) {
    const auto found = topic.effective_settings.find(name);
    return found != topic.effective_settings.end() ? found->second : std::string();
  };
  const auto number = [&](const char* name) {
    int64_t value = 0;
    return absl::SimpleAtoi(setting(name), &value) ? value : INT64_MAX;
  };
  TopicLimits limits{static_cast<size_t>(number("max.message.bytes")),
                     setting("cleanup.policy").find("compact") != std::string::npos};
  if (setting("message.timestamp.type") != "LogAppendTime") {
    limits.behind_ms = number("message.timestamp.before.max.ms");
    limits.ahead_ms = number("message.timestamp.after.max.ms");
  }
  // Only Kafka has this setting, so its absence means that the cluster is an inlog engine.
  if (setting("file.delete.delay.ms").empty()) return limits;
  // Kafka's limit is on a whole batch, and librdkafka replaces a timestamp of 0 with the time now.
  constexpr size_t kFramingBytes = 100;
  limits.record_bytes = std::min(std::max(limits.record_bytes, kFramingBytes) - kFramingBytes,
                                 ProducerOptions().buffer_bytes);
  limits.header_bytes = 10;
  limits.first_ms = 1;
  return limits;
}

// Decides how many partitions the application's own topics have, and creates those topics.
class TopicPlanner {
 public:
  TopicPlanner(Plan& plan, Admin& admin) : plan_(plan), admin_(admin) {}

  absl::Status Run() {
    INLOG_RETURN_IF_ERROR(DescribeGiven());
    for (Subtopology& part : plan_.subtopologies) INLOG_RETURN_IF_ERROR(CountTasks(part));
    // Each remaining sub-topology inherits the task count of those that write to it. They may be
    // inheriting too, so repeat until nothing changes.
    while (std::ranges::count_if(plan_.subtopologies,
                                 [&](Subtopology& part) { return InheritTasks(part); }) > 0) {
    }
    const std::vector<TopicSpec> specs = OwnTopics();
    for (const TopicSpec& spec : specs) {
      INLOG_RETURN_IF_ERROR(ValidateTopicSpec(spec));
      if (given_.contains(spec.name))
        return Invalid("the topic %s is the application's own", Quote(spec.name));
      const absl::StatusOr<TopicDescription> found = admin_.DescribeTopic(spec.name);
      if (ReasonOf(found.status()) != Reason::kUnknownTopic)
        INLOG_RETURN_IF_ERROR(Fit(spec, found));
    }
    for (const TopicSpec& spec : specs) {
      if (plan_.outputs.contains(spec.name)) continue;
      INLOG_RETURN_IF_ERROR(admin_.CreateTopicIfAbsent(spec));
      INLOG_RETURN_IF_ERROR(Fit(spec, admin_.DescribeTopic(spec.name)));
    }
    return absl::OkStatus();
  }

 private:
  void NoteOutput(const TopicDescription& topic) { plan_.outputs[topic.name] = LimitsOf(topic); }

  absl::Status DescribeGiven(const std::string& name, bool read) {
    INLOG_ASSIGN_OR_RETURN(const TopicDescription topic, admin_.DescribeTopic(name));
    given_.insert(name);
    partitions_[name] = static_cast<int32_t>(topic.partitions.size());
    read ? void(replicas_ = std::max(replicas_, topic.replication_factor)) : NoteOutput(topic);
    return absl::OkStatus();
  }

  absl::Status DescribeGiven() {
    for (const NodeSpec& node : plan_.graph.nodes) {
      if (node.partitions) {
        if (*node.partitions < 1) return Invalid("Repartition needs at least 1 partition");
        partitions_[node.source->topic] = *node.partitions;
      } else if (!node.internal && (node.source || node.sink)) {
        INLOG_RETURN_IF_ERROR(
            DescribeGiven((node.source ? node.source : node.sink)->topic, node.source.has_value()));
      }
    }
    const std::string& letters = plan_.options.dead_letter_topic;
    if (plan_.inputs.contains(letters))
      return Invalid("the topology reads its dead-letter topic %s", Quote(letters));
    return letters.empty() ? absl::OkStatus() : DescribeGiven(letters, /*read=*/false);
  }

  absl::Status CountTasks(Subtopology& part) {
    const std::string* first = nullptr;
    for (const std::string& topic : part.reads) {
      if (!partitions_.contains(topic)) continue;
      const int32_t count = partitions_.at(topic);
      if (first != nullptr && count != part.tasks && !part.stores.empty()) {
        return Invalid(
            "the topics %s and %s have %d and %d partitions, but they are joined, or share the "
            "store %s, and so need equal numbers; Repartition one of them",
            Quote(*first), Quote(topic), part.tasks, count, Quote(part.stores.front()));
      }
      first = &topic;
      part.tasks = std::max(part.tasks, count);
    }
    if (first == nullptr) inheriting_.insert(part.nodes.front());
    return absl::OkStatus();
  }

  // Returns whether the count has grown.
  bool InheritTasks(Subtopology& part) const {
    if (!inheriting_.contains(part.nodes.front())) return false;
    const int32_t before = part.tasks;
    for (const Subtopology& other : plan_.subtopologies) {
      if (std::ranges::find_first_of(other.writes, part.reads) != other.writes.end())
        part.tasks = std::max(part.tasks, other.tasks);
    }
    return part.tasks > before;
  }

  std::vector<TopicSpec> OwnTopics() const {
    std::vector<TopicSpec> specs;
    const auto add = [&](const std::string& name, int32_t partitions, const char* policy) {
      // These topics need no sync of their own, because they are written only in transactions,
      // whose commit syncs them. Segments are small because cleaning works on whole segments. The
      // topics must accept any event time that the inputs have.
      specs.push_back({name,
                       partitions,
                       plan_.options.replication_factor.value_or(replicas_),
                       Durability::kProcessCrash,
                       {{"cleanup.policy", policy},
                        {"message.timestamp.after.max.ms", std::to_string(INT64_MAX)},
                        {"segment.bytes", "52428800"}}});
    };
    for (const Subtopology& part : plan_.subtopologies) {
      for (const std::string& store : part.stores)
        add(plan_.ChangelogOf(store), part.tasks, "compact");
      for (const std::string& topic : part.reads) {
        if (plan_.IsRepartitionTopic(topic))
          add(topic, partitions_.contains(topic) ? partitions_.at(topic) : part.tasks, "delete");
      }
    }
    return specs;
  }

  absl::Status Fit(const TopicSpec& spec, const absl::StatusOr<TopicDescription>& found) {
    INLOG_RETURN_IF_ERROR(found.status());
    if (std::ssize(found->partitions) != spec.partitions) {
      return Invalid(
          "the topic %s has %d partitions and the topology now needs %d, so keys would not find "
          "their state; use a new application id",
          Quote(spec.name), found->partitions.size(), spec.partitions);
    }
    NoteOutput(*found);
    return absl::OkStatus();
  }

  Plan& plan_;
  Admin& admin_;
  // The topics that the topology names.
  std::set<std::string> given_;
  // The partition counts that the planner may not choose, by topic.
  std::map<std::string, int32_t> partitions_;
  // The sub-topologies that inherit their task count, each identified by its first node.
  std::set<size_t> inheriting_;
  int32_t replicas_ = 1;
};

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
  INLOG_RETURN_IF_ERROR(TopicPlanner(plan, admin).Run());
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
