// This is in env/, and not beside its header, because it makes system calls.
#include "base/futex_mutex.h"

#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

namespace inlog::internal {

void FutexMutex::LockContended() {
  // About as long as it would take to sleep and be woken.
  for (int spins = 0; spins < 128; ++spins) {
#ifdef __x86_64__
    __builtin_ia32_pause();
#endif
    if (state_.load(std::memory_order_relaxed) == kFree && TryLock()) return;
  }
  // A thread that has slept cannot know whether others still sleep, so it must assume that they do.
  while (state_.exchange(kHeldWithSleepers, std::memory_order_acquire) != kFree)
    syscall(SYS_futex, &state_, FUTEX_WAIT_PRIVATE, kHeldWithSleepers, nullptr);
}

void FutexMutex::Wake(const void* state) { syscall(SYS_futex, state, FUTEX_WAKE_PRIVATE, 1); }

}  // namespace inlog::internal
