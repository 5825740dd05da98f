// The untyped calls with which the typed interface builds a topology. Not for applications.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "inlog/streams/internal/erased.h"
#include "inlog/streams/store_options.h"
#include "inlog/streams/windows.h"

namespace inlog::streams::internal {

struct Graph;
class ProcessorHost;

// The records that leave one outlet of a node.
struct Flow {
  std::shared_ptr<Graph> graph{};
  size_t node = 0;
  size_t outlet = 0;
  SharedCodec keys{};
  SharedCodec values{};
  // The keys may have changed since the records were partitioned.
  bool rekeyed = false;
};

struct StoreChoice {
  std::string name{};
  Storage storage = Storage::kRocksDb;
  SharedCodec values{};
};
template <typename V>
StoreChoice Choose(const StoreOptions<V>& options, const SharedCodec& before) {
  return {options.name, options.storage,
          options.values ? MakeCodec(*options.values) : CodecAfter<V>(before)};
}

using Extractor = std::function<int64_t(const RecordView& record, const void* value)>;

struct Source {
  std::string topic{};
  SharedCodec keys{};
  SharedCodec values{};
  Extractor timestamp{};
  // The source feeds a table. Nulls do not reach its serdes, and its records are processed before
  // other records with the same timestamp.
  bool table = false;
  // `topic` is a regular expression.
  bool pattern = false;
};

// A function that is not needed is null.
struct Aggregation {
  const char* kind = "";
  // (key, value, the aggregate so far or null)
  Function add{};
  // (key, an aggregate, a later one)
  Function merge{};
  // (key, Window, unused) gives the Windowed key.
  Function windowed_key{};
  // (key, a value that was added, the aggregate so far)
  Function subtract{};
};

// For grouping a table.
struct Regrouping {
  // (key, value, unused) gives a std::pair, of which the next two give the erased members.
  Function select{};
  const void* (*first)(const void* pair) = nullptr;
  const void* (*second)(const void* pair) = nullptr;
  SharedCodec keys{};
  SharedCodec values{};
};

struct JoinKind {
  bool keeps_left = false;
  bool keeps_right = false;
};

// Called once with null, to initialize, and then with each message.
using Processor = std::function<void(ProcessorHost& host, const Message* message)>;

std::shared_ptr<Graph> NewGraph();
void AddStore(Graph& graph, SharedCodec keys, StoreChoice store);
Flow AddSource(const std::shared_ptr<Graph>& graph, Source source);
// Merges the sources, and marks the result as rekeyed.
Flow AddSources(const std::shared_ptr<Graph>& graph, std::vector<Source> sources);
void AddSink(const Flow& from, std::string topic, SharedCodec keys, SharedCodec values);
// `choose` is (key, value, unused), and gives a std::string.
void AddSink(const Flow& from, Function choose, SharedCodec keys, SharedCodec values);
// Returns the name of the table's store.
std::string AddGlobalTable(Graph& graph, Source source, StoreChoice store);
// Makes the table provide Message::before for every change, if it can.
void WantValuesBefore(const Flow& table);
void Rename(const Flow& flow, std::string name);
// Notes that the flow's last operator can change keys.
void MarkRekeying(const Flow& flow);

// These return flows with the codecs of `from`, for the caller to change.
Flow AddStep(const Flow& from, const char* kind, Step step, size_t outlets = 1);
// For a step that provides Message::before whenever its input does.
Flow AddTableStep(const Flow& table, const char* kind, Step step);
Flow AddMerge(const Flow& from, const Flow& other);
Flow AddProcessor(const Flow& from, Processor processor, std::vector<std::string> stores);
Flow AddRepartition(const Flow& from, std::string name, std::optional<int32_t> partitions);
// Drops null keys and values, and repartitions if need be.
Flow AddGrouping(const Flow& from);
Flow AddTable(const Flow& from, StoreChoice store);
// `value` is (key, value, unused), and gives a std::string or null.
Flow AddHeader(const Flow& from, std::string key, Function value);
Flow AddSuppress(const Flow& table, absl::Duration limit, StoreChoice store);
// The result has the codecs of `how`, and only AddTableAggregate can take it.
Flow AddRegrouping(const Flow& table, const Regrouping& how);
Flow AddTableAggregate(const Flow& grouped, Aggregation aggregation, StoreChoice store);

// A windowed aggregate has two outlets: one for every update, and one for the final results.
Flow AddAggregate(const Flow& from, Aggregation aggregation, StoreChoice store);
Flow AddAggregate(const Flow& from, Aggregation aggregation, StoreChoice store,
                  const TimeWindows& windows);
Flow AddAggregate(const Flow& from, Aggregation aggregation, StoreChoice store,
                  const SessionWindows& windows);
Flow AddAggregate(const Flow& from, Aggregation aggregation, StoreChoice store,
                  const SlidingWindows& windows);

Flow AddLookup(const Flow& stream, const Flow& table, JoinKind kind, Function joiner,
               const TableLookup& lookup);
Flow AddTableJoin(const Flow& left, const Flow& right, JoinKind kind, Function joiner);
// In these two, `foreign_key` is (key, value, unused), and gives the other table's key or null.
Flow AddForeignKeyJoin(const Flow& left, const Flow& right, Function foreign_key, JoinKind kind,
                       Function joiner, std::string name, Storage storage);
Flow AddGlobalLookup(const Flow& stream, const std::shared_ptr<Graph>& graph,
                     const std::string& store, Function foreign_key, JoinKind kind,
                     Function joiner);
Flow AddStreamJoin(const Flow& left, const Flow& right, JoinKind kind, Function joiner,
                   const JoinWindow& window, std::string store, Storage storage);

template <typename V>
Flow WithNewValues(Flow flow) {
  flow.values = CodecAfter<V>(flow.values);
  return flow;
}
template <typename K>
Flow WithNewKeys(Flow flow) {
  flow.keys = CodecAfter<K>(flow.keys);
  flow.rekeyed = true;
  MarkRekeying(flow);
  return flow;
}

}  // namespace inlog::streams::internal
