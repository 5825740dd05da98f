// The batch that ends a transaction in a partition. It has the control bit and one record:
//
//   key    i16 version 0, i16 0 to abort or 1 to commit
//   value  i16 version 0, i32 the coordinator's epoch
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "format/batch.h"

namespace inlog::internal {

enum class Outcome : uint8_t { kAbort, kCommit };

// The batch is sealed, but has no base offset or leader epoch yet.
std::string MarkerBatch(ProducerStamp producer, Outcome outcome, int64_t timestamp_ms);
// Nothing if `batch` is not a marker.
std::optional<Outcome> ReadMarker(BatchView batch);

}  // namespace inlog::internal
