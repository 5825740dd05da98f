#include "streams/graph.h"

#include <algorithm>
#include <numeric>

#include "base/check.h"
#include "base/formatted.h"
#include "streams/node.h"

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

void RequireCodecs(Graph& graph, const std::string& what, const SharedCodec& keys,
                   const SharedCodec& values) {
  if (keys != nullptr && values != nullptr) return;
  graph.Refuse(Error(Reason::kInvalidArgument,
                     "%s has no serde for its %s: give one, or specialize DefaultSerde", what,
                     keys == nullptr ? "keys" : "values"));
}

Flow Add(const std::shared_ptr<Graph>& graph, NodeSpec spec) {
  graph->nodes.push_back(std::move(spec));
  return {.graph = graph, .node = graph->nodes.size() - 1};
}

}  // namespace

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
  from.graph->nodes[from.node].edges.push_back({from.outlet, to.node, inlet, from.values});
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
    graph.Refuse(Error(Reason::kInvalidArgument, "a window's %s is %s, and must be at least %d ms",
                       what, absl::FormatDuration(duration), least));
  }
  return std::clamp(millis, least, kMillisMax);
}

std::vector<Subgraph> Divide(const Graph& graph) {
  std::vector<size_t> leaders(graph.nodes.size());
  std::iota(leaders.begin(), leaders.end(), size_t{0});
  const auto link = [&](size_t a, size_t b) {
    const size_t first = std::min(leaders[a], leaders[b]);
    const size_t second = std::max(leaders[a], leaders[b]);
    std::ranges::replace(leaders, second, first);
  };
  std::map<std::string, size_t> users;
  for (size_t node = 0; node < graph.nodes.size(); ++node) {
    for (const Edge& edge : graph.nodes[node].edges) link(node, edge.to);
    for (const std::string& store : graph.nodes[node].stores)
      link(node, users.emplace(store, node).first->second);
  }
  std::map<size_t, Subgraph> by_leader;
  for (size_t node = 0; node < leaders.size(); ++node) by_leader[leaders[node]].push_back(node);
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

void AddSink(const Flow& from, std::string topic, SharedCodec keys, SharedCodec values) {
  Attach(from, {.name = from.graph->NextName("sink"),
                .sink = Source{std::move(topic), std::move(keys), std::move(values)}});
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
  Flow flow =
      AddStep(from, "merge", [](const Message& in, const Outlet* out) { out->Forward(in); });
  Connect(other, flow, 0);
  flow.rekeyed |= other.rekeyed;
  if (flow.keys == nullptr) flow.keys = other.keys;
  if (flow.values == nullptr) flow.values = other.values;
  return flow;
}

Flow AddRepartition(const Flow& from, std::string name, std::optional<int32_t> partitions) {
  Graph& graph = *from.graph;
  const Source topic{(name.empty() ? graph.NextName("rekeyed") : std::move(name)) + "-repartition",
                     from.keys, from.values};
  RequireCodecs(graph, Formatted("the repartitioning after %s", Quote(graph.nodes[from.node].name)),
                from.keys, from.values);
  Attach(from, {.name = graph.NextName("sink"), .sink = topic, .internal = true});
  Flow flow = AddSource(from.graph, topic);
  graph.nodes.back().internal = true;
  graph.nodes.back().partitions = partitions;
  return flow;
}

Flow AddGrouping(const Flow& from) {
  return Partitioned(AddStep(from, "group", [](const Message& in, const Outlet* out) {
    if (in.key != nullptr && in.value != nullptr) out->Forward(in);
  }));
}

}  // namespace inlog::streams::internal
