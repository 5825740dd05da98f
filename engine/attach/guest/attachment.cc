#include "attach/guest/attachment.h"

namespace inlog::internal {

absl::StatusOr<std::shared_ptr<HolderLink>> Attachment::AwaitLink(
    const HolderLink* refused, Instant deadline, const std::atomic<bool>* interrupted) {
  absl::StatusOr<std::shared_ptr<HolderLink>> found = nullptr;
  INLOG_RETURN_IF_ERROR(runtime->status());
  const absl::Status waited = runtime->Await(link_changed_, deadline, [&] {
    const ScopedLock lock(mutex_);
    if (!out_of_reach_.ok()) found = out_of_reach_;
    if (link_ != nullptr && link_.get() != refused && !link_->ended()) found = link_;
    return !found.ok() || *found != nullptr || (interrupted != nullptr && interrupted->load());
  });
  if (!absl::IsDeadlineExceeded(waited)) INLOG_RETURN_IF_ERROR(waited);
  return found;
}

std::shared_ptr<HolderLink> Attachment::link() {
  const ScopedLock lock(mutex_);
  return link_;
}

void Attachment::SetLink(const absl::StatusOr<std::shared_ptr<HolderLink>>& link) {
  std::shared_ptr<HolderLink> other = link.value_or(nullptr);
  {
    const ScopedLock lock(mutex_);
    link_.swap(other);
    out_of_reach_ = WithMayBeWritten(link.status(), false);
  }
  link_changed_.Notify();
  ForgetTopics();
  for (const std::shared_ptr<GuestHandle>& handle : handles()) handle->OnHolderChanged();
}

absl::StatusOr<std::shared_ptr<const RemoteTopic>> Attachment::FindOrCreateTopic(
    std::string_view name) {
  // Other processes can change a topic, and nothing tells this one.
  constexpr absl::Duration kTopicAgeMax = absl::Seconds(1);
  ScopedLock lock(mutex_);
  const uint64_t forgotten_before = topics_forgotten_;
  lock.unlock();
  INLOG_ASSIGN_OR_RETURN(const TopicLimits limits,
                         Call<&SessionCalls::FindTopic>(IfInDoubt::kRepeat, name));
  INLOG_ASSIGN_OR_RETURN(const TopicConfig config, ParseTopicConfig(limits.settings));
  if (limits.partitions < 1) return NoSuchTopic(name);
  RemoteTopic::PartitionList partitions;
  for (int32_t number = 0; number < limits.partitions; ++number)
    partitions.push_back(
        std::make_shared<TopicPartition>(TopicPartition{std::string(name), number}));
  const auto topic = std::make_shared<const RemoteTopic>(
      NewTopicRow(std::string(name), {}, limits.partitions), config, std::move(partitions));

  lock.lock();
  topic->outdated = topics_forgotten_ != forgotten_before;
  if (topics_.empty())
    worker.PostAt(env.scheduler->Now() + kTopicAgeMax, [this] { ForgetTopics(); });
  topics_.push_back(topic);
  return topic;
}

void Attachment::ForgetTopics() {
  const ScopedLock lock(mutex_);
  ++topics_forgotten_;
  for (const std::shared_ptr<const RemoteTopic>& topic : topics_) topic->outdated = true;
  topics_.clear();
}

absl::Status Attachment::Register(int64_t number, std::weak_ptr<GuestHandle> handle) {
  const ScopedLock lock(mutex_);
  INLOG_RETURN_IF_ERROR(Enter());
  if (handles_.size() > 2 * handles_after_pruning_) {
    std::erase_if(handles_, [](const auto& entry) { return entry.second.expired(); });
    handles_after_pruning_ = handles_.size();
  }
  handles_[number] = std::move(handle);
  return absl::OkStatus();
}

std::shared_ptr<GuestHandle> Attachment::FindHandle(int64_t number) {
  const ScopedLock lock(mutex_);
  const auto found = handles_.find(number);
  return found == handles_.end() ? nullptr : found->second.lock();
}

std::vector<std::shared_ptr<GuestHandle>> Attachment::handles() {
  std::vector<std::shared_ptr<GuestHandle>> all;
  const ScopedLock lock(mutex_);
  all.reserve(handles_.size());
  for (const auto& [number, known] : handles_) {
    if (std::shared_ptr<GuestHandle> handle = known.lock()) all.push_back(std::move(handle));
  }
  return all;
}

}  // namespace inlog::internal
