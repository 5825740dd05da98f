// Notices, on the real clock, that a counter has stopped.
#pragma once

#include <atomic>
#include <condition_variable>
#include <cstdint>
#include <functional>
#include <mutex>
#include <thread>

#include "absl/time/time.h"

namespace inlog::internal {

class Watchdog {
 public:
  // Calls `on_stuck` once, on a thread of its own, if `progress` stands still for `patience`.
  Watchdog(const std::atomic<uint64_t>& progress, absl::Duration patience,
           std::function<void()> on_stuck);
  ~Watchdog();

 private:
  bool WaitUntilStuck(const std::atomic<uint64_t>& progress, absl::Duration patience);

  std::mutex mutex_;
  std::condition_variable stop_requested_;
  bool stopping_ = false;
  std::thread thread_;
};

}  // namespace inlog::internal
