// Which of a log's oldest records may go. Pure functions; records go by whole segments.
#pragma once

#include <cstdint>
#include <span>

#include "inlog/types.h"

namespace inlog::internal {

struct SegmentInfo {
  OffsetRange offsets;
  int64_t size_bytes = 0;
  int64_t max_timestamp_ms = 0;
  // When its file was last written. Only for one without timestamps.
  int64_t modified_ms = INT64_MAX;
};

// Negative means no limit.
struct RetentionPolicy {
  int64_t ms = -1;
  int64_t bytes = -1;
};

// Where the log may start: past the oldest segments that the policy lets go, which stop at the
// first that it does not, and never past `high_watermark`.
Offset PlanRetention(std::span<const SegmentInfo> segments, const RetentionPolicy& policy,
                     int64_t now_ms, Offset high_watermark);

}  // namespace inlog::internal
