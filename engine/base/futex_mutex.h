// What std::mutex does, for locks that are held briefly on hot paths. That one costs two calls into
// libc, waits for every store on unlocking, and puts a thread to sleep at once though the holder is
// a few instructions from letting go.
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

  // Misses a thread that goes to sleep between the load and the store, so sleepers also look again
  // unwoken.
  void unlock() {
    const bool awaited = awaited_.load(std::memory_order_relaxed) != 0;
    if (awaited) [[unlikely]]
      awaited_.store(0, std::memory_order_relaxed);
    held_.store(0, std::memory_order_release);
    if (awaited) [[unlikely]]
      Wake(&awaited_);
  }

 private:
  bool TryLock() { return held_.exchange(1, std::memory_order_acquire) == 0; }
  void LockContended();
  // The mutex may be gone by now, so only the address is used.
  static void Wake(const void* awaited);

  std::atomic<uint32_t> held_{0};
  // Sleepers wait on this word, so none goes to sleep after its request to be woken was used up.
  std::atomic<uint32_t> awaited_{0};
};

}  // namespace inlog::internal
