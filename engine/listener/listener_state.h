// Where the application posts its pauses and orders, and the members what they hold and what is
// stuck.
#pragma once

#include <map>
#include <mutex>
#include <set>
#include <utility>
#include <vector>

#include "inlog/listener.h"

namespace inlog::internal {

// Safe to call from any thread.
class ListenerState {
 public:
  // With the member, since one can get a partition of a new topic before another has heard that it
  // lost the old one of that name.
  using Holding = std::pair<TopicPartition, int32_t>;
  enum class Order : uint8_t { kNone, kRetry, kSkip };
  struct Requests {
    bool paused = false;
    Order order = Order::kNone;
  };

  // As on Listener.
  void Pause();
  void Pause(const TopicPartition& partition);
  void Resume();
  void Resume(const TopicPartition& partition);
  absl::Status Skip(const TopicPartition& partition);
  std::vector<TopicPartition> assignment() const;
  // OK, or what is wrong with the first partition that is stuck or cannot be read.
  absl::Status FirstTrouble() const;

  void Add(const Holding& holding);
  void Remove(const Holding& holding);
  // OK: no longer stuck, which withdraws an order too.
  void SetStuck(const Holding& holding, absl::Status why);
  // For reads that keep failing, where there is nothing to skip. OK: they no longer do.
  void SetReadError(const Holding& holding, absl::Status error);
  // An order is given out once.
  Requests TakeRequests(const Holding& holding);

 private:
  struct Entry {
    absl::Status stuck{};
    absl::Status read_error{};
    Order order = Order::kNone;

    bool awaits_order() const { return !stuck.ok() && order == Order::kNone; }
  };

  // Returns whether the partition was stuck.
  bool OrderLocked(const TopicPartition& partition, Order order);

  mutable std::mutex mutex_;
  bool all_paused_ = false;
  std::set<TopicPartition> paused_;
  std::map<Holding, Entry> held_;
};

}  // namespace inlog::internal
