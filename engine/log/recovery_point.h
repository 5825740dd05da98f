#pragma once

#include <cstdint>

#include "format/batch.h"
#include "inlog/types.h"

namespace inlog::internal {

struct CompactionProgress {
  // Compaction is complete below this offset: no key has two records there.
  Offset end = 0;
  // The offset of the first tombstone that was kept, or -1, and the time from which it may be
  // removed.
  Offset tombstone = -1;
  int64_t horizon_ms = 0;

  friend bool operator==(const CompactionProgress&, const CompactionProgress&) = default;
};

// How far a log is known to be synced, with the state that is needed to continue writing from there
// without reading earlier batches. A bad batch before the recovery point is damage. A bad batch
// after it is a torn write, unless it is below the synced end (log/recovery_point_file.h).
struct RecoveryPoint {
  // The base offset of the first segment that must exist.
  Offset start_offset = 0;
  Offset end_offset = 0;
  // The segment that was being written, and how many of its bytes are synced. Earlier segments are
  // synced in full.
  Offset segment_base = 0;
  uint32_t segment_bytes = 0;
  int64_t first_timestamp_ms = kNoTimestamp;
  int64_t max_timestamp_ms = kNoTimestamp;
  int32_t offset_of_max = 0;
  // The checksum of the epoch table up to `end_offset`. The table's own file has no checksum.
  uint32_t epochs_checksum = 0;
  // The epoch table's last entry. It says how complete the log was, even if all the log's files are
  // lost.
  LeaderEpoch last_epoch = kNoEpoch;
  Offset last_epoch_start = 0;
  CompactionProgress compaction{};
  // The checksum of the transactions that are open at `end_offset`, and of those aborted since
  // `aborted_from`.
  uint32_t transactions_checksum = 0;
  Offset aborted_from = 0;

  friend bool operator==(const RecoveryPoint&, const RecoveryPoint&) = default;
};

}  // namespace inlog::internal
