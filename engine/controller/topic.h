#pragma once

#include <atomic>
#include <memory>
#include <string>

#include "broker/partition.h"
#include "metadata/tables.h"
#include "metadata/topic_config.h"

namespace inlog::internal {

// A random id for a topic or a cluster.
TopicId RandomId(Scheduler& scheduler);

absl::Status CheckTopicName(std::string_view name);
// kUnknownTopic, or kInvalidTopicName if no topic could have the name.
absl::Status NoSuchTopic(std::string_view name);
[[gnu::cold]] absl::Status NoSuchPartition(std::string_view topic, int32_t partition,
                                           int64_t partitions);

// One version of a topic: its row, its parsed settings and its partitions. A change makes a new
// version, so readers need no lock.
template <typename PartitionType>
struct BasicTopic {
  using PartitionList = std::vector<std::shared_ptr<PartitionType>>;

  BasicTopic(TopicRow stored, const TopicConfig& parsed, PartitionList opened)
      : row(std::move(stored)), config(parsed), partitions(std::move(opened)) {}

  absl::StatusOr<std::shared_ptr<PartitionType>> FindPartition(int32_t partition) const {
    if (partition < 0 || partition >= row.partitions)
      return NoSuchPartition(row.name, partition, row.partitions);
    return partitions[static_cast<size_t>(partition)];
  }

  // The replication factor of the first partition, as Kafka's tools show it.
  size_t ReplicationFactor() const { return partitions.front()->state().Homes().size(); }

  const TopicRow row;
  const TopicConfig config;
  const PartitionList partitions;
  // Set once the topic has been changed or deleted, so that code that keeps this version knows to
  // look the topic up again.
  mutable std::atomic<bool> outdated{false};
};

using Topic = BasicTopic<Partition>;
using ReadableTopic = BasicTopic<ReadablePartition>;

}  // namespace inlog::internal
