#include "streams/pipeline.h"

#include "streams/sinks.h"

namespace inlog::streams::internal {

Pipeline::Pipeline(ApplicationContext& shared, const Subtopology& part, TaskContext& task,
                   std::map<size_t, Stage>& stages, StepOutput& output)
    : task_(task), sources_(shared.plan.graph.nodes.size()) {
  const Plan& plan = shared.plan;
  const std::vector<NodePlace>& places = plan.stages.places;
  const auto time_of = [&](size_t node) -> const int64_t& {
    return stages.at(places[node].stage).StreamTimeOf(places[node]);
  };
  for (const size_t index : part.nodes) {
    if (!places[index].reads_history) continue;
    const NodeSpec& reader = plan.graph.nodes[index];
    for (const size_t table : reader.looks_up) {
      const std::string& store = plan.graph.nodes[table].stores.front();
      task.histories.try_emplace(store, task.stores.at(store), time_of(table))
          .first->second.AddReader(time_of(index), reader.looks_back ? reader.timing.delay_ms : 0);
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
