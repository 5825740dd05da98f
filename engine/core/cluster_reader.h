// What clients can ask about a cluster. The engine that owns the directory answers from its live
// parts, and a read-only engine answers from a snapshot.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/partition_id.h"
#include "controller/catalog.h"
#include "inlog/admin.h"
#include "inlog/key_query.h"
#include "metadata/share_tables.h"

namespace inlog::internal {

// Lets consumers and Admin run the same code in both kinds of engine. Safe to call from any thread.
// Only AwaitAccepted waits.
class ClusterReader {
 public:
  virtual ~ClusterReader() = default;

  // Sorted.
  virtual std::vector<std::string> ListTopics() const = 0;
  // These two fail as Catalog::Find does.
  virtual absl::StatusOr<std::shared_ptr<const ReadableTopic>> FindTopic(
      std::string_view name) const = 0;
  virtual absl::StatusOr<std::shared_ptr<ReadablePartition>> FindPartition(
      const TopicPartition& name) const = 0;
  // Also fails if the topic has no key index.
  virtual absl::StatusOr<std::shared_ptr<ReadablePartition>> FindPartitionOfKey(
      const KeyQuery& query) const = 0;
  // Null if there is no such partition.
  virtual std::shared_ptr<ReadablePartition> FindPartitionById(const PartitionId& id) const = 0;

  // The groups that have members or committed offsets, sorted.
  virtual std::vector<std::string> ListGroups() const = 0;
  // Leaves out the group's offsets. An unknown group has no members.
  virtual GroupDescription DescribeMembers(const std::string& group) const = 0;
  // These two return only durable commits. OffsetsOf can include partitions of deleted topics.
  virtual std::vector<OffsetRow> OffsetsOf(const std::string& group) const = 0;
  virtual std::optional<OffsetRow> FindCommitted(const std::string& group,
                                                 const ReadablePartition& partition) const = 0;
  // Includes a commit that is still being stored. A partition's new owner starts from this offset.
  virtual std::optional<OffsetRow> FindAccepted(const std::string& group,
                                                const ReadablePartition& partition) const {
    return FindCommitted(group, partition);
  }
  // As FindAccepted, but first waits until a transaction that commits the offset is decided.
  virtual absl::StatusOr<std::optional<OffsetRow>> AwaitAccepted(const std::string& group,
                                                                 const ReadablePartition& partition,
                                                                 Scheduler& /*caller*/) const {
    return FindCommitted(group, partition);
  }

  // Sorted.
  virtual std::vector<std::string> ListShareGroups() const = 0;
  // The state can include partitions of deleted topics.
  virtual std::optional<ShareGroupState> FindShareGroup(std::string_view name) const = 0;

  virtual std::vector<TransactionDescription> ListTransactions() const = 0;
};

// Answers the questions about topics from a catalog.
template <typename PartitionType>
class CatalogReader : public ClusterReader {
 public:
  // `catalog` is not used until the first call, so it may be constructed after this object.
  explicit CatalogReader(const BasicCatalog<PartitionType>* catalog) : topics_(catalog) {}

  std::vector<std::string> ListTopics() const final {
    std::vector<std::string> names;
    for (const auto& topic : topics_->All()) names.push_back(topic->row.name);
    return names;
  }

  absl::StatusOr<std::shared_ptr<const ReadableTopic>> FindTopic(
      std::string_view name) const final {
    INLOG_ASSIGN_OR_RETURN(const auto topic, topics_->Find(name));
    return std::make_shared<const ReadableTopic>(
        topic->row, topic->config,
        ReadablePartitions(topic->partitions.begin(), topic->partitions.end()));
  }

  absl::StatusOr<std::shared_ptr<ReadablePartition>> FindPartition(
      const TopicPartition& name) const final {
    return topics_->Find(name);
  }

  absl::StatusOr<std::shared_ptr<ReadablePartition>> FindPartitionOfKey(
      const KeyQuery& query) const final {
    INLOG_ASSIGN_OR_RETURN(const auto topic, topics_->Find(query.topic));
    if (!topic->config.log.key_index) return NoKeyIndex(query.topic);
    return topic->FindPartition(
        query.partition ? *query.partition : PartitionForKey(query.key, topic->row.partitions));
  }

  std::shared_ptr<ReadablePartition> FindPartitionById(const PartitionId& id) const final {
    const auto& [topic_id, number] = id;
    const auto topic = topics_->FindById(topic_id);
    return topic == nullptr ? nullptr : topic->FindPartition(number).value_or(nullptr);
  }

 private:
  const BasicCatalog<PartitionType>* const topics_;
};

}  // namespace inlog::internal
