// Applying retention and compaction to one replica's files. Each waits, and is safe at any crash
// point.
#pragma once

#include <memory>
#include <vector>

#include "broker/partition.h"
#include "log/retention.h"

namespace inlog::internal {

// From the one that holds `start` on. Timestamps, which may take reading, are left 0 unless asked
// for. A segment with a timestamp in the future gets the time at which it was written instead.
absl::StatusOr<std::vector<SegmentInfo>> DescribeSegments(const LogContents& log, Offset start,
                                                          bool with_timestamps);

// Starts a new segment if the first record of the last is older than `timestamp_ms`.
absl::Status RollIfOlder(Replica& replica, int64_t timestamp_ms);

// Removes the segments that lie wholly below `start`, which is stored.
absl::Status DropSegmentsBelow(const std::shared_ptr<Replica>& replica, Offset start);

// Stores `start`, the partition's first offset, in the replica's own files: see log_start_file.h.
absl::Status StoreLogStart(const std::shared_ptr<Replica>& replica, Offset start);

struct CompactionRequest {
  size_t memory_bytes = 0;
  // Compacts all that may be, the last segment included, however little there is to gain.
  bool thorough = false;
};

// One pass, if one is due. Returns whether it made one. One thread at a time.
absl::StatusOr<bool> Compact(Partition& partition, const std::shared_ptr<Replica>& replica,
                             const CompactionRequest& request);

}  // namespace inlog::internal
