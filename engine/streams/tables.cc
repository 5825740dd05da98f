// The operators that keep one value for each key: tables, aggregates, and joins with tables.
#include "streams/tables.h"

#include <algorithm>

#include "base/check.h"

namespace inlog::streams::internal {
namespace {

// Stores each key's latest value, and forwards the change.
class TableNode final : public Node {
 public:
  TableNode(TaskContext& task, const std::string& store) : rows_(task, store) {}

  void Receive(const Message& message) override {
    if (message.key == nullptr) return;
    Message change = message.With(message.key, message.value);
    rows_.At(message.key);
    if (message.value == nullptr || outlets[0].wants_before) change.before = rows_.Find().value;
    rows_.Set(message.value, message.timestamp_ms);
    outlets[0].Forward(change);
  }

 private:
  KeyedRows rows_;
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

// Joins each record of a stream with its key's value in a table, at the record's time.
class LookupNode final : public JoinNode {
 public:
  LookupNode(TaskContext& task, const std::string& store, JoinKind kind, Function joiner,
             int64_t grace_ms)
      : JoinNode(kind, std::move(joiner)), table_(task, store), grace_ms_(grace_ms) {}

 private:
  void Join(size_t side, const Message& message) override {
    if (message.value == nullptr) return;
    const void* found = message.key != nullptr ? Find(message) : nullptr;
    if (found == nullptr && !KeepsUnmatched(side)) return;
    outlets[0].Forward(message.With(message.key, Combine(side, message.value, found)));
  }

  const void* Find(const Message& message) {
    const int64_t time_ms = std::min(message.timestamp_ms, *stream_time_ms);
    const int64_t oldest_ms = *stream_time_ms - timing.delay_ms - grace_ms_;
    int64_t changed_ms = table_.At(message.key).NoteLookup(time_ms);
    const KeyedRows::Found found =
        reads_history ? table_.FindAt(std::max(time_ms, oldest_ms)) : table_.Find();
    if (found.value != nullptr) {
      changed_ms = found.timestamp_ms;
    } else if (reads_history && time_ms >= oldest_ms) {
      return nullptr;
    }
    if (changed_ms > message.timestamp_ms) table_.NoteLate(message.timestamp_ms, changed_ms);
    return found.value;
  }

  KeyedRows table_;
  const int64_t grace_ms_;
};

// The base of the joins of two tables.
class TablesJoinNode : public JoinNode {
 public:
  TablesJoinNode(TaskContext& task, const std::vector<std::string>& stores, JoinKind kind,
                 Function joiner)
      : JoinNode(kind, joiner),
        tables_{KeyedRows(task, stores[0]), KeyedRows(task, stores[1])},
        earlier_joiner_(std::move(joiner)) {}

 protected:
  // The left and the right value. Null: the key is not in that table.
  using Sides = std::array<const void*, 2>;

  KeyedRows& table(size_t side) { return tables_.at(side); }
  KeyedRows::Found Find(size_t side, const void* key) {
    return reads_history ? table(side).At(key).FindAt(*stream_time_ms) : table(side).At(key).Find();
  }
  bool HasResult(const Sides& sides) const {
    return (sides[0] != nullptr && (sides[1] != nullptr || KeepsUnmatched(0))) ||
           (sides[1] != nullptr && KeepsUnmatched(1));
  }
  // Forwards `change` with the results of `now` and, if it is known, of `before`.
  void Emit(Message change, const Sides& now, const std::optional<Sides>& before) {
    change.value = HasResult(now) ? Combine(0, now[0], now[1]) : nullptr;
    if (before && outlets[0].wants_before)
      change.before =
          HasResult(*before) ? earlier_joiner_((*before)[0], (*before)[1], nullptr) : nullptr;
    outlets[0].Forward(change);
  }

 private:
  std::array<KeyedRows, 2> tables_;
  // A second copy, because a function keeps only its last result.
  const Function earlier_joiner_;
};

// Joins two tables: a change in either is joined with the current value in the other.
class TableJoinNode final : public TablesJoinNode {
 public:
  using TablesJoinNode::TablesJoinNode;

 private:
  void Join(size_t side, const Message& message) override {
    const KeyedRows::Found other = Find(1 - side, message.key);
    const auto with = [&](const void* own) {
      return side == 0 ? Sides{own, other.value} : Sides{other.value, own};
    };
    const bool stays_absent = message.value == nullptr && message.before == nullptr;
    // If one side waits in a topic, its store can show a change of the same time that has not
    // arrived here yet. The earlier result is then unknown, and there may be one to delete.
    const bool may_delete = reads_history && message.value == nullptr;
    if (other.value == nullptr && (stays_absent || (!KeepsUnmatched(side) && !may_delete))) return;
    Emit(
        {message.key, nullptr, std::max(message.timestamp_ms, other.timestamp_ms), message.headers},
        with(message.value),
        message.before && !reads_history ? std::optional(with(*message.before)) : std::nullopt);
  }
};

// Joins two tables that one record can both change. The join waits until both have changed.
// Otherwise it would pair the new value of one table with the old value of the other.
class RelatedTablesJoinNode final : public TablesJoinNode {
 public:
  using TablesJoinNode::TablesJoinNode;

  void Reload() override { Forget(); }

  bool holds_back() const override { return true; }
  void Release() override {
    for (const Change& change : changes_) EmitChange(change);
    Forget();
  }

 private:
  struct Change {
    std::string key;
    int64_t timestamp_ms = 0;
    const HeadersView* headers = nullptr;
    // Each side's value before the step. Unset if it has not changed.
    std::array<std::optional<Encoded>, 2> before{};
  };

  void Join(size_t side, const Message& message) override {
    const auto [place, is_new] =
        places_.try_emplace(BytesOf(table(0).keys, message.key), changes_.size());
    if (is_new) changes_.push_back({place->first});
    Change& change = changes_[place->second];
    change.timestamp_ms = std::max(change.timestamp_ms, message.timestamp_ms);
    change.headers = message.headers;
    if (change.before.at(side)) return;
    change.before.at(side).emplace(
        BytesOrNull(table(side).values, message.before.value_or(nullptr)));
  }

  void EmitChange(const Change& change) {
    Message result{table(0).keys.decode(change.key), nullptr, change.timestamp_ms, change.headers};
    Sides now{};
    Sides before{};
    for (size_t side = 0; side < 2; ++side) {
      const KeyedRows::Found found = Find(side, result.key);
      result.timestamp_ms = std::max(result.timestamp_ms, found.timestamp_ms);
      before.at(side) = now.at(side) = found.value;
      if (const std::optional<Encoded>& old = change.before.at(side))
        before.at(side) = DecodeOrNull(earlier_values_.at(side), *old);
    }
    if (HasResult(now) || HasResult(before)) Emit(result, now, before);
  }

  void Forget() {
    places_.clear();
    changes_.clear();
  }

  const std::array<Codec, 2> earlier_values_{table(0).values, table(1).values};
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

}  // namespace

Graph::StoredTable Stored(const Flow& table) {
  Graph& graph = *table.graph;
  if (!graph.tables.contains({table.node, table.outlet})) AddTable(table, {.values = table.values});
  return graph.tables.at({table.node, table.outlet});
}

Flow ChangesOf(const Flow& table) {
  const Graph::StoredTable stored = Stored(table);
  const StoreSpec& store = table.graph->stores.at(stored.store);
  return {table.graph, stored.node, 0, table.keys, store.values};
}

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

Flow AddAggregate(const Flow& from, Aggregation aggregation, StoreChoice store) {
  return AddStoring<AggregateNode>(from, aggregation.kind, std::move(store),
                                   std::move(aggregation.add));
}

Flow AddLookup(const Flow& stream, const Flow& table, JoinKind kind, Function joiner,
               const TableLookup& lookup) {
  if (!CheckSameGraph(stream, table)) return stream;
  const int64_t grace_ms = Millis(*stream.graph, "grace", lookup.grace, 0);
  const Graph::StoredTable stored = Stored(table);
  return Attach(ReadyToMeet(Partitioned(stream, table.keys), ChangesOf(table)),
                {.name = stream.graph->NextName(kind.keeps_left ? "left-join" : "join"),
                 .stores = {stored.store},
                 .make = FactoryOf<LookupNode>(stored.store, kind, std::move(joiner), grace_ms),
                 .looks_up = {stored.node},
                 .looks_back = true,
                 .lookup_grace_ms = grace_ms});
}

Flow AddTableJoin(const Flow& left, const Flow& right, JoinKind kind, Function joiner) {
  if (!CheckSameGraph(left, right)) return left;
  const std::array sides = {Stored(left), Stored(right)};
  const Flow first = ReadyToMeet(ChangesOf(left), ChangesOf(right));
  const Flow second = ReadyToMeet(ChangesOf(right), first);
  Graph& graph = *left.graph;
  NodeSpec spec{.name = graph.NextName("table-join"),
                .stores = {sides[0].store, sides[1].store},
                .looks_up = {sides[0].node, sides[1].node},
                .derives_before = true};
  if (AreRelated(graph, first.node, second.node)) {
    WantValuesBefore(first);
    WantValuesBefore(second);
    spec.make = FactoryOf<RelatedTablesJoinNode>(spec.stores, kind, std::move(joiner));
  } else {
    spec.make = FactoryOf<TableJoinNode>(spec.stores, kind, std::move(joiner));
  }
  Flow flow = Attach(first, std::move(spec));
  flow.values = left.values;
  Connect(second, flow, 1);
  return flow;
}

}  // namespace inlog::streams::internal
