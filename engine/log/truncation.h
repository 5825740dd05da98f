// Cutting the end off a log that has diverged from its leader's.
#pragma once

#include "absl/functional/function_ref.h"
#include "log/log_contents.h"
#include "log/recovery_point.h"

namespace inlog::internal {

// Closes the files of `log`, which is synced and has no writer, and durably cuts them at the last
// sound batch boundary that is not past `end`. The log must then be opened again.
//
// `store_recovery_point` must store its argument durably; it is called before any file changes.
// With `keep_bytes`, a reader may hold what is being cut, so the file is replaced and not
// shortened.
absl::Status TruncateLog(
    const LogContents& log, Offset end, bool keep_bytes,
    absl::FunctionRef<absl::Status(const RecoveryPoint&)> store_recovery_point);

}  // namespace inlog::internal
