// The parts of an engine note here the changes that must be published to other processes. Appends
// note nothing, because the publisher reads the ends of the logs itself.
#pragma once

#include <atomic>
#include <mutex>
#include <span>
#include <vector>

#include "base/lock.h"
#include "inlog/runtime.h"

namespace inlog::internal {

// Safe to call from any thread.
struct Changes {
  enum Kind : unsigned { kPartitions = 1, kGroups = 2, kHealth = 4, kTransactions = 8, kAll = 15 };
  static constexpr size_t kStoredMax = 65'536;

  // May be called under any lock.
  void Note(Kind kind) {
    kinds.fetch_or(kind);
    signal.Notify();
  }
  // Call it before the write to the metadata returns, so that nothing has yet acted on the write.
  void NoteStored(std::span<const StoreWrite> writes) {
    {
      const ScopedLock lock(mutex);
      dropped |= stored.size() + writes.size() > kStoredMax;
      if (dropped) {
        stored = std::vector<StoreWrite>();
      } else {
        stored.insert(stored.end(), writes.begin(), writes.end());
      }
    }
    signal.Notify();
  }

  Signal signal{"a change to publish"};
  std::atomic<unsigned> kinds{0};
  // Taken before every ranked lock.
  std::mutex mutex;
  std::vector<StoreWrite> stored INLOG_GUARDED_BY(mutex);
  // `stored` overflowed, so the publisher must compare its rows with the metadata.
  bool dropped INLOG_GUARDED_BY(mutex) = false;
};

}  // namespace inlog::internal
