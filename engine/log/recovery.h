// Opening a log, which is the same whether it is new, was closed or was interrupted.
//
//   What is found                         What it means     What is done
//   ------------------------------------  ----------------  -------------------------------------
//   Segments before the mark's start      being dropped     removed
//   A segment with a .replacing file      being replaced    indexed; those merged into it removed
//   Anything before the mark              synced            not read; checked when it is read
//   The mark's segment short or missing   damage            reported; writing goes on after it
//   Sound batches past the mark           maybe only cached written again, to be synced
//   Zeros after them                      a reservation     trimmed
//   Other bytes, or segments, after them  a torn write      cut, reported and kept in a .cut file
//   The same, below the synced end        damage            reported; writing goes on after it
//   The same, when the mark was lost      either            damage if sound batches follow
//   A mark that fits no batch any more    an older copy     as if it was lost
//   Indexes or tables missing or wrong    derived           rebuilt
//   Another topic's partition.metadata    not ours          refused with kCorruption, untouched
#pragma once

#include <optional>

#include "log/log.h"

namespace inlog::internal {

struct RecoveryOptions {
  LogConfig config{};
  // Unset if none was ever stored, or if it was lost.
  std::optional<RecoveryPoint> recovery_point{};
  bool recovery_point_may_be_lost = false;
  bool stopped_cleanly = true;
  // No sound batch has a later one.
  LeaderEpoch epoch_max = 0;
  // A sync has reached this offset, which may be past the mark.
  Offset synced_end = 0;
};

// Creates what is missing. If the log NeedsSync(), that must be done before it serves.
absl::StatusOr<std::unique_ptr<Log>> OpenLog(const LogContext& context,
                                             const RecoveryOptions& options);

}  // namespace inlog::internal
