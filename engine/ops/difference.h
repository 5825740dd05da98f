// Compares two replicas batch by batch.
#pragma once

#include <optional>

#include "snapshot/log_view.h"

namespace inlog::internal {

// The first offsets at which two sound logs hold different records. Compaction takes records out of
// each replica in its own time, so only batches that it has left alike are compared.
std::optional<OffsetRange> FindDifference(const LogView& one, const LogView& other,
                                          OffsetRange range);

}  // namespace inlog::internal
