#include "controller/catalog.h"

#include <algorithm>

namespace inlog::internal {
namespace {

std::string Folded(std::string_view name) {
  std::string folded(name);
  std::replace(folded.begin(), folded.end(), '.', '_');
  return folded;
}

template <typename Map, typename Key>
std::shared_ptr<const Topic> FindOrNull(const Map& topics, const Key& key) {
  const auto found = topics.find(key);
  return found == topics.end() ? nullptr : found->second;
}

}  // namespace

absl::StatusOr<std::shared_ptr<const Topic>> Catalog::Find(std::string_view name) const {
  const std::lock_guard lock(mutex_);
  if (std::shared_ptr<const Topic> topic = FindOrNull(by_name_, name)) return topic;
  return NoSuchTopic(name);
}

absl::StatusOr<std::shared_ptr<Partition>> Catalog::Find(const TopicPartition& name) const {
  INLOG_ASSIGN_OR_RETURN(const std::shared_ptr<const Topic> topic, Find(name.topic));
  return topic->FindPartition(name.partition);
}

std::shared_ptr<const Topic> Catalog::FindById(const TopicId& id) const {
  const std::lock_guard lock(mutex_);
  return FindOrNull(by_id_, id);
}

std::shared_ptr<const Topic> Catalog::FindCollision(std::string_view name) const {
  const std::lock_guard lock(mutex_);
  return FindOrNull(by_folded_name_, Folded(name));
}

std::vector<std::shared_ptr<const Topic>> Catalog::All() const {
  const std::lock_guard lock(mutex_);
  std::vector<std::shared_ptr<const Topic>> topics;
  topics.reserve(by_name_.size());
  for (const auto& [name, topic] : by_name_) topics.push_back(topic);
  return topics;
}

void Catalog::Put(std::shared_ptr<const Topic> topic) {
  const std::lock_guard lock(mutex_);
  std::shared_ptr<const Topic>& named = by_name_[topic->row.name];
  if (named != nullptr) named->outdated = true;
  named = std::move(topic);
  by_folded_name_[Folded(named->row.name)] = named;
  by_id_[named->row.id] = named;
}

void Catalog::Erase(const Topic& topic) {
  const std::lock_guard lock(mutex_);
  topic.outdated = true;
  by_id_.erase(topic.row.id);
  by_folded_name_.erase(Folded(topic.row.name));
  by_name_.erase(topic.row.name);
}

}  // namespace inlog::internal
