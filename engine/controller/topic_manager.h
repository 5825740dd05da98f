// Implements Admin's changes to topics.
#pragma once

#include <string>
#include <vector>

#include "controller/partition_state_manager.h"
#include "inlog/admin.h"

namespace inlog::internal {

// These need the cluster's lock.
absl::Status CheckReplicas(const BrokerSet& brokers, const BrokerIds& replicas);
absl::Status CheckReplicationFactor(const BrokerSet& brokers, int32_t replication_factor);

// Creates, alters, grows and deletes topics. It stores each change in the metadata before the
// catalog shows it, and relies on pending-deletion rows to clean up after a crash. Safe to call
// from any thread.
class TopicManager {
 public:
  TopicManager(ClusterState& cluster, PartitionStateManager& states)
      : cluster_(cluster), states_(states) {}

  // Fills the catalog from the store. The partitions have no open replicas yet.
  absl::Status Load();

  absl::Status CreateTopic(const TopicSpec& spec, bool if_absent);
  absl::Status AlterTopic(std::string_view name, const Settings& set,
                          const std::vector<std::string>& unset);
  // An import moves no keys: it adds a partition that the records' source already had.
  absl::Status AddPartitions(std::string_view name, int32_t total, bool moves_keys);
  absl::Status DeleteTopic(std::string_view name);

  // Set once, before any change. Called with no lock held, after a topic was created, grown or
  // deleted.
  std::function<void(const std::string& name, bool deleted)> on_topic_changed;
  // Set once, before any change. Called for each partition that is created with a key index, gets
  // one or loses it. Must not wait.
  std::function<void(const std::shared_ptr<Partition>&)> on_key_index_changed;

 private:
  // These take the cluster's lock.
  absl::Status Create(const TopicSpec& spec, bool if_absent);
  absl::Status GrowTo(std::string_view name, int32_t total, bool moves_keys);
  absl::Status Delete(std::string_view name);

  std::shared_ptr<Partition> NewPartition(const TopicRow& row, const TopicConfig& config,
                                          PartitionRow state);
  // The initial states of the topic's partitions, from number `first` on.
  absl::StatusOr<std::vector<PartitionRow>> Place(const TopicRow& row, size_t first,
                                                  const std::vector<BrokerIds>& assignment,
                                                  size_t replicas);
  // Stores `row` as the topic's row, and creates the partitions that are not yet in `partitions`.
  absl::Status Grow(const TopicRow& row, const TopicConfig& config, Partitions partitions,
                    const std::vector<BrokerIds>& assignment, size_t replicas);

  ClusterState& cluster_;
  PartitionStateManager& states_;
  // How many partitions have been loaded or created. Used to spread new ones over the brokers.
  size_t placed_ = 0;
  // The cleaner's timer is known to run. It stops only once no topic needs cleaning.
  bool cleaner_started_ = false;
};

}  // namespace inlog::internal
