#include "streams/graph.h"

#include <algorithm>
#include <numeric>
#include <span>

#include "base/check.h"
#include "base/formatted.h"
#include "streams/node.h"
#include "streams/stages.h"

namespace inlog::streams::internal {
namespace {

// An operator without a store. It calls one function for each message.
class StepNode final : public Node {
 public:
  explicit StepNode(Step step) : step_(std::move(step)) {}

  void Receive(const Message& message) override { step_(message, outlets.data()); }

 private:
  const Step step_;
};

Flow Add(const std::shared_ptr<Graph>& graph, NodeSpec spec) {
  graph->nodes.push_back(std::move(spec));
  return {.graph = graph, .node = graph->nodes.size() - 1};
}

}  // namespace

void RequireCodecs(Graph& graph, const std::string& what, const SharedCodec& keys,
                   const SharedCodec& values) {
  if (keys != nullptr && values != nullptr) return;
  graph.Refuse(Error(Reason::kInvalidArgument,
                     "%s has no serde for its %s: give one, or specialize DefaultSerde", what,
                     keys == nullptr ? "keys" : "values"));
}

std::string Graph::NextName(const std::string& kind) {
  return Formatted("%s-%d", kind, ++kinds[kind]);
}

std::string Graph::AddStore(StoreSpec spec, const std::string& kind) {
  spec.numbered = spec.name.empty();
  if (spec.numbered) spec.name = Formatted("%s-%d", kind, ++unnamed_stores[kind]);
  spec.holds = spec.holds.empty() ? kind : Formatted("%s (%s)", kind, spec.holds);
  RequireCodecs(*this, Formatted("the store %s", Quote(spec.name)), spec.keys, spec.values);
  if (!stores.emplace(spec.name, spec).second)
    Refuse(Error(Reason::kInvalidArgument, "two stores are named %s", Quote(spec.name)));
  return spec.name;
}

std::set<size_t> OriginsOf(const Graph& graph, size_t node) {
  std::set<size_t> origins;
  std::vector<bool> reaches(node + 1);
  reaches[node] = true;
  for (size_t index = node + 1; index-- > 0;) {
    if (!reaches[index]) continue;
    const NodeSpec& spec = graph.nodes[index];
    for (const size_t parent : spec.parents) reaches[parent] = true;
    if (spec.source && spec.internal) reaches[SinkOf(index)] = true;
    if (spec.source && !spec.internal) origins.insert(index);
  }
  return origins;
}

Flow Attach(const Flow& from, NodeSpec spec) {
  Flow flow = from;
  flow.node = Add(from.graph, std::move(spec)).node;
  flow.outlet = 0;
  Connect(from, flow, 0);
  return flow;
}

void Connect(const Flow& from, const Flow& to, size_t inlet) {
  // Pipeline::Release and AreRelated rely on edges that lead only to later nodes.
  INLOG_CHECK(from.graph == to.graph && from.node < to.node);
  NodeSpec& parent = from.graph->nodes[from.node];
  NodeSpec& child = from.graph->nodes[to.node];
  parent.edges.push_back({from.outlet, to.node, inlet, from.values});
  child.parents.push_back(from.node);
  const int64_t held_ms = from.outlet < parent.holds_ms.size() ? parent.holds_ms[from.outlet] : 0;
  child.timing.delay_ms =
      std::clamp(parent.timing.delay_ms + held_ms, child.timing.delay_ms, kMillisMax);
  child.timing.after_processor |= parent.timing.after_processor || parent.is_processor;
}

Flow ReadyToMeet(const Flow& flow, const Flow& other) {
  // Without serdes the records cannot wait. PlanStages then treats the cycle as a loop.
  if (flow.keys == nullptr || flow.values == nullptr ||
      !StageFinder(*flow.graph).Precedes(flow.node, other.node))
    return flow;
  Flow waiting = AddTopicHop(flow, flow.graph->NextName("waiting"), {.routing = Routing::kOwnTask});
  waiting.rekeyed = flow.rekeyed;
  return waiting;
}

bool CheckSameGraph(const Flow& a, const Flow& b) {
  if (a.graph == b.graph) return true;
  for (const Flow* flow : {&a, &b})
    flow->graph->Refuse(Error(Reason::kInvalidArgument, "a join or merge spans two topologies"));
  return false;
}

Flow Partitioned(Flow flow, const SharedCodec& keys) {
  if (!flow.rekeyed) return flow;
  if (keys != nullptr) flow.keys = keys;
  return AddRepartition(flow, "", std::nullopt);
}

int64_t Millis(Graph& graph, const char* what, absl::Duration duration, int64_t least) {
  const int64_t millis = absl::ToInt64Milliseconds(duration);
  if (millis < least) {
    graph.Refuse(Error(Reason::kInvalidArgument,
                       "an operator's %s is %s, and must be at least %d ms", what,
                       absl::FormatDuration(duration), least));
  }
  return std::clamp(millis, least, kMillisMax);
}

NodeSets::NodeSets(size_t count) : leaders_(count) {
  std::iota(leaders_.begin(), leaders_.end(), size_t{0});
}

void NodeSets::Link(size_t a, size_t b) {
  const size_t first = std::min(leaders_[a], leaders_[b]);
  const size_t second = std::max(leaders_[a], leaders_[b]);
  std::ranges::replace(leaders_, second, first);
}

std::vector<Subgraph> Divide(const Graph& graph) {
  NodeSets sets(graph.nodes.size());
  std::map<std::string, size_t> users;
  for (size_t node = 0; node < graph.nodes.size(); ++node) {
    const NodeSpec& spec = graph.nodes[node];
    for (const size_t parent : spec.parents) sets.Link(node, parent);
    for (const std::string& store : spec.stores)
      sets.Link(node, users.emplace(store, node).first->second);
    if (spec.routing == Routing::kOwnTask) sets.Link(node, node + 1);
  }
  std::map<size_t, Subgraph> by_leader;
  for (size_t node = 0; node < graph.nodes.size(); ++node)
    by_leader[sets.LeaderOf(node)].push_back(node);
  std::vector<Subgraph> parts;
  for (auto& [leader, part] : by_leader) parts.push_back(std::move(part));
  return parts;
}

std::shared_ptr<Graph> NewGraph() { return std::make_shared<Graph>(); }

void AddStore(Graph& graph, SharedCodec keys, StoreChoice store) {
  if (store.name.empty()) graph.Refuse(Error(Reason::kInvalidArgument, "AddStore needs a name"));
  graph.AddStore(
      {store.name, store.storage, Layout::kKeyValue, std::move(keys), std::move(store.values)},
      "store");
}

Flow AddSource(const std::shared_ptr<Graph>& graph, Source source) {
  Flow flow = Add(graph, {.name = graph->NextName("source"), .source = source});
  flow.keys = std::move(source.keys);
  flow.values = std::move(source.values);
  return flow;
}

Flow AddSources(const std::shared_ptr<Graph>& graph, std::vector<Source> sources) {
  if (sources.empty()) {
    graph->Refuse(Error(Reason::kInvalidArgument, "ReadStreams needs at least one topic"));
    sources.emplace_back();
  }
  Flow flow = AddSource(graph, std::move(sources.front()));
  for (Source& source : std::span(sources).subspan(1))
    flow = AddMerge(flow, AddSource(graph, std::move(source)));
  flow.rekeyed = true;
  return flow;
}

void AddSink(const Flow& from, std::string topic, SharedCodec keys, SharedCodec values) {
  Attach(from, {.name = from.graph->NextName("sink"),
                .sink = Source{std::move(topic), std::move(keys), std::move(values)}});
}

void AddSink(const Flow& from, Function choose, SharedCodec keys, SharedCodec values) {
  Attach(from, {.name = from.graph->NextName("sink"),
                .sink = Source{"", std::move(keys), std::move(values)},
                .choose_topic = std::move(choose)});
}

void Rename(const Flow& flow, std::string name) {
  flow.graph->nodes[flow.node].name = std::move(name);
}

void MarkRekeying(const Flow& flow) { flow.graph->nodes[flow.node].rekeys = true; }

Flow AddStep(const Flow& from, const char* kind, Step step, size_t outlets) {
  const auto make = [step = std::move(step)](TaskContext& /*task*/) {
    return std::make_unique<StepNode>(step);
  };
  return Attach(from, {.name = from.graph->NextName(kind), .make = make, .outlets = outlets});
}

Flow AddMerge(const Flow& from, const Flow& other) {
  if (!CheckSameGraph(from, other)) return from;
  const Flow first = ReadyToMeet(from, other);
  const Flow second = ReadyToMeet(other, first);
  Flow flow =
      AddStep(first, "merge", [](const Message& in, const Outlet* out) { out->Forward(in); });
  Connect(second, flow, 0);
  flow.rekeyed |= other.rekeyed;
  if (flow.keys == nullptr) flow.keys = other.keys;
  if (flow.values == nullptr) flow.values = other.values;
  return flow;
}

Flow AddTopicHop(const Flow& from, const std::string& name, NodeSpec sink) {
  Graph& graph = *from.graph;
  const Source topic{name + "-repartition", from.keys, from.values};
  RequireCodecs(graph, Formatted("the repartitioning after %s", Quote(graph.nodes[from.node].name)),
                from.keys, from.values);
  sink.name = graph.NextName("sink");
  sink.sink = topic;
  sink.internal = true;
  Attach(from, std::move(sink));
  Flow flow = AddSource(from.graph, topic);
  graph.nodes[flow.node].internal = true;
  graph.nodes[flow.node].timing = graph.nodes[SinkOf(flow.node)].timing;
  return flow;
}

Flow AddRepartition(const Flow& from, std::string name, std::optional<int32_t> partitions) {
  if (name.empty()) name = from.graph->NextName("rekeyed");
  Flow flow = AddTopicHop(from, name);
  from.graph->nodes[flow.node].partitions = partitions;
  return flow;
}

Flow AddTableStep(const Flow& table, const char* kind, Step step) {
  Flow flow = AddStep(table, kind, std::move(step));
  table.graph->nodes[flow.node].derives_before = true;
  return flow;
}

void WantValuesBefore(const Flow& table) {
  std::vector<NodeSpec>& nodes = table.graph->nodes;
  nodes[table.node].wants_before = true;
  for (size_t node = table.node + 1; node-- > 0;) {
    if (!nodes[node].wants_before || !nodes[node].derives_before) continue;
    for (const size_t parent : nodes[node].parents) nodes[parent].wants_before = true;
  }
}

Flow AddGrouping(const Flow& from) {
  return Partitioned(AddStep(from, "group", [](const Message& in, const Outlet* out) {
    if (in.key != nullptr && in.value != nullptr) out->Forward(in);
  }));
}

}  // namespace inlog::streams::internal
