// What can be learned about a log without opening it.
#pragma once

#include <string>
#include <vector>

#include "env/disk.h"

namespace inlog::internal {

// The base offsets of the segments, in order.
absl::StatusOr<std::vector<Offset>> ListSegments(Disk& disk, const std::string& directory);

// Also false if the directory cannot be read.
bool HasBeenWritten(Disk& disk, const std::string& directory);

}  // namespace inlog::internal
