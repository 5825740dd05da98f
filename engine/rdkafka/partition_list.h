// rd_kafka_topic_partition_list_t. Clients read and write its fields, and put memory of their own
// from malloc() into them.
#pragma once

#include <memory>
#include <span>
#include <vector>

#include "inlog/types.h"
#include "rdkafka/abi.h"

namespace inlog::internal::rdkafka {

using ListEntry = rd_kafka_topic_partition_t;

struct PartitionListDeleter {
  void operator()(rd_kafka_topic_partition_list_t* list) const {
    rd_kafka_topic_partition_list_destroy(list);
  }
};
using PartitionList = std::unique_ptr<rd_kafka_topic_partition_list_t, PartitionListDeleter>;

// For these three, a null list is an empty one.
std::span<ListEntry> Entries(const rd_kafka_topic_partition_list_t* list);
PartitionList CopyOf(const rd_kafka_topic_partition_list_t* list);
std::vector<TopicPartition> NamesOf(const rd_kafka_topic_partition_list_t* list);

PartitionList ListOf(const std::vector<TopicPartition>& names);
// The reference is valid until the list grows again.
ListEntry& AddEntry(const PartitionList& list, const TopicPartition& name);

inline TopicPartition NameOf(const ListEntry& entry) { return {entry.topic, entry.partition}; }
CommittedOffset OffsetOf(const ListEntry& entry);
void SetOffset(ListEntry& entry, Offset offset, std::string_view metadata);

}  // namespace inlog::internal::rdkafka
