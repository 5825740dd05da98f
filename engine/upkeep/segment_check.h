// Checks one segment's batches, and its indexes against them, in one pass.
#pragma once

#include <memory>
#include <vector>

#include "log/log_contents.h"
#include "upkeep/work.h"

namespace inlog::internal {

struct SegmentCheck {
  // Offsets below it are deleted, so their damage is nobody's loss.
  Offset start = 0;
  // The batches within it go into the digest.
  OffsetRange digested{};
  bool decode = false;
  // Where to read the indexes. Null leaves them out.
  Disk* index_disk = nullptr;
  // The owner may have indexed batches past the segment's extent.
  bool growing = false;
};

struct SegmentResult {
  int64_t batches = 0;
  int64_t records = 0;
  uint64_t bytes = 0;
  // The same for the same batches, however they are divided into segments.
  uint64_t digest = 0;
  // Without their broker.
  std::vector<Finding> findings{};
};

// The finding for `damage`, which is what LogContext::Damage returns.
Finding DamageFinding(const absl::Status& damage);

absl::StatusOr<SegmentResult> CheckSegment(const LogContents& log,
                                           const std::shared_ptr<Segment>& segment,
                                           const SegmentCheck& check, Progress& progress);

}  // namespace inlog::internal
