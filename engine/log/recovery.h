// Opening a log. The same steps run whether the log is new, was closed or was interrupted. In this
// table, "the point" is the log's recovery point.
//
//   What is found                         What it means      What is done
//   ------------------------------------  -----------------  -------------------------------------
//   Segments before the point's start     being dropped      removed
//   A segment with a .replacing file      being replaced     indexed; those merged into it removed
//   Anything before the point             synced             not read; checked when it is read
//   The point's segment short or missing  damage             reported; writing goes on after it
//   Sound batches past the point          maybe only cached  written again, to be synced
//   Zeros after them                      a reservation      trimmed
//   Other bytes, or segments, after them  a torn write       cut, reported and kept in a .cut file
//   Such bytes below the synced end       damage             reported; writing goes on after it
//   Such bytes, when the point was lost   either             damage if sound batches follow
//   A point that fits no batch any more   an older copy      as if the point was lost
//   Indexes or tables missing or wrong    derived            rebuilt
//   Another topic's partition.metadata    not ours           refused with kCorruption, untouched
#pragma once

#include <optional>

#include "log/log.h"

namespace inlog::internal {

struct RecoveryOptions {
  LogConfig config{};
  // Unset if no recovery point was ever stored, or if it was lost.
  std::optional<RecoveryPoint> recovery_point{};
  bool recovery_point_may_be_lost = false;
  bool stopped_cleanly = true;
  // No sound batch has a later epoch than this.
  LeaderEpoch epoch_max = 0;
  // A sync has reached this offset, which may be past the recovery point.
  Offset synced_end = 0;
};

// Creates any missing files. If the log NeedsSync(), it must be synced before it serves.
absl::StatusOr<std::unique_ptr<Log>> OpenLog(const LogContext& context,
                                             const RecoveryOptions& options);

}  // namespace inlog::internal
