// A topology as data. Each task builds its operators from this description.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "inlog/streams/internal/flow.h"
#include "streams/errors.h"

namespace inlog::streams::internal {

class Node;
struct TaskContext;

// Sliding windows have the layout of sessions. kPrivate is for rows that only their operator reads.
enum class Layout : uint8_t { kKeyValue, kTimeWindows, kSessions, kPrivate };

struct StoreSpec {
  std::string name{};
  Storage storage = Storage::kRocksDb;
  Layout layout = Layout::kKeyValue;
  SharedCodec keys{};
  SharedCodec values{};
  // The operator that writes the rows, with each parameter that gives them their meaning.
  std::string holds{};
  // The application gave no name, so the name has a number.
  bool numbered = false;
};

struct Edge {
  size_t outlet = 0;
  size_t to = 0;
  // 1 for the right side of a join.
  size_t inlet = 0;
  // What the values are that take this edge.
  SharedCodec values{};
};

// How the timestamps of some records relate to the stream time at which the records arrive.
struct Timing {
  // Earlier operators can hold a record back for this long, in stream time.
  int64_t delay_ms = 0;
  // The records have passed a processor, which may have given them any timestamps.
  bool after_processor = false;
};

// How a repartition topic's sink chooses the partition.
enum class Routing : uint8_t {
  kByKey,
  kOwnTask,
  kByValue,  // The value starts with the partition, as a number of rows.h.
};

struct NodeSpec {
  using Factory = std::function<std::unique_ptr<Node>(TaskContext& task)>;

  std::string name{};
  std::vector<std::string> stores{};
  // Null for a source or a sink.
  Factory make{};
  size_t outlets = 1;
  // In the order in which they get each record.
  std::vector<Edge> edges{};
  // For a source or a sink, its topic and codecs. A sink uses the Source type too.
  std::optional<Source> source{};
  std::optional<Source> sink{};
  // The topic is a repartition topic, whose name lacks the application's id.
  bool internal = false;
  std::optional<int32_t> partitions{};
  // The node can give records other keys.
  bool rekeys = false;
  // The node is the application's own processor, and the application has named its stores.
  bool is_processor = false;
  Routing routing = Routing::kByKey;
  // For a sink whose records each choose their topic: (key, value, unused) gives a std::string.
  Function choose_topic{};
  // For a repartition topic's source: the types that its records carry inside strings of bytes.
  std::vector<SharedCodec> packed{};
  // For a join with a global table: that table's store.
  std::string global_store{};

  // The nodes that have an edge to this one. Connect sets these two members.
  std::vector<size_t> parents{};
  Timing timing{};
  // The node does work as stream time passes, such as closing windows.
  bool has_timers = false;
  // By outlet: how long the node holds a record back, in stream time. A missing element is zero.
  std::vector<int64_t> holds_ms{};
  // The table nodes whose stores this node only reads.
  std::vector<size_t> looks_up{};
  // The node reads those stores as they were at each record's timestamp.
  bool looks_back = false;
  // How far out of order such a record may be.
  int64_t lookup_grace_ms = 0;

  // A later node needs Message::before from this one.
  bool wants_before = false;
  // To provide Message::before, the node needs it from its parents.
  bool derives_before = false;
};

struct Graph {
  // A table whose changes are already in `store` when they leave `node`.
  struct StoredTable {
    size_t node = 0;
    std::string store{};
  };

  // A name such as "filter-2".
  std::string NextName(const std::string& kind);
  void Refuse(const absl::Status& error) { mistake.Update(error); }
  // Returns the store's name, which is made from `kind` if `spec` has none.
  std::string AddStore(StoreSpec spec, const std::string& kind);

  std::vector<NodeSpec> nodes;
  std::map<std::string, StoreSpec, std::less<>> stores;
  // The topics of the global tables, by the names of their stores.
  std::map<std::string, std::string, std::less<>> global_tables;
  // By node and outlet.
  std::map<std::pair<size_t, size_t>, StoredTable> tables;
  // How many of each kind have been named.
  std::map<std::string, int> kinds;
  std::map<std::string, int> unnamed_stores;
  // The first error that was passed to Refuse.
  absl::Status mistake;
};

// The sink that writes a repartition topic is the node just before the topic's source.
inline size_t SinkOf(size_t repartition_source) { return repartition_source - 1; }

// The sources whose records reach the node, directly or through repartition topics.
std::set<size_t> OriginsOf(const Graph& graph, size_t node);

// Adds a node that `from` feeds, and returns its first outlet with the codecs of `from`.
Flow Attach(const Flow& from, NodeSpec spec);
// Makes `from` feed a node that already exists.
void Connect(const Flow& from, const Flow& to, size_t inlet);
// Returns `flow` in a form that may meet `other` at one operator. If `other` comes from `flow`
// through a repartition topic, the records of `flow` have to wait for those of `other`. They then
// wait in a repartition topic of their own, because memory is limited.
Flow ReadyToMeet(const Flow& flow, const Flow& other);
// Returns whether both flows belong to one topology. If not, records that as a mistake.
bool CheckSameGraph(const Flow& a, const Flow& b);
// Records a mistake if a codec is null.
void RequireCodecs(Graph& graph, const std::string& what, const SharedCodec& keys,
                   const SharedCodec& values);
// Repartitions if the keys have changed, with `keys` as their codec if that is not null.
Flow Partitioned(Flow flow, const SharedCodec& keys = nullptr);

// Adds a repartition topic whose sink is `sink`, and returns the records that are read from it.
Flow AddTopicHop(const Flow& from, const std::string& name, NodeSpec sink = {});

// Times and durations stay below this, so that sums of a few do not overflow.
inline constexpr int64_t kMillisMax = int64_t{1} << 60;
inline constexpr int64_t kEndOfTime = INT64_MAX;
// Converts to milliseconds. Records a mistake in `graph` if the result is less than `least`.
int64_t Millis(Graph& graph, const char* what, absl::Duration duration, int64_t least);

// Sets of nodes that can be joined together. The lowest node of a set is its leader.
class NodeSets {
 public:
  explicit NodeSets(size_t count);

  size_t LeaderOf(size_t node) const { return leaders_[node]; }
  void Link(size_t a, size_t b);

 private:
  std::vector<size_t> leaders_;
};

// The nodes that are linked by edges or stores, and so run in one task. Sorted.
using Subgraph = std::vector<size_t>;
std::vector<Subgraph> Divide(const Graph& graph);

// Implements Topology::Describe.
std::string DescribeGraph(const Graph& graph);

}  // namespace inlog::streams::internal
