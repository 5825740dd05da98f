// Detects a recovery point that is older than its log's files, as happens when synced-marks alone
// is restored from a backup. Recovery would mistake everything after such a point for a torn write.
#pragma once

#include <deque>

#include "log/log_contents.h"
#include "log/recovery_point.h"

namespace inlog::internal {

// Whether the segment that `recovery_point` points into has since been compacted, merged or
// dropped. `bases` are the base offsets of the log's segments. It scans the segment only if the
// recovery point does not seem to fit.
absl::StatusOr<bool> IsStaleRecoveryPoint(const LogContext& context,
                                          const RecoveryPoint& recovery_point,
                                          const std::deque<Offset>& bases);

}  // namespace inlog::internal
