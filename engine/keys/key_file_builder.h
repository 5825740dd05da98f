// Makes the files of one replica's key index. Each call may take long, and waits for the disk.
#pragma once

#include "keys/key_index.h"

namespace inlog::internal {

// Gives the index a file for the first of `offsets`, as many as fit in memory at once. Offsets that
// are damaged in every replica are passed over, and stay without a file. Returns the file's
// offsets, which are empty if all of `offsets` are damaged.
absl::StatusOr<OffsetRange> BuildKeyFile(const ReplicaLog& log, OffsetRange offsets);

// Merges some files, if that is due. Returns whether it was.
absl::StatusOr<bool> MergeKeyFiles(const ReplicaLog& log);

}  // namespace inlog::internal
