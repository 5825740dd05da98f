// For building the operators that work on tables.
#pragma once

#include <string>
#include <utility>

#include "streams/node.h"

namespace inlog::streams::internal {

// Gives the table a store if it has none yet.
Graph::StoredTable Stored(const Flow& table);
// The changes of the table as they leave that store.
Flow ChangesOf(const Flow& table);

// For a key or value that may be null. Both throw.
inline Encoded BytesOrNull(const Codec& codec, const void* erased) {
  return erased != nullptr ? Encoded(BytesOf(codec, erased)) : Encoded();
}
inline const void* DecodeOrNull(const Codec& codec, NullableBytes bytes) {
  return bytes ? codec.decode(bytes) : nullptr;
}

// Adds a node of the type T, which keeps its results in a new store.
template <typename T, typename... Args>
Flow AddStoring(const Flow& from, const std::string& kind, StoreChoice store, Args... args) {
  Graph& graph = *from.graph;
  const std::string name = graph.AddStore(
      {std::move(store.name), store.storage, Layout::kKeyValue, from.keys, store.values}, kind);
  Flow flow = Attach(from, {graph.NextName(kind), {name}, FactoryOf<T>(name, std::move(args)...)});
  flow.values = std::move(store.values);
  graph.tables[{flow.node, 0}] = {flow.node, name};
  return flow;
}

}  // namespace inlog::streams::internal
