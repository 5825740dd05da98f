// Where an operator keeps its state.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "inlog/serde.h"

namespace inlog::streams {

// With either kind, every change is also written to the topic "<application>-<store>-changelog".
enum class Storage : uint8_t {
  kRocksDb,  // In a store of the cluster's Runtime. It may be far larger than memory.
  kMemory,   // Read back from the changelog whenever its task starts.
};

template <typename V>
struct StoreOptions {
  // Must be unique in the topology, and use only the characters allowed in a topic's name. Empty:
  // the operator's kind and a number, such as "count-1". That number changes if an operator of the
  // same kind is added earlier, so name the stores of a topology that will change.
  std::string name{};
  Storage storage = Storage::kRocksDb;
  // Unset: the serde that the values came with, or else their DefaultSerde.
  std::optional<Serde<V>> values{};
};

}  // namespace inlog::streams
