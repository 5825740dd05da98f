// A topology, fitted to the topics of one cluster.
#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "inlog/streams/application.h"
#include "streams/stages.h"

namespace re2 {
class RE2;
}  // namespace re2

namespace inlog::streams::internal {

// The nodes that run together in one task, and the topics and stores that they use.
struct Subtopology {
  Subgraph nodes{};
  // These three are sorted.
  std::vector<std::string> reads{};
  std::vector<std::string> writes{};
  std::vector<std::string> stores{};
  int32_t tasks = 0;
};

// The limits that a topic puts on records, as they were when the application started.
struct TopicLimits {
  size_t record_bytes = SIZE_MAX;
  bool needs_keys = false;
  int32_t partitions = 1;
  // Each full batch wakes the engine's sender, which takes as long as processing 200 records.
  size_t batch_bytes = 1'000'000;
  bool on_kafka = false;
  // The remaining limits apply only to Kafka: the bytes that each header adds, the lowest
  // timestamp, and how far a timestamp may be from the wall clock.
  size_t header_bytes = 0;
  int64_t first_ms = 0;
  int64_t behind_ms = INT64_MAX;
  int64_t ahead_ms = INT64_MAX;
};

TopicLimits LimitsOf(const TopicDescription& topic);

struct TaskId {
  size_t subtopology = 0;
  int32_t partition = 0;

  friend auto operator<=>(const TaskId&, const TaskId&) = default;
};

struct Plan {
  struct Input {
    size_t subtopology = 0;
    size_t node = 0;
  };
  struct Pattern {
    std::shared_ptr<const re2::RE2> expression;
    Input input;
  };

  std::string ChangelogOf(const std::string& store) const {
    return options.id + "-" + store + "-changelog";
  }
  // Whether the name is one that the application could give to a topic of its own.
  bool IsOwnTopic(std::string_view topic) const;
  // Null unless the topology names the topic as an input, or a pattern matches it.
  const Input* FindInput(std::string_view topic) const;
  // `topic` must be an input.
  const Input& InputOf(std::string_view topic) const;
  TaskId TaskOf(const TopicPartition& input) const {
    return {InputOf(input.topic).subtopology, input.partition};
  }
  bool IsRepartitionTopic(const std::string& input) const {
    return graph.nodes[InputOf(input).node].internal;
  }
  const NodePlace& PlaceOf(const std::string& input) const {
    return stages.places[InputOf(input).node];
  }
  // The topics that the application reads now, sorted.
  absl::StatusOr<std::vector<std::string>> ListInputs(Admin& admin) const;
  // A topology that has only global tables needs none.
  size_t stream_threads() const {
    return graph.nodes.empty() ? 0 : static_cast<size_t>(options.threads);
  }
  // Whether the output of a stage can come back to it through topics.
  bool HasLoop() const;

  ApplicationOptions options;
  // The topics in this graph have their full names.
  Graph graph;
  StagePlan stages{};
  // Whether the cluster's offsets can expire, and the manifest's topic does not yet note a commit.
  bool owes_commit_note = false;
  std::vector<Subtopology> subtopologies{};
  std::map<std::string, Input, std::less<>> inputs{};
  std::vector<Pattern> patterns{};
  // Every topic that the application writes, except those that records choose.
  std::map<std::string, TopicLimits, std::less<>> outputs{};
  std::vector<TopicSpec> own_topics{};
};

// Changes nothing in the cluster. The plan can run after Install.
absl::StatusOr<Plan> MakePlan(const Graph& graph, ApplicationOptions options, Admin& admin);

// The last part of MakePlan. Sets the task counts and `plan.own_topics`, and adds the topics that
// exist to `plan.outputs`.
absl::Status PlanTopics(Plan& plan, Admin& admin);
// A part of Install. Creates the missing topics, and adds them to `plan.outputs`.
absl::Status CreateOwnTopics(Plan& plan, Admin& admin);

// Keeps the partitions of each task together, and balances the tasks.
Assignor TaskAssignor(const Plan& plan);

}  // namespace inlog::streams::internal
