// What can be told of a log without opening it.
#pragma once

#include <string>
#include <vector>

#include "env/disk.h"

namespace inlog::internal {

// Their bases, in order.
absl::StatusOr<std::vector<Offset>> ListSegments(Disk& disk, const std::string& directory);

// False too if it cannot be read.
bool HasBeenWritten(Disk& disk, const std::string& directory);

}  // namespace inlog::internal
