#include "log/footprint.h"

#include <algorithm>

namespace inlog::internal {

int64_t FootprintFrom(const LogContents& log, Offset offset) {
  const std::shared_ptr<Segment> first = log.Find(offset).holder;
  const int64_t interval = std::max<int64_t>(log.index_interval_bytes(), 1);
  int64_t bytes = 0;
  for (const auto& segment : log.Segments(first == nullptr ? offset : first->base())) {
    const Segment::Extent extent = segment->extent();
    const int64_t offsets = extent.end_offset - segment->base();
    if (extent.size_bytes == 0 || extent.end_offset <= offset) continue;
    if (segment->base() < offset) {
      bytes += extent.size_bytes * (extent.end_offset - offset) / offsets;
      continue;
    }
    const auto entries = static_cast<uint64_t>(std::min(offsets, extent.size_bytes / interval));
    bytes += InBlocks(extent.size_bytes) + InBlocks(8 * entries) + InBlocks(12 * (entries + 1));
  }
  return bytes;
}

}  // namespace inlog::internal
