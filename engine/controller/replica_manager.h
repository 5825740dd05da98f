// Implements Admin's moves of replicas and elections of leaders.
#pragma once

#include <vector>

#include "controller/partition_state_manager.h"

namespace inlog::internal {

// Checks each request, and relies on PartitionStateManager to store and apply it. Safe to call from
// any thread.
class ReplicaManager {
 public:
  ReplicaManager(ClusterState& cluster, PartitionStateManager& states)
      : cluster_(cluster), states_(states) {}

  absl::Status MoveReplicas(const TopicPartition& name, const BrokerIds& brokers);
  absl::Status SetReplicationFactor(std::string_view name, int32_t replication_factor);
  absl::Status CancelMove(const TopicPartition& name);
  absl::StatusOr<std::vector<TopicPartition>> ElectPreferredLeaders(std::string_view name);
  absl::Status ElectLeader(const TopicPartition& name, BrokerId broker);
  absl::Status ElectUncleanLeader(const TopicPartition& name);
  absl::Status AwaitInSync(Scheduler& caller, absl::Duration timeout);
  // For an engine that is opening. A follower in the in-sync set can lack acknowledged records, for
  // example if its disk was restored from an older copy. It holds back the high watermark until it
  // has copied them. This waits while such followers make progress, for at most replica_lag_max.
  absl::Status AwaitHighWatermarks();

 private:
  absl::Status Move(const Partitions& partitions, const std::vector<BrokerIds>& targets);
  // Fails if the budget cannot hold `bytes` more, even after every droppable record is dropped.
  absl::Status CheckRoom(int64_t bytes);

  ClusterState& cluster_;
  PartitionStateManager& states_;
};

}  // namespace inlog::internal
