// A copy of the brokers' states that can be read without the cluster's lock. The metrics and the
// publisher use it, because they must not wait for the controller.
#pragma once

#include <memory>
#include <mutex>
#include <utility>
#include <vector>

#include "base/check.h"
#include "base/lock.h"
#include "broker/disk_health.h"
#include "inlog/engine.h"

namespace inlog::internal {

// Relies on BrokerManager to put each change. Safe to call from any thread.
class BrokerRegistry {
 public:
  // New ids must be put in rising order. `health` is null unless the broker is running.
  void Put(BrokerDescription broker, std::shared_ptr<const DiskHealth> health) {
    const auto id = static_cast<size_t>(broker.id);
    const ScopedLock lock(mutex_);
    INLOG_CHECK(id >= 1 && id <= entries_.size() + 1);
    if (entries_.size() < id) entries_.resize(id);
    entries_[id - 1] = {std::move(broker), std::move(health)};
  }

  void Clear() {
    const ScopedLock lock(mutex_);
    entries_.clear();
  }

  std::vector<BrokerDescription> Describe() const {
    const ScopedLock lock(mutex_);
    std::vector<BrokerDescription> brokers;
    for (const auto& [broker, health] : entries_) {
      brokers.push_back(broker);
      if (health != nullptr) brokers.back().status = health->failure();
    }
    return brokers;
  }

 private:
  mutable std::mutex mutex_;
  std::vector<std::pair<BrokerDescription, std::shared_ptr<const DiskHealth>>> entries_
      INLOG_GUARDED_BY(mutex_);
};

}  // namespace inlog::internal
