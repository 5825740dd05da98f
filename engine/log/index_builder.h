// Builds both indexes of a whole segment. The segment's batches must be added in order.
#pragma once

#include <utility>
#include <vector>

#include "log/index_planner.h"
#include "log/segment.h"

namespace inlog::internal {

class IndexBuilder {
 public:
  IndexBuilder(Offset base, int64_t interval_bytes)
      : base_(base), interval_bytes_(interval_bytes) {}

  void Add(BatchView batch, uint32_t position) {
    const auto last = static_cast<int32_t>(batch.end_offset() - 1 - base_);
    const auto entries = planner_.Add(position, last, batch.max_timestamp_ms(), interval_bytes_);
    if (entries) offsets_.push_back(entries->offset);
    if (entries && entries->time) times_.push_back(*entries->time);
  }

  // `end` is the offset up to which batches were added.
  void MoveInto(Segment& segment, Offset end) {
    if (const std::optional<IndexEntry> last = planner_.TakeTimeEntry()) times_.push_back(*last);
    segment.offsets().Replace(std::move(offsets_), end - base_);
    segment.times().Replace(std::move(times_), end - base_);
    // If a write fails, lookups use the entries in memory.
    segment.offsets().Flush().IgnoreError();
    segment.times().Flush().IgnoreError();
  }

 private:
  Offset base_;
  int64_t interval_bytes_;
  IndexPlanner planner_;
  std::vector<IndexEntry> offsets_;
  std::vector<IndexEntry> times_;
};

}  // namespace inlog::internal
