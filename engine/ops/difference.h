// Compares two replicas batch by batch.
#pragma once

#include <optional>

#include "snapshot/log_view.h"

namespace inlog::internal {

// Returns the first offsets at which two undamaged logs hold different records. Each replica is
// compacted at its own time, so only batches that compaction left alike in both logs are compared.
std::optional<OffsetRange> FindDifference(const LogView& one, const LogView& other,
                                          OffsetRange range);

}  // namespace inlog::internal
