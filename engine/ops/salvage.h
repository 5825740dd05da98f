// What can be had from damaged bytes without another replica.
#pragma once

#include <memory>
#include <string>

#include "log/log_contents.h"

namespace inlog::internal {

// The bytes that stand where lost offsets should be.
struct DamagedBytes {
  std::shared_ptr<Segment> segment;
  uint32_t from = 0;
  uint32_t to = 0;
};

absl::StatusOr<DamagedBytes> FindDamagedBytes(const LogContents& log, OffsetRange lost);

// The batch, if all that was damaged is what its checksum leaves out. Otherwise empty.
absl::StatusOr<std::string> Restamp(const LogContents& log, OffsetRange lost);

// What takes the place of offsets that are given up: empty batches, and the markers that the log
// knows were among them. A copy of the log learns of transactions only from its batches.
absl::StatusOr<std::string> StandIns(const LogContents& log, OffsetRange lost);

}  // namespace inlog::internal
