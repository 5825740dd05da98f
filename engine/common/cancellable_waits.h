// A set of waits that can all be ended at once.
#pragma once

#include <atomic>

#include "base/futex_mutex.h"
#include "base/lock.h"
#include "inlog/runtime.h"

namespace inlog::internal {

// Safe to call from any thread. No method allocates memory.
class CancellableWaits {
 public:
  // Every present and future Wait returns `why`. Only the first call has an effect, and only that
  // call returns true. It never waits, and may be called under any lock.
  bool Cancel(absl::Status why) {
    INLOG_CHECK(!why.ok());
    const ScopedLock lock(mutex_);
    if (cancelled()) return false;
    why_ = std::move(why);
    cancelled_.store(true);
    for (const Waiter* waiter = waiters_; waiter != nullptr; waiter = waiter->next)
      waiter->signal.Notify();
    return true;
  }

  bool cancelled() const { return cancelled_.load(std::memory_order_acquire); }
  absl::Status status() const { return cancelled() ? why_ : absl::OkStatus(); }

  // Returns `wait()`, which must return once `signal` is notified.
  template <typename Function>
  absl::Status Wait(Signal& signal, const Function& wait) {
    if (cancelled()) return why_;
    const Waiter waiter(*this, signal);
    absl::Status waited = cancelled() ? why_ : wait();
    return cancelled() ? why_ : waited;
  }

 private:
  // An entry in the doubly linked list `waiters_`, for as long as it lives.
  struct Waiter {
    Waiter(CancellableWaits& all, Signal& awaited) : owner(all), signal(awaited) {
      const ScopedLock lock(owner.mutex_);
      next = std::exchange(owner.waiters_, this);
      if (next != nullptr) next->previous = this;
    }
    Waiter(const Waiter&) = delete;
    Waiter& operator=(const Waiter&) = delete;
    ~Waiter() {
      const ScopedLock lock(owner.mutex_);
      (previous != nullptr ? previous->next : owner.waiters_) = next;
      if (next != nullptr) next->previous = previous;
    }

    CancellableWaits& owner;
    Signal& signal;
    mutable Waiter* previous = nullptr;
    mutable Waiter* next = nullptr;
  };

  FutexMutex mutex_;
  Waiter* waiters_ INLOG_GUARDED_BY(mutex_) = nullptr;
  absl::Status why_;  // Constant once cancelled_ is set.
  std::atomic<bool> cancelled_{false};
};

}  // namespace inlog::internal
