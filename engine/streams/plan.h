// A topology, fitted to the topics of one cluster.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "inlog/streams/application.h"
#include "streams/graph.h"

namespace inlog::streams::internal {

// The nodes that run together in one task, and the topics and stores that they use.
struct Subtopology {
  Subgraph nodes{};
  // These three are sorted.
  std::vector<std::string> reads{};
  std::vector<std::string> writes{};
  std::vector<std::string> stores{};
  int32_t tasks = 0;
  // Its output reaches windows, sessions or a join of streams, all of which drop late records.
  bool feeds_windows = false;
};

// The limits that a topic puts on records, as they were when the application started.
struct TopicLimits {
  size_t record_bytes = SIZE_MAX;
  bool needs_keys = false;
  // The remaining limits apply only to Kafka: the bytes that each header adds, the lowest
  // timestamp, and how far a timestamp may be from the wall clock.
  size_t header_bytes = 0;
  int64_t first_ms = 0;
  int64_t behind_ms = INT64_MAX;
  int64_t ahead_ms = INT64_MAX;
};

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

  std::string ChangelogOf(const std::string& store) const {
    return options.id + "-" + store + "-changelog";
  }
  TaskId TaskOf(const TopicPartition& input) const {
    return {inputs.at(input.topic).subtopology, input.partition};
  }
  bool IsRepartitionTopic(const std::string& input) const {
    return graph.nodes[inputs.at(input).node].internal;
  }
  // Whether the output of a sub-topology can come back to it through topics.
  bool HasLoop() const;

  ApplicationOptions options;
  // The topics in this graph have their full names.
  Graph graph;
  std::vector<Subtopology> subtopologies{};
  std::map<std::string, Input, std::less<>> inputs{};
  // Every topic that the application writes.
  std::map<std::string, TopicLimits> outputs{};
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
