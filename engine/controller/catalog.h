// The topics that exist now.
#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "base/lock.h"
#include "controller/topic.h"

namespace inlog::internal {

// Finds a topic by name or by id. It relies on its owner to Put each new version of a topic. Safe
// to call from any thread. Never waits.
template <typename PartitionType>
class BasicCatalog {
 public:
  using TopicPtr = std::shared_ptr<const BasicTopic<PartitionType>>;

  // Fails with kUnknownTopic, or with kInvalidTopicName if no topic could have the name.
  absl::StatusOr<TopicPtr> Find(std::string_view name) const;
  absl::StatusOr<std::shared_ptr<PartitionType>> Find(const TopicPartition& name) const;
  // Null if there is none.
  TopicPtr FindById(const TopicId& id) const;
  // The topic whose name equals `name` when '.' and '_' count as the same character, or null.
  TopicPtr FindCollision(std::string_view name) const;
  // Sorted by name.
  std::vector<TopicPtr> All() const;

  // Adds or replaces.
  void Put(TopicPtr topic);
  void Erase(const BasicTopic<PartitionType>& topic);

 private:
  mutable RankedMutex<Rank::kController> mutex_;
  std::map<std::string, TopicPtr, std::less<>> by_name_ INLOG_GUARDED_BY(mutex_);
  std::map<std::string, TopicPtr> by_folded_name_ INLOG_GUARDED_BY(mutex_);
  std::map<TopicId, TopicPtr> by_id_ INLOG_GUARDED_BY(mutex_);
};

using Catalog = BasicCatalog<Partition>;

}  // namespace inlog::internal
