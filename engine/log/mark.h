#pragma once

#include <cstdint>

#include "format/batch.h"
#include "inlog/types.h"

namespace inlog::internal {

// How far a log is known to be synced, with all that is needed to go on writing from there without
// reading what came before. Past it a bad batch is a torn write; before it, damage.
struct Mark {
  Offset start_offset = 0;
  Offset end_offset = 0;
  // The segment that was being written, and how much of it is covered. Earlier ones are whole.
  Offset segment_base = 0;
  uint32_t segment_bytes = 0;
  int64_t first_timestamp_ms = kNoTimestamp;
  int64_t max_timestamp_ms = kNoTimestamp;
  int32_t offset_of_max = 0;
  // Of the epoch table up to `end_offset`, whose own file has none.
  uint32_t epochs_checksum = 0;
  // Its last entry, which says how complete the log is even if all of its files are lost.
  LeaderEpoch last_epoch = kNoEpoch;
  Offset last_epoch_start = 0;

  friend bool operator==(const Mark&, const Mark&) = default;
};

}  // namespace inlog::internal
