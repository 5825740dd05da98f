#include "listener/listener_state.h"

namespace inlog::internal {

void Board::Pause() {
  const std::lock_guard lock(mutex_);
  all_paused_ = true;
}

void Board::Pause(const TopicPartition& partition) {
  const std::lock_guard lock(mutex_);
  paused_.insert(partition);
}

void Board::Resume() {
  const std::lock_guard lock(mutex_);
  all_paused_ = false;
  paused_.clear();
  for (auto& [holding, entry] : held_) {
    if (entry.awaits_order()) entry.order = Order::kRetry;
  }
}

void Board::Resume(const TopicPartition& partition) {
  const std::lock_guard lock(mutex_);
  paused_.erase(partition);
  OrderLocked(partition, Order::kRetry);
}

absl::Status Board::Skip(const TopicPartition& partition) {
  const std::lock_guard lock(mutex_);
  if (OrderLocked(partition, Order::kSkip)) return absl::OkStatus();
  return MakeError(Reason::kMisuse, "there is nothing to skip: this listener is not stuck in " +
                                        partition.ToString());
}

bool Board::OrderLocked(const TopicPartition& partition, Order order) {
  for (auto at = held_.lower_bound({partition, 0});
       at != held_.end() && at->first.first == partition; ++at) {
    if (!at->second.awaits_order()) continue;
    at->second.order = order;
    return true;
  }
  return false;
}

std::vector<TopicPartition> Board::assignment() const {
  const std::lock_guard lock(mutex_);
  std::vector<TopicPartition> names;
  for (const auto& [holding, entry] : held_) {
    if (names.empty() || names.back() != holding.first) names.push_back(holding.first);
  }
  return names;
}

absl::Status Board::FirstTrouble() const {
  const std::lock_guard lock(mutex_);
  for (const auto& [holding, entry] : held_) {
    if (entry.awaits_order()) return entry.stuck;
    if (!entry.read_error.ok()) return entry.read_error;
  }
  return absl::OkStatus();
}

void Board::Add(const Holding& holding) {
  const std::lock_guard lock(mutex_);
  held_.try_emplace(holding);
}

void Board::Remove(const Holding& holding) {
  const std::lock_guard lock(mutex_);
  held_.erase(holding);
}

void Board::SetStuck(const Holding& holding, absl::Status why) {
  const std::lock_guard lock(mutex_);
  Entry& entry = held_.at(holding);
  if (why.ok()) entry.order = Order::kNone;
  entry.stuck = std::move(why);
}

void Board::SetReadError(const Holding& holding, absl::Status error) {
  const std::lock_guard lock(mutex_);
  held_.at(holding).read_error = std::move(error);
}

Board::Wishes Board::TakeWishes(const Holding& holding) {
  const std::lock_guard lock(mutex_);
  Entry& entry = held_.at(holding);
  const Wishes wishes{all_paused_ || paused_.contains(holding.first), entry.order};
  if (wishes.order != Order::kNone) entry = {};
  return wishes;
}

}  // namespace inlog::internal
