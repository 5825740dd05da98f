// A topology as data. Each task builds its operators from this description.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "inlog/streams/internal/flow.h"
#include "streams/errors.h"

namespace inlog::streams::internal {

class Node;
struct TaskContext;

enum class Layout : uint8_t { kKeyValue, kTimeWindows, kSessions, kJoin };

struct StoreSpec {
  std::string name{};
  Storage storage = Storage::kRocksDb;
  Layout layout = Layout::kKeyValue;
  SharedCodec keys{};
  SharedCodec values{};
  // The operator that writes the rows, with each parameter that gives them their meaning.
  std::string holds{};
  // If false, a table looks up the previous value only for a deletion.
  bool wants_values_before = false;
  // The application gave no name, so the name has a number.
  bool numbered = false;
};

struct Edge {
  size_t outlet = 0;
  size_t to = 0;
  // 1 for the right side of a join.
  size_t inlet = 0;
  SharedCodec values{};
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
  // The node is the application's own processor, and the application has named its stores.
  bool is_processor = false;
  bool rekeys = false;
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
  // By node and outlet.
  std::map<std::pair<size_t, size_t>, StoredTable> tables;
  // How many of each kind have been named.
  std::map<std::string, int> kinds;
  std::map<std::string, int> unnamed_stores;
  // The first error that was passed to Refuse.
  absl::Status mistake;
};

// Adds a node that `from` feeds, and returns its first outlet with the codecs of `from`.
Flow Attach(const Flow& from, NodeSpec spec);
// Makes `from` feed a node that already exists.
void Connect(const Flow& from, const Flow& to, size_t inlet);
// Returns whether both flows belong to one topology. If not, records that as a mistake.
bool CheckSameGraph(const Flow& a, const Flow& b);
// Repartitions if the keys have changed, with `keys` as their codec if that is not null.
Flow Partitioned(Flow flow, const SharedCodec& keys = nullptr);

// Times and durations stay below this, so that sums of a few do not overflow.
inline constexpr int64_t kMillisMax = int64_t{1} << 60;
// Converts to milliseconds. Records a mistake in `graph` if the result is less than `least`.
int64_t Millis(Graph& graph, const char* what, absl::Duration duration, int64_t least);

// The nodes that are linked by edges or stores, and so run in one task. Sorted.
using Subgraph = std::vector<size_t>;
std::vector<Subgraph> Divide(const Graph& graph);

// Implements Topology::Describe.
std::string DescribeGraph(const Graph& graph);

}  // namespace inlog::streams::internal
