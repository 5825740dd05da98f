#include "listener/listener_state.h"

#include "base/check.h"

namespace inlog::internal {

void ListenerState::Pause() {
  const ScopedLock lock(mutex_);
  all_paused_ = true;
}

void ListenerState::Pause(const TopicPartition& partition) {
  const ScopedLock lock(mutex_);
  paused_.insert(partition);
}

void ListenerState::Resume() {
  const ScopedLock lock(mutex_);
  all_paused_ = false;
  paused_.clear();
  for (auto& [member_partition, entry] : held_) {
    if (entry.awaits_order()) entry.order = Order::kRetry;
  }
}

void ListenerState::Resume(const TopicPartition& partition) {
  const ScopedLock lock(mutex_);
  paused_.erase(partition);
  OrderLocked(partition, Order::kRetry);
}

absl::Status ListenerState::Skip(const TopicPartition& partition) {
  const ScopedLock lock(mutex_);
  if (OrderLocked(partition, Order::kSkip)) return absl::OkStatus();
  return MakeError(Reason::kMisuse, "there is nothing to skip: this listener is not stuck in " +
                                        partition.ToString());
}

bool ListenerState::OrderLocked(const TopicPartition& partition, Order order) {
  for (auto at = held_.lower_bound({partition, 0});
       at != held_.end() && at->first.first == partition; ++at) {
    if (!at->second.awaits_order()) continue;
    at->second.order = order;
    return true;
  }
  return false;
}

std::vector<TopicPartition> ListenerState::assignment() const {
  const ScopedLock lock(mutex_);
  std::vector<TopicPartition> names;
  for (const auto& [member_partition, entry] : held_) {
    if (names.empty() || names.back() != member_partition.first)
      names.push_back(member_partition.first);
  }
  return names;
}

absl::Status ListenerState::FirstTrouble() const {
  const ScopedLock lock(mutex_);
  for (const auto& [member_partition, entry] : held_) {
    if (entry.awaits_order()) return entry.stuck;
    if (!entry.read_error.ok()) return entry.read_error;
  }
  return poll_errors_.empty() ? absl::OkStatus() : poll_errors_.begin()->second;
}

void ListenerState::SetPollError(int32_t member, absl::Status error) {
  const ScopedLock lock(mutex_);
  poll_errors_.erase(member);
  if (!error.ok()) poll_errors_.emplace(member, std::move(error));
}

std::optional<std::vector<TopicPartition>> ListenerState::PausedPartitions() const {
  const ScopedLock lock(mutex_);
  if (all_paused_) return std::nullopt;
  return std::vector(paused_.begin(), paused_.end());
}

void ListenerState::Add(const MemberPartition& member_partition) {
  const ScopedLock lock(mutex_);
  const bool added = held_.try_emplace(member_partition).second;
  INLOG_CHECK(added);
}

void ListenerState::Remove(const MemberPartition& member_partition) {
  const ScopedLock lock(mutex_);
  const size_t removed = held_.erase(member_partition);
  INLOG_CHECK(removed == 1);
}

void ListenerState::SetStuck(const MemberPartition& member_partition, absl::Status why) {
  const ScopedLock lock(mutex_);
  Entry& entry = held_.at(member_partition);
  if (why.ok()) entry.order = Order::kNone;
  entry.stuck = std::move(why);
}

void ListenerState::SetReadError(const MemberPartition& member_partition, absl::Status error) {
  const ScopedLock lock(mutex_);
  held_.at(member_partition).read_error = std::move(error);
}

ListenerState::Requests ListenerState::TakeRequests(const MemberPartition& member_partition) {
  const ScopedLock lock(mutex_);
  Entry& entry = held_.at(member_partition);
  // Only a partition that is stuck takes an order.
  INLOG_CHECK(entry.order == Order::kNone || !entry.stuck.ok());
  const Requests requests{all_paused_ || paused_.contains(member_partition.first), entry.order};
  if (requests.order != Order::kNone) entry = {};
  return requests;
}

}  // namespace inlog::internal
