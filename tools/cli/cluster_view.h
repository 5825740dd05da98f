// Questions that several commands ask of an engine.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "inlog/engine.h"

namespace inlog::cli {

// The one that is named, or all.
absl::StatusOr<std::vector<TopicDescription>> DescribeTopics(
    Admin& admin, const std::optional<std::string>& name = std::nullopt);
// Those that are named, or all.
absl::StatusOr<std::vector<GroupDescription>> DescribeGroups(
    Admin& admin, const std::vector<std::string>& names = {});
// In the order given. Fails if one of them does not exist.
absl::StatusOr<std::vector<PartitionDescription>> DescribePartitions(
    Admin& admin, const std::vector<TopicPartition>& partitions);

// Counts of partitions.
struct BrokerLoad {
  int64_t leaders = 0;
  int64_t replicas = 0;
  int64_t in_sync = 0;
};
std::map<BrokerId, BrokerLoad> LoadsOf(const std::vector<TopicDescription>& topics);

// "orders-0", ...
std::vector<std::string> NamesOf(const std::vector<TopicPartition>& partitions);
// Kafka's word for it.
const char* StateName(GroupState state);

// Waits, with a progress bar, for the replicas on running brokers to catch up and for moves to end.
// Gives up without an error at a signal, and if a move needs a broker that is offline.
absl::Status AwaitInSync(Engine& engine);

}  // namespace inlog::cli
