// Grouping a table by new keys, and aggregating the groups.
//
// A change of the table takes its old value out of one group and puts its new value into one. The
// repartition topic's records hold both values, each of which may be null.
#include <algorithm>

#include "streams/tables.h"

namespace inlog::streams::internal {
namespace {

// Turns each change into one record if its group stays the same, and otherwise into two.
class RegroupNode final : public Node {
 public:
  RegroupNode(TaskContext& /*task*/, const Regrouping& how)
      : how_(how), select_before_(how.select), keys_(*how.keys), values_(*how.values) {}

  void Receive(const Message& message) override {
    const Member before = Select(select_before_, message.key, message.before.value_or(nullptr));
    const Member after = Select(how_.select, message.key, message.value);
    if (before.key != nullptr && after.key != nullptr &&
        BytesOf(keys_, before.key) == BytesOf(keys_, after.key))
      return Emit(message, after.key, before.value, after.value);
    if (before.key != nullptr) Emit(message, before.key, before.value, nullptr);
    if (after.key != nullptr) Emit(message, after.key, nullptr, after.value);
  }

 private:
  // The key is null if the value is in no group.
  struct Member {
    const void* key = nullptr;
    const void* value = nullptr;
  };

  Member Select(const Function& select, const void* key, const void* value) const {
    if (value == nullptr) return {};
    const void* const pair = select(key, value, nullptr);
    return how_.second(pair) != nullptr ? Member{how_.first(pair), how_.second(pair)} : Member();
  }

  void Emit(const Message& cause, const void* key, const void* leaving, const void* joining) {
    const std::string both = RowWriter()
                                 .Nullable(BytesOrNull(values_, leaving))
                                 .Nullable(BytesOrNull(values_, joining))
                                 .Take();
    outlets[0].Forward(cause.With(key, &both));
  }

  const Regrouping how_;
  const Function select_before_;
  const Codec keys_;
  const Codec values_;
};

// Subtracts the old value from its group's aggregate, adds the new one, and forwards the result.
class TableAggregateNode final : public Node {
 public:
  TableAggregateNode(TaskContext& task, const std::string& store, Aggregation aggregation,
                     const SharedCodec& members)
      : rows_(task, store), aggregation_(std::move(aggregation)), members_(*members) {}

  void Receive(const Message& message) override {
    RowReader both(As<std::string>(message.value));
    const KeyedRows::Found before = rows_.At(message.key).Find();
    Message after{message.key, before.value, std::max(message.timestamp_ms, before.timestamp_ms),
                  message.headers, before.value};
    if (const NullableBytes leaving = both.Nullable(); leaving && after.value != nullptr)
      after.value = aggregation_.subtract(message.key, members_.decode(leaving), after.value);
    if (const NullableBytes joining = both.Nullable())
      after.value = aggregation_.add(message.key, members_.decode(joining), after.value);
    if (after.value == nullptr) return;
    rows_.Set(after.value, after.timestamp_ms);
    outlets[0].Forward(after);
  }

 private:
  KeyedRows rows_;
  const Aggregation aggregation_;
  const Codec members_;
};

}  // namespace

Flow AddRegrouping(const Flow& table, const Regrouping& how) {
  Graph& graph = *table.graph;
  const Flow changes = ChangesOf(table);
  WantValuesBefore(changes);
  RequireCodecs(graph, "a table's GroupBy", how.keys, how.values);
  Flow flow = Attach(
      changes,
      {.name = graph.NextName("group-table"), .make = FactoryOf<RegroupNode>(how), .rekeys = true});
  flow.keys = how.keys;
  flow.values = DefaultCodec<std::string>();
  flow = AddRepartition(flow, "", std::nullopt);
  graph.nodes[flow.node].packed = {how.values};
  flow.values = how.values;
  return flow;
}

Flow AddTableAggregate(const Flow& grouped, Aggregation aggregation, StoreChoice store) {
  const std::string kind = std::string("table-") + aggregation.kind;
  return AddStoring<TableAggregateNode>(grouped, kind, std::move(store), std::move(aggregation),
                                        grouped.values);
}

}  // namespace inlog::streams::internal
