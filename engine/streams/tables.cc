// The operators that keep one value for each key: tables, aggregates, and joins with tables.
#include <algorithm>

#include "streams/node.h"

namespace inlog::streams::internal {
namespace {

class TableNode final : public Node {
 public:
  TableNode(TaskContext& task, const std::string& store)
      : rows_(task, store), always_looks_up_(task.graph.stores.at(store).wants_values_before) {}

  void Receive(const Message& message) override {
    if (message.key == nullptr) return;
    Message change = message.With(message.key, message.value);
    rows_.At(message.key);
    if (message.value == nullptr || always_looks_up_) change.before = rows_.Find().value;
    rows_.Set(message.value, message.timestamp_ms);
    outlets[0].Forward(change);
  }

 private:
  KeyedRows rows_;
  const bool always_looks_up_;
};

class AggregateNode final : public Node {
 public:
  AggregateNode(TaskContext& task, const std::string& store, Function add)
      : rows_(task, store), add_(std::move(add)) {}

  void Receive(const Message& message) override {
    const KeyedRows::Found before = rows_.At(message.key).Find();
    Message after = message.With(message.key, add_(message.key, message.value, before.value));
    after.timestamp_ms = std::max(message.timestamp_ms, before.timestamp_ms);
    after.before = before.value;
    rows_.Set(after.value, after.timestamp_ms);
    outlets[0].Forward(after);
  }

 private:
  KeyedRows rows_;
  const Function add_;
};

class LookupNode final : public JoinNode {
 public:
  LookupNode(TaskContext& task, const std::string& store, JoinKind kind, Function joiner)
      : JoinNode(kind, std::move(joiner)), table_(task, store) {}

 private:
  void Join(size_t side, const Message& message) override {
    if (message.value == nullptr) return;
    const void* found = message.key != nullptr ? table_.At(message.key).Find().value : nullptr;
    if (found == nullptr && !KeepsUnmatched(side)) return;
    outlets[0].Forward(message.With(message.key, Combine(side, message.value, found)));
  }

  KeyedRows table_;
};

class TableJoinNode final : public JoinNode {
 public:
  TableJoinNode(TaskContext& task, const std::vector<std::string>& stores, JoinKind kind,
                Function joiner)
      : JoinNode(kind, std::move(joiner)),
        tables_{KeyedRows(task, stores[0]), KeyedRows(task, stores[1])} {}

 private:
  void Join(size_t side, const Message& message) override {
    const KeyedRows::Found other = tables_.at(1 - side).At(message.key).Find();
    const bool present = message.value != nullptr;
    if (other.value == nullptr &&
        !(KeepsUnmatched(side) && (present || *message.before != nullptr)))
      return;
    const bool exists = present || (other.value != nullptr && KeepsUnmatched(1 - side));
    Message result =
        message.With(message.key, exists ? Combine(side, message.value, other.value) : nullptr);
    result.timestamp_ms = std::max(message.timestamp_ms, other.timestamp_ms);
    outlets[0].Forward(result);
  }

  std::array<KeyedRows, 2> tables_;
};

// Adds a node that keeps its results in a new store.
template <typename T, typename... Args>
Flow AddStoring(const Flow& from, const char* kind, StoreChoice store, Args... args) {
  Graph& graph = *from.graph;
  const std::string name = graph.AddStore(
      {std::move(store.name), store.storage, Layout::kKeyValue, from.keys, store.values}, kind);
  Flow flow = Attach(from, {graph.NextName(kind), {name}, FactoryOf<T>(name, std::move(args)...)});
  flow.values = std::move(store.values);
  graph.tables[{flow.node, 0}] = {flow.node, name};
  return flow;
}

// Gives the table a store if it has none yet.
Graph::StoredTable Stored(const Flow& table) {
  Graph& graph = *table.graph;
  if (!graph.tables.contains({table.node, table.outlet})) AddTable(table, {.values = table.values});
  return graph.tables.at({table.node, table.outlet});
}

}  // namespace

Flow AddTable(const Flow& from, StoreChoice store) {
  const Flow input = Partitioned(from);
  Flow table = AddStoring<TableNode>(input, "table", std::move(store));
  Graph& graph = *from.graph;
  // First, so that whatever else a change sets off finds it in the store.
  std::vector<Edge>& edges = graph.nodes[input.node].edges;
  std::rotate(edges.begin(), edges.end() - 1, edges.end());
  graph.tables.emplace(std::pair(input.node, input.outlet), graph.tables.at({table.node, 0}));
  return table;
}

void WantValuesBefore(const Flow& table) {
  Graph& graph = *table.graph;
  const auto found = graph.tables.find({table.node, table.outlet});
  if (found != graph.tables.end()) graph.stores.at(found->second.store).wants_values_before = true;
}

Flow AddAggregate(const Flow& from, Aggregation aggregation, StoreChoice store) {
  return AddStoring<AggregateNode>(from, aggregation.kind, std::move(store),
                                   std::move(aggregation.add));
}

Flow AddLookup(const Flow& stream, const Flow& table, JoinKind kind, Function joiner) {
  if (!CheckSameGraph(stream, table)) return stream;
  const std::string store = Stored(table).store;
  return Attach(Partitioned(stream, table.keys),
                {stream.graph->NextName(kind.keeps_left ? "left-join" : "join"),
                 {store},
                 FactoryOf<LookupNode>(store, kind, std::move(joiner))});
}

Flow AddTableJoin(const Flow& left, const Flow& right, JoinKind kind, Function joiner) {
  if (!CheckSameGraph(left, right)) return left;
  const std::array sides = {Stored(left), Stored(right)};
  const auto changes = [&](size_t side) {
    return Flow{left.graph, sides.at(side).node, 0, left.keys, left.values};
  };
  const std::vector stores = {sides[0].store, sides[1].store};
  Flow flow = Attach(changes(0), {left.graph->NextName("table-join"), stores,
                                  FactoryOf<TableJoinNode>(stores, kind, std::move(joiner))});
  Connect(changes(1), flow, 1);
  return flow;
}

}  // namespace inlog::streams::internal
