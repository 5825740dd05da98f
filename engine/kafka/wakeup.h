// Calls a consumer's on_ready.
#pragma once

#include <functional>
#include <memory>
#include <mutex>

#include "kafka/connection.h"

namespace inlog::internal::kafka {

// Safe to call from any thread, until Disconnect. `connection` must live until then.
class ConsumerWakeup : public std::enable_shared_from_this<ConsumerWakeup> {
 public:
  ConsumerWakeup(Connection& connection, std::function<void()> on_ready, absl::Duration silence_max)
      : connection_(connection),
        callbacks_(connection.NewCallbackQueue()),
        on_ready_(std::move(on_ready)),
        silence_max_(silence_max) {}

  CallbackQueue& callbacks() { return *callbacks_; }

  // Causes on_ready to be called at the next Wake, and at the latest after `silence_max`. The limit
  // is needed because a member that does not poll is evicted from its group.
  void Arm() {
    armed_ = true;
    if (timer_set_.exchange(true)) return;
    connection_.timers().PostAt(connection_.scheduler().Now() + silence_max_,
                                [weak = weak_from_this()] {
                                  const std::shared_ptr<ConsumerWakeup> self = weak.lock();
                                  if (self == nullptr) return;
                                  self->timer_set_ = false;
                                  self->Wake();
                                });
  }
  void Wake() {
    if (armed_.exchange(false)) callbacks_->Post([self = shared_from_this()] { self->Call(); });
  }
  // Once this returns, on_ready is not running on another thread, and never will be.
  void Disconnect() {
    const ScopedLock lock(mutex_);
    connected_ = false;
  }

 private:
  void Call() {
    const ScopedLock lock(mutex_);
    if (connected_) callbacks_->Call("on_ready", on_ready_);
  }

  Connection& connection_;
  const std::shared_ptr<CallbackQueue> callbacks_;
  const std::function<void()> on_ready_;
  const absl::Duration silence_max_;
  std::atomic<bool> armed_{false};
  std::atomic<bool> timer_set_{false};
  std::recursive_mutex mutex_;
  bool connected_ = true;
};

}  // namespace inlog::internal::kafka
