// The lock on a real directory, and finding out who has it.
#pragma once

#include <memory>
#include <optional>
#include <string>

#include "env/disk.h"

namespace inlog::internal {

absl::StatusOr<std::unique_ptr<DirectoryLock>> LockDirectory(const std::string& directory,
                                                             uint64_t random,
                                                             bool allows_attaching);
std::optional<DirectoryHolder> FindHolder(const std::string& directory);

}  // namespace inlog::internal
