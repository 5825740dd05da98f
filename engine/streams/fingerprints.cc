// Finds what each store and repartition topic of a topology holds, and where that comes from.
//
// A store's upstream is an expression such as `count [rekeyed [topic "visits"]]`. It has the source
// topics, and the operators that keep or look up state, or change keys. All other operators, and
// repartition topics, pass on what they get. The text is stored, so a change to it needs a new
// manifest format.
#include <algorithm>
#include <set>

#include "streams/manifest.h"
#include "streams/type_names.h"

namespace inlog::streams::internal {
namespace {

// The expressions for the flows that are merged at one point.
using Origins = std::set<std::string>;

template <typename Texts>
std::string Listed(const Texts& texts, std::string_view separator) {
  std::string all;
  for (const std::string& text : texts) all.append(all.empty() ? "" : separator).append(text);
  return all;
}

class UpstreamWalk {
 public:
  // Everything that feeds a node comes before it in the graph, so one pass is enough.
  explicit UpstreamWalk(const Graph& graph) : graph_(graph), inlets_(graph.nodes.size()) {
    for (size_t node = 0; node < graph.nodes.size(); ++node) Visit(node);
  }

  Fingerprint FingerprintOf(const StoreSpec& store) {
    Fingerprint fingerprint{store.holds, StableName(*store.keys->type),
                            StableName(*store.values->type)};
    const auto owner = owners_.find(store.name);
    if (owner == owners_.end()) {
      fingerprint.upstream = Listed(processed_[store.name], " and ");
      return fingerprint;
    }
    fingerprint.upstream = owner->second.upstream;
    // A join's store has the values of both sides, and its spec has the codec of only the left.
    if (const SharedCodec& right = right_values_[owner->second.node];
        right != nullptr && store.layout == Layout::kPrivate)
      fingerprint.value_type += " and " + StableName(*right->type);
    return fingerprint;
  }

  // For the source of a repartition topic.
  Fingerprint FingerprintOf(const NodeSpec& node) {
    const Source& source = *node.source;
    Fingerprint fingerprint{"", StableName(*source.keys->type), StableName(*source.values->type),
                            Listed(repartitioned_[source.topic], " and ")};
    for (const SharedCodec& codec : node.packed)
      fingerprint.value_type += " with " + StableName(*codec->type);
    return fingerprint;
  }

 private:
  // The operator that a store was made for. It is the first that names the store.
  struct Owner {
    size_t node = 0;
    std::string upstream{};
    Origins output{};
  };

  void Visit(size_t index) {
    const NodeSpec& node = graph_.nodes[index];
    Origins& first = inlets_[index][0];
    if (node.source)
      first = node.internal ? repartitioned_[node.source->topic] : Read(*node.source);
    if (node.sink && node.internal)
      repartitioned_[node.sink->topic].insert(first.begin(), first.end());
    const Origins output = OutputOf(index);
    for (const Edge& edge : node.edges) {
      if (edge.inlet == 1) right_values_[edge.to] = edge.values;
      Origins& next = inlets_[edge.to][edge.inlet];
      // A branch only filters, but the final results of windows are not their updates.
      if (edge.outlet == 0 || node.stores.empty()) {
        next.insert(output.begin(), output.end());
      } else {
        next.insert(Formatted("output %d of %s", edge.outlet + 1, Listed(output, " and ")));
      }
    }
  }

  static Origins Read(const Source& source) { return {"topic " + Quote(source.topic)}; }

  Origins OutputOf(size_t index) {
    const NodeSpec& node = graph_.nodes[index];
    std::vector<std::string> inputs;
    for (const auto& [inlet, origins] : inlets_[index]) inputs.push_back(Listed(origins, " and "));
    const Origins& first = inlets_[index][0];
    if (!node.global_store.empty()) {
      inputs.push_back("topic " + Quote(graph_.global_tables.at(node.global_store)));
      return Apply("global join", inputs);
    }
    if (node.stores.empty()) return node.rekeys ? Apply("rekeyed", inputs) : first;
    if (node.is_processor) {
      for (const std::string& store : node.stores)
        processed_[store].insert(first.begin(), first.end());
      return Apply(node.rekeys ? "rekeying processor" : "processor", inputs);
    }

    std::vector<std::string> own;
    for (const std::string& store : node.stores) {
      const auto owner = owners_.find(store);
      if (owner == owners_.end()) {
        own.push_back(store);
      } else if (std::string table = Listed(owner->second.output, " and ");
                 std::ranges::count(inputs, table) == 0) {
        inputs.push_back(std::move(table));
      }
    }
    const std::string kind = own.empty() ? "join" : graph_.stores.at(own.front()).holds;
    // A table passes on every change, so it may be materialized at any time.
    Origins output = kind == "table" ? first : Apply(kind, inputs);
    for (const std::string& store : own) owners_[store] = {index, Listed(inputs, " with "), output};
    return output;
  }

  static Origins Apply(const std::string& kind, const std::vector<std::string>& inputs) {
    // Each join of a flow with itself doubles the text.
    constexpr size_t kBytesMax = 2000;
    std::string text = Listed(inputs, " with ");
    // The hash of keys is Kafka's, so it never changes.
    if (text.size() > kBytesMax)
      text = Formatted("operators with the hash %08x", PartitionForKey(text, INT32_MAX));
    return {Formatted("%s [%s]", kind, text)};
  }

  const Graph& graph_;
  // By node and inlet.
  std::vector<std::map<size_t, Origins>> inlets_;
  std::map<size_t, SharedCodec> right_values_;
  // By topic.
  std::map<std::string, Origins> repartitioned_;
  // These two are by store. `processed_` has the inputs of the processors that name it.
  std::map<std::string, Owner> owners_;
  std::map<std::string, Origins> processed_;
};

// The recorded text comes from a topic, so it may hold any bytes.
std::string Printable(std::string text) {
  std::ranges::replace_if(
      text, [](char byte) { return static_cast<uint8_t>(byte) < ' ' || byte == '\x7f'; }, '?');
  return text;
}

}  // namespace

std::string Difference(const Fingerprint& was, const Fingerprint& is) {
  std::string change;
  const auto compare = [&](const char* had, const char* has, std::string Fingerprint::* part) {
    if (was.*part == is.*part) return;
    change += Formatted("%s%s %s, and now %s %s", change.empty() ? "" : "; it ", had,
                        Printable(was.*part), has, Printable(is.*part));
  };
  compare("held", "holds", &Fingerprint::holds);
  compare("had keys of the type", "has", &Fingerprint::key_type);
  compare("had values of the type", "has", &Fingerprint::value_type);
  compare("came from", "comes from", &Fingerprint::upstream);
  return change;
}

Manifest ManifestOf(const Plan& plan) {
  Manifest manifest{DescribeGraph(plan.graph)};
  UpstreamWalk walk(plan.graph);
  for (const Subtopology& part : plan.subtopologies) {
    std::vector<std::string> topics;
    for (const std::string& topic : part.reads) {
      if (!plan.IsRepartitionTopic(topic)) continue;
      topics.push_back(topic);
      manifest.repartition_topics[topic].fingerprint =
          walk.FingerprintOf(plan.graph.nodes[plan.InputOf(topic).node]);
    }
    for (const std::string& name : part.stores) {
      const StoreSpec& store = plan.graph.stores.at(name);
      manifest.stores[name] = {plan.ChangelogOf(name), /*in_use=*/true,           store.numbered,
                               store.storage,          walk.FingerprintOf(store), topics};
    }
  }
  for (const auto& [name, topic] : plan.graph.global_tables) {
    const StoreSpec& store = plan.graph.stores.at(name);
    Manifest::StoreEntry& table = manifest.global_tables[name];
    table = {.storage = store.storage, .fingerprint = walk.FingerprintOf(store)};
    table.fingerprint.upstream = "topic " + Quote(topic);
  }
  return manifest;
}

}  // namespace inlog::streams::internal
