// Admin's changes to topics: first in the metadata store, then on the brokers, then in the catalog.
#pragma once

#include <string>
#include <vector>

#include "controller/partition_state_manager.h"
#include "inlog/admin.h"

namespace inlog::internal {

// These need the turn.
absl::Status CheckReplicas(const BrokerSet& brokers, const BrokerIds& replicas);
absl::Status CheckReplicationFactor(const BrokerSet& brokers, int32_t replication_factor);

// Safe to call from any thread.
class TopicManager {
 public:
  TopicManager(ClusterState& cluster, PartitionStateManager& states)
      : cluster_(cluster), states_(states) {}

  // Fills the catalog from the store, with partitions that have no replica open yet.
  absl::Status Load();

  absl::Status CreateTopic(const TopicSpec& spec, bool if_absent);
  absl::Status AlterTopic(std::string_view name, const Settings& set,
                          const std::vector<std::string>& unset);
  absl::Status AddPartitions(std::string_view name, int32_t total);
  absl::Status DeleteTopic(std::string_view name);

  // Set once, before any change. Called with no lock held, after a topic was created, grown or
  // deleted.
  std::function<void(const std::string& name, bool deleted)> on_topic_changed;

 private:
  // These take the cluster's lock.
  absl::Status Create(const TopicSpec& spec, bool if_absent);
  absl::Status GrowTo(std::string_view name, int32_t total);
  absl::Status Delete(std::string_view name);

  std::shared_ptr<Partition> NewPartition(const TopicRow& row, const TopicConfig& config,
                                          PartitionRow state);
  // The first states of the topic's partitions from `first` on.
  absl::StatusOr<std::vector<PartitionRow>> Place(const TopicRow& row, size_t first,
                                                  const std::vector<BrokerIds>& assignment,
                                                  size_t replicas);
  // Makes `row` the topic's state, creating the partitions that it has beyond `partitions`.
  absl::Status Grow(const TopicRow& row, const TopicConfig& config, Partitions partitions,
                    const std::vector<BrokerIds>& assignment, size_t replicas);

  ClusterState& cluster_;
  PartitionStateManager& states_;
  // Counts the partitions that have been placed, for spreading the next.
  size_t placed_ = 0;
};

}  // namespace inlog::internal
