// The file log-start-offset, in a partition's directory. The metadata has each partition's first
// offset. When that offset lies within a segment, the segment still holds deleted records. This
// file repeats the offset, so that repair and import, which have only the directory, leave them
// out.
//
//   <offset> <CRC-32C of the offset's digits>
//
// Records below the offset are deleted. The offset can be lower than the partition's first offset,
// and the file can be missing.
#pragma once

#include <string>

#include "env/disk.h"

namespace inlog::internal {

// 0 if the file is missing or damaged.
absl::StatusOr<Offset> ReadLogStart(Disk& disk, const std::string& directory);
// Durable on return.
absl::Status WriteLogStart(Disk& disk, const std::string& directory, Offset start);
// For a log that will get new records from `end` on. Removes the file if its offset is past `end`,
// because the new records would count as deleted. Durable on return, and needs no free space.
absl::Status ForgetLogStartPast(Disk& disk, const std::string& directory, Offset end);

}  // namespace inlog::internal
