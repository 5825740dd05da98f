// A topology as text, and as a Mermaid chart.
#include "absl/strings/ascii.h"
#include "absl/strings/str_join.h"
#include "base/formatted.h"
#include "inlog/streams/topology.h"
#include "streams/graph.h"

namespace inlog::streams {
namespace {

using internal::NodeSpec;

// Any character that could end the label or be read as markup becomes a character reference.
std::string Label(std::string_view text) {
  std::string label = "\"";
  for (const char byte : text) {
    const auto code = static_cast<uint8_t>(byte);
    const bool plain = absl::ascii_isalnum(code) || code >= 0x80 ||
                       std::string_view(" .-_").find(byte) != std::string_view::npos;
    label += plain ? std::string(1, byte) : internal::Formatted("#%d;", code);
  }
  return label + (text.empty() ? " \"" : "\"");
}

}  // namespace

std::string internal::DescribeGraph(const Graph& graph) {
  std::string text;
  int number = 0;
  for (const Subgraph& part : Divide(graph)) {
    text += Formatted("sub-topology %d\n", number++);
    for (const size_t index : part) {
      const NodeSpec& node = graph.nodes[index];
      text += "  " + Escaped(node.name);
      if (node.source)
        text += (node.source->pattern ? " reads topics matching " : " reads ") +
                Escaped(node.source->topic);
      if (node.sink)
        text += " writes " + (node.choose_topic ? "the topic that each record chooses"
                                                : Escaped(node.sink->topic));
      if (!node.stores.empty()) text += " [" + Escaped(absl::StrJoin(node.stores, ", ")) + "]";
      if (!node.global_store.empty()) text += " [" + Escaped(node.global_store) + "]";
      const char* separator = " -> ";
      for (const Edge& edge : node.edges)
        text += std::exchange(separator, ", ") + Escaped(graph.nodes[edge.to].name);
      text += "\n";
    }
  }
  for (const auto& [store, topic] : graph.global_tables)
    text += Formatted("global table %s reads %s\n", Escaped(store), Escaped(topic));
  return text;
}

std::string Topology::Describe() const { return internal::DescribeGraph(*graph_); }

std::string Topology::ToMermaid() const {
  std::string parts;
  std::string shapes;
  std::string links;
  // Topics and stores are drawn once each, under ids that hold none of the application's text.
  std::map<std::string, std::string> ids;
  const auto id_of = [&](bool topic, const std::string& name) {
    const char* const kind = topic ? "t" : "s";
    const auto [at, added] =
        ids.emplace(kind + name, internal::Formatted("%s%d", kind, ids.size()));
    if (added) {
      shapes += internal::Formatted("  %s%s%s%s\n", at->second, topic ? "[/" : "[(", Label(name),
                                    topic ? "/]" : ")]");
    }
    return at->second;
  };
  int number = 0;
  for (const internal::Subgraph& part : internal::Divide(*graph_)) {
    parts += internal::Formatted("  subgraph p%1$d[\"sub-topology %1$d\"]\n", number++);
    for (const size_t index : part) {
      const NodeSpec& node = graph_->nodes[index];
      parts += internal::Formatted("    n%d(%s)\n", index, Label(node.name));
      if (node.source)
        links += internal::Formatted("  %s --> n%d\n", id_of(true, node.source->topic), index);
      if (node.sink && !node.choose_topic)
        links += internal::Formatted("  n%d --> %s\n", index, id_of(true, node.sink->topic));
      for (const std::string& store : node.stores)
        links += internal::Formatted("  n%d -.- %s\n", index, id_of(false, store));
      if (!node.global_store.empty())
        links += internal::Formatted("  n%d -.- %s\n", index, id_of(false, node.global_store));
      for (const internal::Edge& edge : node.edges)
        links += internal::Formatted("  n%d --> n%d\n", index, edge.to);
    }
    parts += "  end\n";
  }
  for (const auto& [store, topic] : graph_->global_tables) {
    const std::string from = id_of(true, topic);
    links += internal::Formatted("  %s --> %s\n", from, id_of(false, store));
  }
  return "flowchart TD\n" + parts + shapes + links;
}

}  // namespace inlog::streams
