// This is in env/, and not beside its header, because it makes system calls.
#include "base/futex_mutex.h"

#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <ctime>

namespace inlog::internal {

void FutexMutex::LockContended() {
  // About as long as it would take to sleep and be woken.
  for (int spins = 0; spins < 128; ++spins) {
#ifdef __x86_64__
    __builtin_ia32_pause();
#endif
    if (held_.load(std::memory_order_relaxed) == 0 && TryLock()) return;
  }
  constexpr timespec kSleepMax{.tv_sec = 0, .tv_nsec = 1'000'000};
  while (true) {
    awaited_ = 1;
    if (TryLock()) break;
    syscall(SYS_futex, &awaited_, FUTEX_WAIT_PRIVATE, 1, &kSleepMax);
  }
  // Others may still be asleep.
  awaited_ = 1;
}

void FutexMutex::Wake(const void* awaited) { syscall(SYS_futex, awaited, FUTEX_WAKE_PRIVATE, 1); }

}  // namespace inlog::internal
