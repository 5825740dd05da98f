// What the replicas of a partition hold, going by their files and not by the engine.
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

}  // namespace inlog::scenario
