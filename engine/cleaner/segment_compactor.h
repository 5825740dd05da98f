// Writes what compaction keeps of some segments into one that is staged.
#pragma once

#include <functional>
#include <memory>
#include <set>

#include "cleaner/key_map.h"
#include "format/batch_filter.h"
#include "log/abort_filter.h"
#include "log/staged_segment.h"

namespace inlog::internal {

struct TombstoneRule {
  int64_t now_ms = 0;
  // How long one stays after compaction has first seen it.
  int64_t retention_ms = 0;
  // Every replica has been compacted this far, so none still has a value that one below it deletes,
  // or lacks a marker below it.
  Offset floor = 0;
};

class SegmentCompactor {
 public:
  // `proceed` is asked now and then. The arguments must outlive this.
  SegmentCompactor(const KeyMap& keys, const TombstoneRule& rule, AbortFilter& aborted,
                   std::function<absl::Status()> proceed)
      : keys_(keys), rule_(rule), aborted_(aborted), proceed_(std::move(proceed)) {}

  // Appends to `out` what is kept of the log from where that ends up to `end`. Records below
  // `start` are deleted, so damage there is no obstacle.
  absl::Status Compact(const std::shared_ptr<const LogContents>& log, Offset start, Offset end,
                       StagedSegment& out);
  // Completes `out`, which may end in a gap.
  absl::Status FlushGap(StagedSegment& out);
  // What the log's progress is once all that this has written is installed.
  CompactionProgress progress() const { return {keys_.end(), first_tombstone_, first_horizon_ms_}; }

 private:
  absl::Status AddBatch(const LogContents& log, BatchView batch, StagedSegment& out);
  absl::Status AddMarker(const LogContents& log, BatchView batch, StagedSegment& out);
  absl::Status AddGap(Offset end, LeaderEpoch epoch, StagedSegment& out);

  const KeyMap& keys_;
  const TombstoneRule& rule_;
  AbortFilter& aborted_;
  const std::function<absl::Status()> proceed_;
  BatchFilter filter_;
  // The producers of which this pass has met a record since their last marker.
  std::set<int64_t> unmarked_;
  // Offsets of one epoch whose batches are gone, and which have yet to get their empty batch.
  OffsetRange gap_;
  LeaderEpoch gap_epoch_ = kNoEpoch;
  Offset first_tombstone_ = -1;
  int64_t first_horizon_ms_ = 0;
};

}  // namespace inlog::internal
