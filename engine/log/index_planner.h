// Decides which index entries a segment's batches get. They are the entries that Kafka would make.
#pragma once

#include <cstdint>
#include <optional>

#include "format/batch.h"
#include "log/index.h"

namespace inlog::internal {

// Offsets here are relative to the segment's base.
struct IndexPlanner {
  struct Entries {
    IndexEntry offset;
    std::optional<IndexEntry> time;
  };

  // Call for each batch in turn.
  std::optional<Entries> Add(uint32_t position, int32_t last_offset, int64_t batch_max_timestamp_ms,
                             int64_t interval_bytes) {
    if (batch_max_timestamp_ms > max_timestamp_ms) {
      max_timestamp_ms = batch_max_timestamp_ms;
      offset_of_max = last_offset;
    }
    if (position - indexed_position <= interval_bytes) return std::nullopt;
    indexed_position = position;
    return Entries{{last_offset, static_cast<int32_t>(position)}, TakeTimeEntry()};
  }

  // Also call it when a segment is rolled or closed.
  std::optional<IndexEntry> TakeTimeEntry() {
    if (max_timestamp_ms <= indexed_timestamp_ms) return std::nullopt;
    indexed_timestamp_ms = max_timestamp_ms;
    return IndexEntry{max_timestamp_ms, offset_of_max};
  }

  int64_t max_timestamp_ms = kNoTimestamp;
  int32_t offset_of_max = 0;
  uint32_t indexed_position = 0;
  int64_t indexed_timestamp_ms = kNoTimestamp;
};

}  // namespace inlog::internal
