#include "log/retention.h"

namespace inlog::internal {

Offset PlanRetention(std::span<const SegmentInfo> segments, const RetentionPolicy& policy,
                     int64_t now_ms, Offset high_watermark) {
  int64_t left_bytes = 0;
  for (const SegmentInfo& segment : segments) left_bytes += segment.size_bytes;
  Offset start = 0;
  for (const SegmentInfo& segment : segments) {
    left_bytes -= segment.size_bytes;
    const bool undated = segment.max_timestamp_ms < 0;
    const int64_t newest_ms = undated ? segment.modified_ms : segment.max_timestamp_ms;
    const bool expired = policy.ms >= 0 && now_ms - policy.ms > newest_ms;
    const bool surplus = policy.bytes >= 0 && left_bytes >= policy.bytes;
    if (segment.offsets.end > high_watermark || !(expired || surplus || undated)) break;
    // Compaction and copying can renew a file's time. So a segment without timestamps is also
    // deleted when a later segment is.
    if (!expired && !surplus) continue;
    start = segment.offsets.end;
  }
  return start;
}

}  // namespace inlog::internal
