#include "streams/pipeline.h"

#include <algorithm>

#include "streams/sinks.h"

namespace inlog::streams::internal {
namespace {

// Whether a record that reaches the first node can go on to change the table.
bool MayCause(const Plan& plan, size_t reader, size_t table) {
  const std::set<size_t> origins = OriginsOf(plan.graph, table);
  return plan.HasLoop() || std::ranges::any_of(OriginsOf(plan.graph, reader), [&](size_t source) {
           return origins.contains(source);
         });
}

}  // namespace

Pipeline::Pipeline(ApplicationContext& shared, const Subtopology& part, TaskContext& task,
                   std::map<size_t, Stage>& stages, StepOutput& output)
    : task_(task), sources_(shared.plan.graph.nodes.size()) {
  const Plan& plan = shared.plan;
  const std::vector<NodePlace>& places = plan.stages.places;
  const auto time_of = [&](size_t node) -> const int64_t& {
    return stages.at(places[node].stage).StreamTimeOf(places[node]);
  };
  for (const size_t index : part.nodes) {
    const NodeSpec& reader = plan.graph.nodes[index];
    for (const size_t table : reader.looks_up) {
      const NodeSpec& writer = plan.graph.nodes[table];
      const std::string& store = writer.stores.front();
      if (places[index].reads_history) {
        task.histories.try_emplace(store, task.stores.at(store), time_of(table))
            .first->second.AddReader(
                time_of(index),
                reader.looks_back ? reader.timing.delay_ms + reader.lookup_grace_ms : 0);
      }
      if (!reader.looks_back) continue;
      task.lookup_orders
          .try_emplace(store, task.lookup_marks, time_of(table), writer.timing.delay_ms)
          .first->second.AddReader(
              {time_of(index), places[index].reads_history, MayCause(plan, index, table)});
    }
  }
  for (const size_t index : part.nodes) {
    const NodeSpec& spec = plan.graph.nodes[index];
    if (spec.source) continue;
    std::unique_ptr<Node>& node = nodes_[index];
    node = spec.sink ? NewSink(shared, index, task, output) : spec.make(task);
    node->outlets.resize(spec.outlets, {.wants_before = spec.wants_before});
    node->stream_time_ms = &time_of(index);
    node->timing = spec.timing;
    node->reads_history = places[index].reads_history;
    if (spec.has_timers) stages.at(places[index].stage).AddTimers(places[index], *node);
    if (node->holds_back()) holding_back_.push_back(node.get());
  }
  for (const size_t index : part.nodes) {
    const NodeSpec& spec = plan.graph.nodes[index];
    for (const Edge& edge : spec.edges) {
      Outlet& outlet = spec.source ? sources_[index] : nodes_.at(index)->outlets[edge.outlet];
      outlet.receivers.push_back(&nodes_.at(edge.to)->inlet(edge.inlet));
    }
  }
}

}  // namespace inlog::streams::internal
