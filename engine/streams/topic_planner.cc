// Fits a topology to the topics that a cluster has, and creates the application's own.
#include <algorithm>
#include <set>

#include "absl/strings/numbers.h"
#include "streams/manifest.h"
#include "streams/plan.h"

namespace inlog::streams::internal {
namespace {

absl::Status FitOwnTopic(Plan& plan, const TopicSpec& spec, const TopicDescription& found) {
  if (std::ssize(found.partitions) != spec.partitions) {
    return Invalid(
        "the topic %s has %d partitions and the topology now needs %d, so keys would not find "
        "their state; reset the application with `inlog streams --reset`, or use a new id",
        Quote(spec.name), found.partitions.size(), spec.partitions);
  }
  plan.outputs[spec.name] = LimitsOf(found);
  return absl::OkStatus();
}

// Decides how many partitions the application's own topics have.
class TopicPlanner {
 public:
  TopicPlanner(Plan& plan, Admin& admin) : plan_(plan), admin_(admin) {}

  absl::Status Run() {
    INLOG_RETURN_IF_ERROR(DescribeGiven());
    INLOG_RETURN_IF_ERROR(DescribeMatching());
    for (Subtopology& part : plan_.subtopologies) INLOG_RETURN_IF_ERROR(CountTasks(part));
    // Each remaining sub-topology inherits the task count of those that write to it. They may be
    // inheriting too, so repeat until nothing changes.
    while (std::ranges::count_if(plan_.subtopologies,
                                 [&](Subtopology& part) { return InheritTasks(part); }) > 0) {
    }
    plan_.own_topics = OwnTopics();
    for (const TopicSpec& spec : plan_.own_topics) {
      INLOG_RETURN_IF_ERROR(ValidateTopicSpec(spec));
      if (given_.contains(spec.name))
        return Invalid("the topic %s is the application's own", Quote(spec.name));
      INLOG_ASSIGN_OR_RETURN(const auto found, FindTopic(admin_, spec.name));
      if (found) INLOG_RETURN_IF_ERROR(FitOwnTopic(plan_, spec, *found));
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
      } else if (!node.internal &&
                 (node.source ? !node.source->pattern : node.sink && !node.choose_topic)) {
        INLOG_RETURN_IF_ERROR(
            DescribeGiven((node.source ? node.source : node.sink)->topic, node.source.has_value()));
      }
    }
    for (const auto& [store, topic] : plan_.graph.global_tables) {
      INLOG_RETURN_IF_ERROR(ValidateTopicSpec({.name = plan_.ChangelogOf(store)}));
      INLOG_RETURN_IF_ERROR(DescribeGiven(topic, /*read=*/true));
    }
    for (const auto& [kind, topic] : {std::pair("dead-letter", plan_.options.dead_letter_topic),
                                      {"late", plan_.options.late_topic}}) {
      if (plan_.inputs.contains(topic))
        return Invalid("the topology reads its %s topic %s", kind, Quote(topic));
      if (!topic.empty()) INLOG_RETURN_IF_ERROR(DescribeGiven(topic, /*read=*/false));
    }
    return absl::OkStatus();
  }

  // The topics that match a pattern now decide how many tasks the later sub-topologies have.
  absl::Status DescribeMatching() {
    INLOG_ASSIGN_OR_RETURN(const std::vector<std::string> topics, plan_.ListInputs(admin_));
    for (const Plan::Pattern& pattern : plan_.patterns)
      plan_.subtopologies[pattern.input.subtopology].tasks = 1;
    for (const std::string& topic : topics) {
      if (plan_.inputs.contains(topic)) continue;
      INLOG_RETURN_IF_ERROR(DescribeGiven(topic, /*read=*/true));
      int32_t& tasks = plan_.subtopologies[plan_.InputOf(topic).subtopology].tasks;
      tasks = std::max(tasks, partitions_.at(topic));
    }
    return absl::OkStatus();
  }

  // Zero if the topic does not exist. An invalid name is reported later.
  absl::StatusOr<int32_t> PartitionsOf(const std::string& topic) const {
    if (!ValidateTopicSpec({.name = topic}).ok()) return 0;
    INLOG_ASSIGN_OR_RETURN(const auto found, FindTopic(admin_, topic));
    return found ? static_cast<int32_t>(found->partitions.size()) : 0;
  }

  // Where the planner may choose a count, it keeps the one that the application's topics already
  // have. So an input that is rekeyed can grow, and the keys still find their state.
  absl::Status KeepCounts(Subtopology& part) {
    const auto is_fixed = [&](const std::string& topic) { return partitions_.contains(topic); };
    if (!part.stores.empty() && std::ranges::any_of(part.reads, is_fixed)) return absl::OkStatus();
    for (const std::string& store : part.stores) {
      INLOG_ASSIGN_OR_RETURN(part.tasks, PartitionsOf(plan_.ChangelogOf(store)));
      if (part.tasks > 0) return absl::OkStatus();
    }
    for (const std::string& topic : part.reads) {
      if (is_fixed(topic)) continue;
      INLOG_ASSIGN_OR_RETURN(const int32_t count, PartitionsOf(topic));
      if (count > 0) partitions_[topic] = count;
    }
    return absl::OkStatus();
  }

  absl::Status CountTasks(Subtopology& part) {
    INLOG_RETURN_IF_ERROR(KeepCounts(part));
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
    if (part.tasks == 0) inheriting_.insert(part.nodes.front());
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
      // topics must accept any event time that the inputs have, and keep records of any age.
      specs.push_back({name,
                       partitions,
                       plan_.options.replication_factor.value_or(replicas_),
                       Durability::kProcessCrash,
                       {{"cleanup.policy", policy},
                        {"message.timestamp.after.max.ms", std::to_string(INT64_MAX)},
                        {"retention.ms", "-1"},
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
    specs.push_back({ManifestTopicOf(plan_.options.id),
                     1,
                     plan_.options.replication_factor.value_or(replicas_),
                     Durability::kPowerLoss,
                     {{"cleanup.policy", "compact"}}});
    return specs;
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
                     setting("cleanup.policy").find("compact") != std::string::npos,
                     static_cast<int32_t>(topic.partitions.size())};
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
  limits.batch_bytes = ProducerOptions().batch_bytes;
  limits.header_bytes = 10;
  limits.first_ms = 1;
  limits.on_kafka = true;
  return limits;
}

absl::Status PlanTopics(Plan& plan, Admin& admin) { return TopicPlanner(plan, admin).Run(); }

absl::Status CreateOwnTopics(Plan& plan, Admin& admin) {
  for (const TopicSpec& spec : plan.own_topics) {
    if (plan.outputs.contains(spec.name)) continue;
    INLOG_RETURN_IF_ERROR(admin.CreateTopicIfAbsent(spec));
    INLOG_ASSIGN_OR_RETURN(const TopicDescription created, admin.DescribeTopic(spec.name));
    INLOG_RETURN_IF_ERROR(FitOwnTopic(plan, spec, created));
  }
  return absl::OkStatus();
}

}  // namespace inlog::streams::internal
