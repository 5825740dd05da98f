// Applies retention and compaction to one replica's files. Each function may wait, and a crash at
// any point is safe.
#pragma once

#include <memory>
#include <vector>

#include "broker/partition.h"
#include "log/retention.h"

namespace inlog::internal {

// Describes the segments, from the one that holds `start` on. Finding timestamps may need reads, so
// they are 0 unless `with_timestamps` is set. A segment with a timestamp in the future gets the
// time at which it was written instead.
absl::StatusOr<std::vector<SegmentInfo>> DescribeSegments(const LogContents& log, Offset start,
                                                          bool with_timestamps);

// Starts a new segment if the first record of the active segment is older than `timestamp_ms`.
absl::Status RollIfOlder(Replica& replica, int64_t timestamp_ms);

// Removes the segments that lie wholly below `start`. The metadata must already have that start
// offset.
absl::Status DropSegmentsBelow(const std::shared_ptr<Replica>& replica, Offset start);

// Stores `start`, the partition's start offset, in the replica's own files. See log_start_file.h.
absl::Status StoreLogStart(const std::shared_ptr<Replica>& replica, Offset start);

struct CompactionRequest {
  size_t memory_bytes = 0;
  // Compacts everything that may be compacted, including the active segment, however small the
  // gain.
  bool thorough = false;
};

// Makes one pass if one is due, and returns whether it did. Call it from one thread at a time.
absl::StatusOr<bool> Compact(Partition& partition, const std::shared_ptr<Replica>& replica,
                             const CompactionRequest& request);

}  // namespace inlog::internal
