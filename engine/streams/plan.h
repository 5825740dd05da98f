// A topology, fitted to the topics of one cluster.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "inlog/streams/application.h"
#include "streams/graph.h"

namespace inlog::streams::internal {

struct Subtopology {
  Subgraph nodes{};
  // These three are sorted.
  std::vector<std::string> reads{};
  std::vector<std::string> writes{};
  std::vector<std::string> stores{};
  int32_t tasks = 0;
  // What it writes comes to windows, sessions or a join of streams, which drop what is late.
  bool feeds_windows = false;
};

// What a topic takes, as of the application's start.
struct TopicLimits {
  size_t record_bytes = SIZE_MAX;
  bool needs_keys = false;
  // Only Kafka has the rest: what each header adds, the least timestamp, and how far one may be
  // from the wall clock.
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
  // Whether what it writes can come back to where it was written, round after round.
  bool HasLoop() const;

  ApplicationOptions options;
  // Its topics have their full names.
  Graph graph;
  std::vector<Subtopology> subtopologies{};
  std::map<std::string, Input, std::less<>> inputs{};
  // Every topic that it writes.
  std::map<std::string, TopicLimits> outputs{};
};

// Makes every check before it creates a topic.
absl::StatusOr<Plan> MakePlan(const Graph& graph, ApplicationOptions options, Admin& admin);

// Keeps the partitions of each task together, and balances the tasks.
Assignor TaskAssignor(const Plan& plan);

}  // namespace inlog::streams::internal
