// Recovers what it can from damaged bytes, without another replica.
#pragma once

#include <memory>
#include <string>

#include "log/log_contents.h"

namespace inlog::internal {

// The bytes of a segment where the lost offsets should be.
struct DamagedBytes {
  std::shared_ptr<Segment> segment;
  uint32_t from = 0;
  uint32_t to = 0;
};

absl::StatusOr<DamagedBytes> FindDamagedBytes(const LogContents& log, OffsetRange lost);

// Returns the repaired batch, if only fields outside its checksum were damaged. Otherwise returns
// an empty string.
absl::StatusOr<std::string> Restamp(const LogContents& log, OffsetRange lost);

// Returns the batches that replace offsets which are given up: empty batches, and the transaction
// markers that the log knows were at those offsets. The markers are needed because a copy of the
// log learns about transactions only from its batches.
absl::StatusOr<std::string> StandIns(const LogContents& log, OffsetRange lost);

}  // namespace inlog::internal
