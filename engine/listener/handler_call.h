// The HandlerContext of one member, and the accounting for its calls of the handler.
#pragma once

#include <atomic>

#include "absl/functional/function_ref.h"
#include "listener/context.h"

namespace inlog::internal {

class HandlerCall final : public HandlerContext {
 public:
  explicit HandlerCall(ListenerContext& context) : context_(context) {}

  // Runs `calls`, which calls the handler, on the member's thread. An exception becomes an error.
  absl::Status Run(absl::FunctionRef<absl::Status()> calls);
  // How long the last Run took.
  absl::Duration took() const { return took_; }
  void SetAttempt(int32_t attempt) { attempt_.store(attempt, std::memory_order_relaxed); }
  // Whether the handler returned `error` only because it was asked to stop, or its cluster closed.
  bool WasStopped(const absl::Status& error) const {
    return !context_.runtime->status().ok() || (absl::IsCancelled(error) && should_stop());
  }

  // Any thread may call these two. Call Notify when the listener has begun to stop.
  void SetLockLost(bool lost) {
    if (lock_lost_.exchange(lost) != lost) Notify();
  }
  void Notify() { signal_.Notify(); }

  int32_t attempt() const override { return attempt_.load(std::memory_order_relaxed); }
  bool should_stop() const override {
    return context_.commit_timer->stopping() || lock_lost_ || !context_.runtime->status().ok();
  }
  absl::Status Sleep(absl::Duration duration) const override;

 private:
  ListenerContext& context_;
  std::atomic<int32_t> attempt_{1};
  std::atomic<bool> lock_lost_{false};
  mutable Signal signal_{"the end of a handler's sleep"};
  absl::Duration took_;
};

}  // namespace inlog::internal
