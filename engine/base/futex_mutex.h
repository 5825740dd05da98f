// What std::mutex does, for locks that are held briefly on hot paths. That one costs two calls into
// libc, and puts a thread to sleep at once though the holder is a few instructions from letting go.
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
    if (state_.exchange(kFree, std::memory_order_release) == kAwaited) [[unlikely]]
      Wake(&state_);
  }

 private:
  static constexpr uint32_t kFree = 0;
  static constexpr uint32_t kHeld = 1;
  static constexpr uint32_t kAwaited = 2;

  bool TryLock() {
    uint32_t expected = kFree;
    return state_.compare_exchange_strong(expected, kHeld, std::memory_order_acquire);
  }
  void LockContended();
  // The mutex may be gone by now, so only the address is used.
  static void Wake(const void* state);

  std::atomic<uint32_t> state_{kFree};
};

}  // namespace inlog::internal
