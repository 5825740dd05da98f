// Which parts of a topology wait for each other in event time.
//
// A *stage* is a set of nodes that take their records in one sequence. Repartition topics lead from
// stage to stage, and never in a circle. A task usually has one stage. It has several if its own
// output comes back to it, as when a stream is rekeyed and joined with a table of the same topic.
//
// A *timeline* is a stream time that several nodes share. Each stage has a general timeline, which
// all of its inputs move, and which only orders records. Nodes with timers follow a timeline that
// only their own sources move. So the timestamps of a table that is merely looked up cannot close a
// window.
#pragma once

#include <optional>
#include <vector>

#include "streams/graph.h"

namespace inlog::streams::internal {

// Divides a graph into stages. A stage is identified by its first node.
class StageFinder {
 public:
  explicit StageFinder(const Graph& graph);

  size_t StageOf(size_t node) const { return sets_.LeaderOf(node); }
  // Whether repartition topics lead from the stage of node `a` to that of node `b`.
  bool Precedes(size_t a, size_t b) const;

 private:
  NodeSets sets_;
  // The sources of the repartition topics.
  std::vector<size_t> hops_;
};

// One node's place in event time. Timelines are numbered below twice the number of nodes.
struct NodePlace {
  size_t stage = 0;
  // The stage's general timeline, which it shares with all stages that topics link it to.
  size_t general_timeline = 0;
  // The one that the node follows.
  size_t timeline = 0;
  // The node looks up tables as they were at an earlier time.
  bool reads_history = false;

  // The remaining members are for sources, and `has_watermarks` also for sinks.
  //
  // It is a repartition topic from an earlier stage, which says how far it has come.
  bool has_watermarks = false;
  // The stage writes to such a topic.
  bool feeds_later_stages = false;
  // Of two records with the same time, the one whose source has the lower rank goes first.
  int rank = 0;
  // Committed times of the node's own timeline count only if they have this number. See clocks.h.
  int64_t clock_epoch = 0;

  bool is_timed() const { return timeline != general_timeline; }
};

struct StagePlan {
  // By node.
  std::vector<NodePlace> places;
  // By timeline: whether all tasks follow the same stream time. That is so if it has timers or
  // passes through a repartition topic, and for the general timeline around such a one.
  std::vector<bool> is_shared;
};

StagePlan PlanStages(const Graph& graph);

}  // namespace inlog::streams::internal
