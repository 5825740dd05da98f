// Cutting the end off a log that has diverged from its leader's.
#pragma once

#include "absl/functional/function_ref.h"
#include "log/log_contents.h"
#include "log/recovery_point.h"

namespace inlog::internal {

// Closes the files of `log`, which must be synced and have no writer. Then cuts them durably at the
// last sound batch boundary that is not past `end`. The log must then be opened again.
//
// `store_recovery_point` must store its argument durably. It is called before any segment is cut.
// Set `keep_bytes` if a reader may hold the bytes that are cut: the file is then replaced, and not
// shortened.
absl::Status TruncateLog(
    const LogContents& log, Offset end, bool keep_bytes,
    absl::FunctionRef<absl::Status(const RecoveryPoint&)> store_recovery_point);

}  // namespace inlog::internal
