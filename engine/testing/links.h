// The links between brokers, over which followers copy.
#pragma once

#include <algorithm>
#include <map>
#include <mutex>
#include <utility>

#include "absl/time/time.h"
#include "base/lock.h"
#include "inlog/types.h"

namespace inlog::internal {

// A link is the same in both directions. Safe to call from any thread.
class Links {
 public:
  void SetDelay(BrokerId a, BrokerId b, absl::Duration delay) {
    const ScopedLock lock(mutex_);
    delays_[std::minmax(a, b)] = std::max(delay, absl::ZeroDuration());
  }
  void MendAll() {
    const ScopedLock lock(mutex_);
    delays_.clear();
  }
  absl::Duration Delay(BrokerId a, BrokerId b) {
    const ScopedLock lock(mutex_);
    const auto found = delays_.find(std::minmax(a, b));
    return found == delays_.end() ? absl::ZeroDuration() : found->second;
  }

 private:
  std::mutex mutex_;
  std::map<std::pair<BrokerId, BrokerId>, absl::Duration> delays_ INLOG_GUARDED_BY(mutex_);
};

}  // namespace inlog::internal
