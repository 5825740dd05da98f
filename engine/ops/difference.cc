#include "ops/difference.h"

#include <array>

#include "log/cursor.h"

namespace inlog::internal {

std::optional<OffsetRange> FindDifference(const LogView& one, const LogView& other,
                                          OffsetRange range) {
  std::array cursors{Cursor(one.contents(), range.start), Cursor(other.contents(), range.start)};
  std::array<std::string, 2> batches;
  while (std::max(cursors[0].offset(), cursors[1].offset()) < range.end) {
    const bool level = cursors[0].offset() == cursors[1].offset();
    const size_t behind = cursors[0].offset() < cursors[1].offset() ? 0 : 1;
    for (size_t i = 0; i < 2; ++i) {
      if (!level && i != behind) continue;
      batches[i].clear();
      // The range can start within a batch.
      const absl::Status read = cursors[i].CopyBatches(range.end, 1, batches[i]);
      if (read.ok()) continue;
      if (!UnreadableRange(read)) return std::nullopt;
      cursors[i] = Cursor(cursors[i].log(), UnreadableRange(read)->end);
    }
    if (!level || batches[0].empty() || batches[1].empty()) continue;
    const BatchView a(batches[0].data());
    const BatchView b(batches[1].data());
    const auto is_whole = [](BatchView batch) {
      return batch.count() == batch.last_offset_delta() + 1 && !batch.has(kDeleteHorizonBit);
    };
    if (is_whole(a) && is_whole(b) && a.crc() != b.crc())
      return OffsetRange{a.base_offset(), std::max(a.end_offset(), b.end_offset())};
  }
  return std::nullopt;
}

}  // namespace inlog::internal
