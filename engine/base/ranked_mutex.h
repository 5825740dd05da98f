// A mutex, with the two locking rules checked in debug builds: locks are taken in rank order,
// and none is held across a wait, a sync or an application's callback.
#pragma once

#include <cstdint>

#include "base/check.h"
#include "base/futex_mutex.h"
#include "base/lock.h"

namespace inlog::internal {

// In the order in which they may be taken. A thread holds at most one lock of each rank.
enum class Rank : uint8_t {
  kProducer,
  kCoordinator,
  kOffsets,
  kController,
  kPartition,  // A partition and its replicas share one lock.
  kReconcileRequests,
  kLog,
  kIndex,
  kLeaf,  // Nothing is called under it that takes a ranked lock.
};

#ifdef NDEBUG
inline constexpr bool kCheckLocks = false;
#else
inline constexpr bool kCheckLocks = true;
#endif

// A bit for each rank that this thread holds. Unused in release builds.
inline thread_local uint32_t held_ranks = 0;

inline void CheckNoLockHeld() {
  if constexpr (kCheckLocks) INLOG_CHECK(held_ranks == 0);
}

template <Rank kRank>
class RankedMutex {
 public:
  void lock() {
    if constexpr (kCheckLocks) {
      INLOG_CHECK(held_ranks < kBit);
      held_ranks |= kBit;
    }
    mutex_.lock();
  }

  void unlock() {
    CheckHeld();
    mutex_.unlock();
    if constexpr (kCheckLocks) held_ranks &= ~kBit;
  }

  // Checks that this thread holds a lock of this rank.
  void CheckHeld() const {
    if constexpr (kCheckLocks) INLOG_CHECK((held_ranks & kBit) != 0);
  }

 private:
  static constexpr uint32_t kBit = uint32_t{1} << static_cast<unsigned>(kRank);
  FutexMutex mutex_;
};

}  // namespace inlog::internal
