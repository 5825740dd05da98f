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
typename Map::mapped_type FindOrNull(const Map& topics, const Key& key) {
  const auto found = topics.find(key);
  return found == topics.end() ? nullptr : found->second;
}

}  // namespace

template <typename P>
auto BasicCatalog<P>::Find(std::string_view name) const -> absl::StatusOr<TopicPtr> {
  const ScopedLock lock(mutex_);
  if (TopicPtr topic = FindOrNull(by_name_, name)) return topic;
  return NoSuchTopic(name);
}

template <typename P>
auto BasicCatalog<P>::Find(const TopicPartition& name) const -> absl::StatusOr<std::shared_ptr<P>> {
  INLOG_ASSIGN_OR_RETURN(const TopicPtr topic, Find(name.topic));
  return topic->FindPartition(name.partition);
}

template <typename P>
auto BasicCatalog<P>::FindById(const TopicId& id) const -> TopicPtr {
  const ScopedLock lock(mutex_);
  return FindOrNull(by_id_, id);
}

template <typename P>
auto BasicCatalog<P>::FindCollision(std::string_view name) const -> TopicPtr {
  const ScopedLock lock(mutex_);
  return FindOrNull(by_folded_name_, Folded(name));
}

template <typename P>
auto BasicCatalog<P>::All() const -> std::vector<TopicPtr> {
  const ScopedLock lock(mutex_);
  std::vector<TopicPtr> topics;
  topics.reserve(by_name_.size());
  for (const auto& [name, topic] : by_name_) topics.push_back(topic);
  return topics;
}

template <typename P>
void BasicCatalog<P>::Put(TopicPtr topic) {
  const ScopedLock lock(mutex_);
  TopicPtr& named = by_name_[topic->row.name];
  if (named != nullptr) named->outdated = true;
  named = std::move(topic);
  by_folded_name_[Folded(named->row.name)] = named;
  by_id_[named->row.id] = named;
}

template <typename P>
void BasicCatalog<P>::Erase(const BasicTopic<P>& topic) {
  const ScopedLock lock(mutex_);
  topic.outdated = true;
  by_id_.erase(topic.row.id);
  by_folded_name_.erase(Folded(topic.row.name));
  by_name_.erase(topic.row.name);
}

template class BasicCatalog<Partition>;
template class BasicCatalog<ReadablePartition>;

}  // namespace inlog::internal
