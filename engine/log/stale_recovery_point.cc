#include "log/stale_recovery_point.h"

#include <algorithm>
#include <array>

#include "base/errors.h"
#include "log/batch_scanner.h"

namespace inlog::internal {

absl::StatusOr<bool> IsStaleRecoveryPoint(const LogContext& context,
                                          const RecoveryPoint& recovery_point,
                                          const std::deque<Offset>& bases) {
  // Cleaning never touches the last segment.
  const auto next = std::ranges::upper_bound(bases, recovery_point.segment_base);
  if (next == bases.end()) return false;
  // If the recovery point covers bytes of the missing segment, recovery reports their loss and cuts
  // nothing.
  if (next == bases.begin()) return recovery_point.segment_bytes == 0;

  const Offset base = *std::prev(next);
  INLOG_ASSIGN_OR_RETURN(
      const std::shared_ptr<Segment> segment,
      Segment::Open(*context.env.disk, context.directory, base, OpenMode::kExisting));
  INLOG_ASSIGN_OR_RETURN(const uint64_t size, segment->file().Size());
  std::array<char, kBatchHeaderBytes> after{};
  INLOG_RETURN_IF_ERROR(segment->file().Read(recovery_point.segment_bytes, after).status());
  const bool goes_on = BatchView(after.data()).base_offset() == recovery_point.end_offset;
  const bool ends = *next == recovery_point.end_offset && size == recovery_point.segment_bytes;
  if (base == recovery_point.segment_base && (goes_on || ends)) return false;

  segment->Publish({static_cast<uint32_t>(std::min<uint64_t>(size, INT32_MAX)), base + INT32_MAX});
  BatchScanner scanner(segment, {0, base});
  for (BatchView batch; scanner.place().offset < recovery_point.end_offset;) {
    const absl::Status read = scanner.Next(batch);
    if (ReasonOf(read) == Reason::kCorruption) return false;
    INLOG_RETURN_IF_ERROR(read);
  }
  // If an earlier segment reaches past the recovery point's base, the two segments were merged.
  if (base != recovery_point.segment_base)
    return scanner.place().offset > recovery_point.segment_base || !scanner.AtEnd();
  return scanner.place().offset != recovery_point.end_offset ||
         scanner.place().position != recovery_point.segment_bytes;
}

}  // namespace inlog::internal
