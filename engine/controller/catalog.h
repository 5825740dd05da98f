// The topics that exist now.
#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "controller/topic.h"

namespace inlog::internal {

// Safe to call from any thread. Never waits.
class Catalog {
 public:
  // Fails with kUnknownTopic, or with kInvalidTopicName if no topic could have the name.
  absl::StatusOr<std::shared_ptr<const Topic>> Find(std::string_view name) const;
  absl::StatusOr<std::shared_ptr<Partition>> Find(const TopicPartition& name) const;
  // Null if there is none.
  std::shared_ptr<const Topic> FindById(const TopicId& id) const;
  // The topic whose name is the same once '.' and '_' are taken as one, or null.
  std::shared_ptr<const Topic> FindCollision(std::string_view name) const;
  // Sorted by name.
  std::vector<std::shared_ptr<const Topic>> All() const;

  // Adds or replaces.
  void Put(std::shared_ptr<const Topic> topic);
  void Erase(const Topic& topic);

 private:
  mutable RankedMutex<Rank::kController> mutex_;
  std::map<std::string, std::shared_ptr<const Topic>, std::less<>> by_name_;
  std::map<std::string, std::shared_ptr<const Topic>> by_folded_name_;
  std::map<TopicId, std::shared_ptr<const Topic>> by_id_;
};

}  // namespace inlog::internal
