#pragma once

#include <deque>
#include <mutex>
#include <utility>

#include "bench/histogram.h"

namespace inlog::load {

// Carries one client's latencies to the thread that watches the run. Each client has its own feed,
// so the lock is almost never contended.
class alignas(64) LatencyFeed {
 public:
  void Add(int64_t nanoseconds, int64_t weight) {
    const std::lock_guard lock(mutex_);
    filling_.Add(nanoseconds, weight);
  }

  // Adds to `sum` what has come since the last call. Only one thread may call it.
  void MoveInto(Histogram& sum) {
    {
      const std::lock_guard lock(mutex_);
      if (filling_.samples() == 0) return;
      std::swap(filling_, spare_);
    }
    sum.Merge(spare_);
    spare_.Clear();
  }

 private:
  std::mutex mutex_;
  Histogram filling_;
  Histogram spare_;
};

using LatencyFeeds = std::deque<LatencyFeed>;

}  // namespace inlog::load
