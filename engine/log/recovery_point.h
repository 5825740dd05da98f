#pragma once

#include <cstdint>

#include "format/batch.h"
#include "inlog/types.h"

namespace inlog::internal {

struct CompactionProgress {
  // No key below it has a later record below it.
  Offset end = 0;
  // The first tombstone that was kept, or -1, and from when it may go.
  Offset tombstone = -1;
  int64_t horizon_ms = 0;

  friend bool operator==(const CompactionProgress&, const CompactionProgress&) = default;
};

// How far a log is known to be synced, with all that is needed to go on writing from there without
// reading what came before. Past it a bad batch is a torn write; before it, damage.
struct RecoveryPoint {
  // Of the first segment that must exist.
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
  CompactionProgress compaction{};
  // Of the transactions that are open at `end_offset`, and those aborted since `aborted_from`.
  uint32_t transactions_checksum = 0;
  Offset aborted_from = 0;

  friend bool operator==(const RecoveryPoint&, const RecoveryPoint&) = default;
};

}  // namespace inlog::internal
