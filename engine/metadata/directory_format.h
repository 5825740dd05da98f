// Telling an inlog directory from any other, and making one.
//
// The file "inlog.format" holds "inlog <version>\n". While a directory is being made the file is
// called "inlog.format.new", so a half-made directory is known as ours and as holding nothing yet.
#pragma once

#include <memory>
#include <string>

#include "absl/functional/function_ref.h"
#include "env/disk.h"

namespace inlog::internal {

inline constexpr int kFormatVersion = 1;

// Locks `directory` and checks its format. If it is missing or empty and `create` is set, makes it,
// calling `initialize` to fill it durably; that may be called again after a crash.
absl::StatusOr<std::unique_ptr<DirectoryLock>> ClaimDirectory(
    Disk& disk, const std::string& directory, bool create,
    absl::FunctionRef<absl::Status()> initialize);

}  // namespace inlog::internal
