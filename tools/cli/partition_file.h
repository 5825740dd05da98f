// The JSON that Kafka's admin tools read:
// {"version":1,"partitions":[{"topic":"t","partition":0,"offset":5,"replicas":[1,2]}]}
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "inlog/types.h"

namespace inlog::cli {

struct PartitionEntry {
  TopicPartition partition{};
  std::optional<Offset> offset{};
  std::vector<BrokerId> replicas{};
};

// The result has at least one entry, and no partition twice.
absl::StatusOr<std::vector<PartitionEntry>> ReadPartitionFile(const std::string& path);
// Reads the names from {"version":1,"topics":[{"topic":"t"}]}.
absl::StatusOr<std::vector<std::string>> ReadTopicFile(const std::string& path);

// Formats the entries with their replicas, on one line.
std::string FormatPartitionFile(const std::vector<PartitionEntry>& entries);
std::vector<TopicPartition> PartitionsOf(const std::vector<PartitionEntry>& entries);

}  // namespace inlog::cli
