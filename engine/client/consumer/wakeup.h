// Lets other threads wake a consumer, whether it is blocked in Poll or waits in an event loop.
#pragma once

#include <atomic>
#include <functional>
#include <memory>

#include "base/lock.h"
#include "client/client.h"

namespace inlog::internal {

// Notifies the signal that Poll waits on and, when armed, runs on_ready on the consumer's queue
// of callbacks.
// Safe to call from any thread. Wake may be called under the GroupCoordinator's lock.
class ConsumerWakeup : public std::enable_shared_from_this<ConsumerWakeup> {
 public:
  // `coordinator` and `on_ready` may be null. `context` must outlive every call.
  static std::shared_ptr<ConsumerWakeup> Make(ClientContext& context,
                                              std::shared_ptr<Runtime> client,
                                              GroupCoordinator* coordinator,
                                              std::function<void()> on_ready);
  ConsumerWakeup(ClientContext& context, std::shared_ptr<Runtime> client,
                 GroupCoordinator* coordinator, std::function<void()> on_ready)
      : coordinator_(coordinator),
        scheduler_(context.callbacks.scheduler()),
        callbacks_(context.NewCallbackQueue(std::move(client))),
        on_ready_(std::move(on_ready)) {}

  CallbackQueue& callbacks() { return *callbacks_; }
  Signal& signal() { return signal_; }
  bool has_callback() const { return has_callback_; }

  void Wake() {
    signal_.Notify();
    if (armed_.load() && armed_.exchange(false)) Deliver();
  }

  // Arranges to call on_ready at the first Wake after `ticket` was taken. The member's
  // max_poll_interval starts at that call. `session` may be null.
  void Arm(Signal::Ticket ticket, std::weak_ptr<MemberSession> session);
  void Disarm() { armed_.store(false); }
  // Once this returns, on_ready is not running on another thread, and never will be.
  void Disconnect();

 private:
  void Deliver();

  // Null in a read-only or attached engine, where no consumer has a session.
  GroupCoordinator* const coordinator_;
  Scheduler& scheduler_;
  const std::shared_ptr<CallbackQueue> callbacks_;
  Signal signal_{"records, in Poll"};
  std::atomic<bool> armed_{false};

  const std::function<void()> on_ready_;
  const bool has_callback_ = on_ready_ != nullptr;

  std::mutex mutex_;
  std::weak_ptr<MemberSession> session_ INLOG_GUARDED_BY(mutex_);
  bool calling_ INLOG_GUARDED_BY(mutex_) = false;
  bool connected_ INLOG_GUARDED_BY(mutex_) = true;
  Signal call_ended_{"on_ready to return"};
};

}  // namespace inlog::internal
