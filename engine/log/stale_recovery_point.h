// Notices a mark that is older than its log's files, as after synced-marks was restored alone.
// Recovery would take all that follows such a mark for a torn write.
#pragma once

#include <deque>

#include "log/log_contents.h"
#include "log/recovery_point.h"

namespace inlog::internal {

// Whether the segment that `recovery_point` points into has since been compacted, merged or
// dropped. `bases` are those of the log's segments. It reads the segment only if the mark does not
// seem to fit.
absl::StatusOr<bool> IsStaleRecoveryPoint(const LogContext& context,
                                          const RecoveryPoint& recovery_point,
                                          const std::deque<Offset>& bases);

}  // namespace inlog::internal
