// The state through which the application and a listener's members communicate. The application
// records pauses, and orders to retry or skip. The members record which partitions they hold, and
// which of those are stuck.
#pragma once

#include <map>
#include <mutex>
#include <optional>
#include <set>
#include <utility>
#include <vector>

#include "base/lock.h"
#include "inlog/listener.h"

namespace inlog::internal {

// Safe to call from any thread.
class ListenerState {
 public:
  // A partition and the index of the member that holds it. The index is needed when a topic is
  // created again: one member can get the new partition before another member learns that it has
  // lost the old one.
  using MemberPartition = std::pair<TopicPartition, int32_t>;
  enum class Order : uint8_t { kNone, kRetry, kSkip };
  struct Requests {
    bool paused = false;
    Order order = Order::kNone;
  };

  // These five implement the Listener methods of the same names.
  void Pause();
  void Pause(const TopicPartition& partition);
  void Resume();
  void Resume(const TopicPartition& partition);
  absl::Status Skip(const TopicPartition& partition);
  std::vector<TopicPartition> assignment() const;
  // OK, or what is wrong with the first partition that is stuck or cannot be read.
  absl::Status FirstTrouble() const;

  // For a member of a share group. Nothing if the whole listener is paused.
  std::optional<std::vector<TopicPartition>> PausedPartitions() const;
  // For such a member whose polls keep failing. An OK status clears the error.
  void SetPollError(int32_t member, absl::Status error);

  void Add(const MemberPartition& member_partition);
  void Remove(const MemberPartition& member_partition);
  // An OK status means that the partition is no longer stuck, and cancels any pending order.
  void SetStuck(const MemberPartition& member_partition, absl::Status why);
  // For reads that keep failing, when there is nothing to skip. An OK status clears the error.
  void SetReadError(const MemberPartition& member_partition, absl::Status error);
  // Each order is returned only once.
  Requests TakeRequests(const MemberPartition& member_partition);

 private:
  struct Entry {
    absl::Status stuck{};
    absl::Status read_error{};
    Order order = Order::kNone;

    bool awaits_order() const { return !stuck.ok() && order == Order::kNone; }
  };

  // Returns whether the partition was stuck.
  bool OrderLocked(const TopicPartition& partition, Order order) INLOG_REQUIRES(mutex_);

  mutable std::mutex mutex_;
  bool all_paused_ INLOG_GUARDED_BY(mutex_) = false;
  std::set<TopicPartition> paused_ INLOG_GUARDED_BY(mutex_);
  std::map<int32_t, absl::Status> poll_errors_ INLOG_GUARDED_BY(mutex_);
  std::map<MemberPartition, Entry> held_ INLOG_GUARDED_BY(mutex_);
};

}  // namespace inlog::internal
