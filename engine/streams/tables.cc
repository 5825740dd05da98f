// The operators that keep one value for each key: tables, aggregates, and joins with tables.
#include <algorithm>

#include "base/check.h"
#include "streams/node.h"

namespace inlog::streams::internal {
namespace {

// Stores each key's latest value, and forwards the change.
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

// Adds each record to its key's aggregate, and forwards the new aggregate.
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

// Joins each record of a stream with its key's current value in a table.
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

// Joins two tables: a change in either is joined with the current value in the other.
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

// Joins two tables that one record can both change. The join waits until both have changed.
// Otherwise it would pair the new value of one table with the old value of the other.
class RelatedTablesJoinNode final : public JoinNode {
 public:
  RelatedTablesJoinNode(TaskContext& task, const std::vector<std::string>& stores, JoinKind kind,
                        Function joiner)
      : JoinNode(kind, std::move(joiner)),
        tables_{KeyedRows(task, stores[0]), KeyedRows(task, stores[1])} {}

  void Reload() override { Forget(); }

  bool holds_back() const override { return true; }
  void Release() override {
    for (const Change& change : changes_) Emit(change);
    Forget();
  }

 private:
  struct Change {
    std::string key;
    int64_t timestamp_ms = 0;
    const HeadersView* headers = nullptr;
    // Whether each side had a value before the step. Unset if it has not changed.
    std::array<std::optional<bool>, 2> had{};
  };

  void Join(size_t side, const Message& message) override {
    const auto [place, is_new] =
        places_.try_emplace(BytesOf(tables_[0].keys, message.key), changes_.size());
    if (is_new) changes_.push_back({place->first});
    Change& change = changes_[place->second];
    change.timestamp_ms = std::max(change.timestamp_ms, message.timestamp_ms);
    change.headers = message.headers;
    if (!change.had.at(side).has_value()) change.had.at(side) = *message.before != nullptr;
  }

  bool HasResult(bool left, bool right) const {
    return (left && (right || KeepsUnmatched(0))) || (right && KeepsUnmatched(1));
  }

  void Emit(const Change& change) {
    const void* key = tables_[0].keys.decode(change.key);
    const KeyedRows::Found left = tables_[0].At(key).Find();
    const KeyedRows::Found right = tables_[1].At(key).Find();
    const bool has_left = left.value != nullptr;
    const bool has_right = right.value != nullptr;
    const bool exists = HasResult(has_left, has_right);
    if (!exists && !HasResult(change.had[0].value_or(has_left), change.had[1].value_or(has_right)))
      return;
    outlets[0].Forward({key, exists ? Combine(0, left.value, right.value) : nullptr,
                        std::max({change.timestamp_ms, left.timestamp_ms, right.timestamp_ms}),
                        change.headers});
  }

  void Forget() {
    places_.clear();
    changes_.clear();
  }

  std::array<KeyedRows, 2> tables_;
  std::vector<Change> changes_;
  // Each key's index in changes_.
  std::map<std::string, size_t> places_;
};

// Whether some node feeds both, or one feeds the other.
bool AreRelated(const Graph& graph, size_t left, size_t right) {
  std::vector<unsigned> feeds(graph.nodes.size());
  feeds[left] |= 1U;
  feeds[right] |= 2U;
  // Edges lead only to later nodes.
  for (size_t node = feeds.size(); node-- > 0;) {
    for (const Edge& edge : graph.nodes[node].edges) feeds[node] |= feeds[edge.to];
    if (feeds[node] == 3U) return true;
  }
  return false;
}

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
  // Put the store's edge first, so that every other node finds a change already in the store.
  std::vector<Edge>& edges = graph.nodes[input.node].edges;
  INLOG_CHECK(!edges.empty() && edges.back().to == table.node);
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
  Graph& graph = *left.graph;
  NodeSpec spec{graph.NextName("table-join"), stores};
  if (AreRelated(graph, sides[0].node, sides[1].node)) {
    for (const std::string& store : stores) graph.stores.at(store).wants_values_before = true;
    spec.make = FactoryOf<RelatedTablesJoinNode>(stores, kind, std::move(joiner));
  } else {
    spec.make = FactoryOf<TableJoinNode>(stores, kind, std::move(joiner));
  }
  Flow flow = Attach(changes(0), std::move(spec));
  Connect(changes(1), flow, 1);
  return flow;
}

}  // namespace inlog::streams::internal
