#pragma once

#include "base/ranked_mutex.h"

namespace inlog::internal {

// The one lock of a partition and all its replicas. If each replica had a lock of its own, an
// append would take two locks, and a small append would be a fifth slower. A replica can outlive
// its partition, so they share the ownership of the lock.
//
// It has a cache line to itself, so that the locks of two partitions do not slow each other.
struct alignas(64) PartitionMutex : RankedMutex<Rank::kPartition> {};
using PartitionLock = ScopedLock<PartitionMutex>;

}  // namespace inlog::internal
