#pragma once

#include <atomic>

#include "rdkafka/abi.h"

namespace inlog::internal::rdkafka {

// When the application last polled, for max.poll.interval.ms. Safe to call from any thread.
class PollWatch {
 public:
  // Polls are timed only after this, which also counts as a poll.
  void Start(Instant now) {
    last_nanos_ = now.nanos;
    is_started_ = true;
  }
  void Enter() { polling_.fetch_add(1, std::memory_order_relaxed); }
  void Leave(Scheduler& scheduler) {
    if (is_started_.load(std::memory_order_relaxed))
      last_nanos_.store(scheduler.Now().nanos, std::memory_order_relaxed);
    polling_.fetch_sub(1, std::memory_order_release);
  }
  // `now` if a poll is running.
  Instant Last(Instant now) const {
    return polling_.load(std::memory_order_acquire) != 0 ? now : Instant{last_nanos_.load()};
  }

 private:
  std::atomic<bool> is_started_{false};
  std::atomic<int> polling_{0};
  std::atomic<int64_t> last_nanos_{0};
};

}  // namespace inlog::internal::rdkafka
