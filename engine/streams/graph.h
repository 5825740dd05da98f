// A topology as data: what each task builds its operators from.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "inlog/streams/flow.h"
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
  // Otherwise a table looks up the value before a change only if that is a deletion.
  bool wants_values_before = false;
};

struct Edge {
  size_t outlet = 0;
  size_t to = 0;
  // 1 for the right side of a join.
  size_t inlet = 0;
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
  // A sink has the codecs and the topic of one of these too.
  std::optional<Source> source{};
  std::optional<Source> sink{};
  // The topic is a repartition topic, whose name lacks the application's id.
  bool internal = false;
  std::optional<int32_t> partitions{};
  // The application has named its stores.
  bool is_processor = false;
};

struct Graph {
  // A table whose changes have been stored by the time that they leave `node`.
  struct StoredTable {
    size_t node = 0;
    std::string store{};
  };

  // A name such as "filter-2".
  std::string NextName(const std::string& kind);
  void Refuse(const absl::Status& error) { mistake.Update(error); }
  // Returns its name, which is made from `kind` if it has none.
  std::string AddStore(StoreSpec spec, const std::string& kind);

  std::vector<NodeSpec> nodes;
  std::map<std::string, StoreSpec, std::less<>> stores;
  // By node and outlet.
  std::map<std::pair<size_t, size_t>, StoredTable> tables;
  // How many of each kind have been named.
  std::map<std::string, int> kinds;
  std::map<std::string, int> unnamed_stores;
  // The first.
  absl::Status mistake;
};

// Adds a node that `from` feeds, and returns its first outlet with the codecs of `from`.
Flow Attach(const Flow& from, NodeSpec spec);
// Has `from` feed a node that is already there.
void Connect(const Flow& from, const Flow& to, size_t inlet);
// Whether the two are of one topology. If not, that is its mistake.
bool CheckSameGraph(const Flow& a, const Flow& b);
// Repartitions if the keys have changed, with `keys` as their codec if that is not null.
Flow Partitioned(Flow flow, const SharedCodec& keys = nullptr);

// Times and durations stay below this, so that sums of a few do not overflow.
inline constexpr int64_t kMillisMax = int64_t{1} << 60;
// Refuses one that is less than `least` milliseconds.
int64_t Millis(Graph& graph, const char* what, absl::Duration duration, int64_t least);

// The nodes that are linked by edges or stores, and so run in one task. Sorted.
using Subgraph = std::vector<size_t>;
std::vector<Subgraph> Divide(const Graph& graph);

}  // namespace inlog::streams::internal
