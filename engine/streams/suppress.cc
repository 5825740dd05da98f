// Limiting a table's changes to one for each key within a time.
#include <algorithm>

#include "streams/operator_time.h"
#include "streams/tables.h"

namespace inlog::streams::internal {
namespace {

// Holds each key's latest change, until the limit has passed since the first change that it held.
class SuppressNode final : public Node {
 public:
  SuppressNode(TaskContext& task, const std::string& store, int64_t limit_ms)
      : rows_(task, store), limit_ms_(limit_ms), time_(task, *this, store) {}

  void Reload() override {
    time_.Reload();
    waiting_.Reload();
  }

  void Receive(const Message& message) override {
    time_.OnRecord(message.timestamp_ms);
    const std::string key = BytesOf(rows_.keys, message.key);
    RowWriter value;
    if (const std::optional<RowValue> held = rows_.store.Get(RowOf(key))) {
      RowReader first(held->bytes);
      value.Number(first.Number()).Nullable(first.Nullable());
    } else {
      value.Number(message.before ? 1 : 0)
          .Nullable(BytesOrNull(rows_.values, message.before.value_or(nullptr)));
      waiting_.Put(row_key_.Start(kUnmatchedTag).Number(message.timestamp_ms).Bytes(key).str(), {});
    }
    value.Nullable(BytesOrNull(rows_.values, message.value));
    rows_.store.Put(RowOf(key), {value.str(), message.timestamp_ms});
  }

  int64_t NextTimer() const override { return time_.WhenDue(waiting_, limit_ms_ - 1); }

  void OnTimer() override {
    time_.OnTimer();
    for (const Row& due : waiting_.TakeBefore(time_.now() - limit_ms_ + 1)) {
      const std::string_view key = RowReader(due.key).Skip(1 + kNumberBytes).rest();
      const RowValue held = rows_.store.Get(RowOf(key)).value_or(RowValue());
      const std::string bytes(held.bytes);
      Message change{.key = rows_.keys.decode(key), .timestamp_ms = held.timestamp_ms};
      RowReader values(bytes);
      const bool knows_before = values.Number() != 0;
      const void* const before = DecodeOrNull(earlier_values_, values.Nullable());
      if (knows_before) change.before = before;
      change.value = DecodeOrNull(rows_.values, values.Nullable());
      rows_.store.Delete(RowOf(key));
      outlets[0].Forward(change);
    }
  }

 private:
  const std::string& RowOf(std::string_view key) {
    return row_key_.Start(kKeyTag).Bytes(key).str();
  }

  KeyedRows rows_;
  const Codec earlier_values_ = rows_.values;
  const int64_t limit_ms_;
  OperatorTime time_;
  DueRows waiting_{rows_.store, kUnmatchedTag};
  RowWriter row_key_;
};

}  // namespace

Flow AddSuppress(const Flow& table, absl::Duration limit, StoreChoice store) {
  Graph& graph = *table.graph;
  const int64_t limit_ms = Millis(graph, "time limit", limit, 0);
  const std::string name = graph.AddStore(
      {std::move(store.name), store.storage, Layout::kPrivate, table.keys, store.values},
      "suppress");
  Flow flow = Attach(table, {.name = graph.NextName("suppress"),
                             .stores = {name},
                             .make = FactoryOf<SuppressNode>(name, limit_ms),
                             .has_timers = true,
                             .holds_ms = {limit_ms},
                             .derives_before = true});
  flow.values = std::move(store.values);
  return flow;
}

}  // namespace inlog::streams::internal
