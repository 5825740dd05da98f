// A mutex for locks that are held briefly on hot paths. std::mutex costs two calls into libc, and
// puts a thread to sleep at once, even if the holder is a few instructions from unlocking.
#pragma once

#include <atomic>
#include <cstdint>

namespace inlog::internal {

class FutexMutex {
 public:
  void lock() {
    if (!TryLock()) [[unlikely]]
      LockContended();
  }

  void unlock() {
    if (state_.exchange(kFree, std::memory_order_release) == kHeldWithSleepers) [[unlikely]]
      Wake(&state_);
  }

 private:
  enum State : uint32_t { kFree, kHeld, kHeldWithSleepers };

  bool TryLock() {
    State expected = kFree;
    return state_.compare_exchange_strong(expected, kHeld, std::memory_order_acquire,
                                          std::memory_order_relaxed);
  }
  // Spins briefly, and then sleeps.
  void LockContended();
  // Another thread may have destroyed the mutex by now, so only the address is used.
  static void Wake(const void* state);

  std::atomic<State> state_{kFree};
};

}  // namespace inlog::internal
