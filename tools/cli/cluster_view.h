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

// Describes the named topic, or all topics if there is no name.
absl::StatusOr<std::vector<TopicDescription>> DescribeTopics(
    Admin& admin, const std::optional<std::string>& name = std::nullopt);
// These two describe the named groups, or all groups if there are no names.
absl::StatusOr<std::vector<GroupDescription>> DescribeGroups(
    Admin& admin, const std::vector<std::string>& names = {});
absl::StatusOr<std::vector<ShareGroupDescription>> DescribeShareGroups(
    Admin& admin, const std::vector<std::string>& names = {});
// Fails if the engine is attached to a holder that is gone.
absl::StatusOr<std::vector<BrokerDescription>> DescribeBrokers(Engine& engine);
// In the order given. Fails if one of them does not exist.
absl::StatusOr<std::vector<PartitionDescription>> DescribePartitions(
    Admin& admin, const std::vector<TopicPartition>& partitions);

// The error for an answer that is empty because the engine has lost its holder.
absl::Status HolderLeft();

// Counts of partitions.
struct BrokerLoad {
  int64_t leaders = 0;
  int64_t replicas = 0;
  int64_t in_sync = 0;
};
std::map<BrokerId, BrokerLoad> LoadsOf(const std::vector<TopicDescription>& topics);

// "orders-0", ...
std::vector<std::string> NamesOf(const std::vector<TopicPartition>& partitions);
// Kafka's name for the state.
const char* StateName(GroupState state);

// Waits, with a progress bar, until the replicas on running brokers have caught up and all moves
// have ended. Returns OK early on a signal, or if a move needs a broker that is offline.
absl::Status AwaitInSync(Engine& engine);
// Waits, with a progress bar, until the topic's key index is built, if it has one. Returns OK early
// on a signal. Fails if the building makes no progress.
absl::Status AwaitKeyIndex(Cluster& cluster, const std::string& topic);

}  // namespace inlog::cli
