// Decides which sync each waiting thread sleeps for. Waking a thread costs more than its append. So
// the threads that the running sync does not cover are not woken when it ends, except for one. That
// thread, the leader, runs the next sync.
#pragma once

#include <array>
#include <cstdint>

#include "inlog/runtime.h"
#include "inlog/types.h"

namespace inlog::internal {

// Relies on the lock of its Replica. A Waiter must also be constructed, used and destroyed under
// that lock.
class SyncWaiters {
 public:
  // A thread that needs the log to be synced up to `end`.
  class Waiter {
   public:
    Waiter(SyncWaiters& all, Offset end) : all_(all), end_(end) {}
    Waiter(const Waiter&) = delete;
    Waiter& operator=(const Waiter&) = delete;
    // If the leader leaves before it starts its sync, the other waiters wake and choose a new
    // leader.
    ~Waiter() {
      if (all_.leader_ != this) return;
      all_.leader_ = nullptr;
      all_.next().Notify();
    }

    // What to wait for while a sync is under way.
    Signal& Choose() {
      if (end_ <= all_.covered_end_) return all_.current();
      if (all_.leader_ == nullptr) all_.leader_ = this;
      return all_.leader_ == this ? all_.current() : all_.next();
    }

   private:
    SyncWaiters& all_;
    const Offset end_;
  };

  // A sync starts that covers the offsets below `end`. Returns what to notify when it has ended.
  Signal& Start(Offset end) {
    ++syncs_;
    covered_end_ = end;
    leader_ = nullptr;
    return current();
  }
  // The signal of the sync that started last.
  Signal& current() { return signals_[syncs_ % 2]; }

 private:
  Signal& next() { return signals_[(syncs_ + 1) % 2]; }

  std::array<Signal, 2> signals_{Signal("a log to be synced"), Signal("a log to be synced")};
  uint64_t syncs_ = 0;
  Offset covered_end_ = 0;
  const Waiter* leader_ = nullptr;
};

}  // namespace inlog::internal
