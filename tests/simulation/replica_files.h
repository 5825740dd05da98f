// The state of a partition's replicas, found without the public API.
#pragma once

#include <optional>
#include <string>

#include "inlog/testing/harness.h"

namespace inlog::scenario {

// Relative to the engine's directory.
std::string ReplicaDirectory(BrokerId broker, const TopicPartition& partition);

// Nothing if every in-sync replica has each batch below the high watermark, byte for byte the same.
std::optional<std::string> FindDisagreement(testing::TestDisk& disk, const std::string& topic,
                                            const PartitionDescription& partition);

// The size of the smallest in-sync set, or `most` if that is less. Unlike Admin::DescribeTopic, it
// waits for a change that is being stored, and no task runs between its reading and its return.
absl::StatusOr<size_t> FewestInSync(Engine& engine, size_t most);

}  // namespace inlog::scenario
