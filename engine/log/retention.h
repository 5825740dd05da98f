// Decides which of a log's oldest records may be deleted. Pure functions. Only whole segments are
// deleted.
#pragma once

#include <cstdint>
#include <span>

#include "inlog/types.h"

namespace inlog::internal {

struct SegmentInfo {
  OffsetRange offsets;
  int64_t size_bytes = 0;
  int64_t max_timestamp_ms = 0;
  // When the segment's file was last written. Used only if the segment has no timestamps.
  int64_t modified_ms = INT64_MAX;
};

// Negative means no limit.
struct RetentionPolicy {
  int64_t ms = -1;
  int64_t bytes = -1;
};

// The log's new start offset: the end of the oldest segments that the policy allows to be deleted,
// or 0 if there are none. It stops at the first segment that must be kept, and never passes
// `high_watermark`.
Offset PlanRetention(std::span<const SegmentInfo> segments, const RetentionPolicy& policy,
                     int64_t now_ms, Offset high_watermark);

}  // namespace inlog::internal
