// Checks one segment's batches, and its indexes against them, in one pass.
#pragma once

#include <memory>
#include <vector>

#include "format/batch.h"
#include "log/log_contents.h"
#include "ops/operation_context.h"

namespace inlog::internal {

struct SegmentCheck {
  // Offsets below `start` are deleted, so damage to them loses nothing.
  Offset start = 0;
  // The batches within this range go into the digest.
  OffsetRange digested{};
  bool decode = false;
  // The disk from which to read the indexes. If null, the indexes are not checked.
  Disk* index_disk = nullptr;
  // The owner may have indexed batches past the segment's extent.
  bool growing = false;
};

struct Tally {
  // The batch goes into the digest if it lies within `digested`.
  void Add(BatchView batch, OffsetRange digested) {
    ++batches;
    records += batch.has(kControlBit) ? 0 : batch.count();
    bytes += batch.size();
    const Offset end = batch.end_offset();
    if (end <= digested.end && batch.base_offset() >= digested.start)
      digest += (uint64_t{batch.crc()} + 1) * ((2 * static_cast<uint64_t>(end)) + 1);
  }

  Tally& operator+=(const Tally& more) {
    batches += more.batches;
    records += more.records;
    bytes += more.bytes;
    digest += more.digest;
    return *this;
  }

  int64_t batches = 0;
  int64_t records = 0;
  uint64_t bytes = 0;
  // Equal batches give an equal digest, however they are divided into segments.
  uint64_t digest = 0;
};

struct SegmentResult {
  Tally tally;
  // Finding::broker is not set in these.
  std::vector<Finding> findings{};
};

// The finding for `damage`, which is what LogContext::Damage returns.
Finding DamageFinding(const absl::Status& damage);

absl::StatusOr<SegmentResult> CheckSegment(const LogContents& log,
                                           const std::shared_ptr<Segment>& segment,
                                           const SegmentCheck& check, Progress& progress);

}  // namespace inlog::internal
