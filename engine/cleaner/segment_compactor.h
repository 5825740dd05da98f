// Copies the records that compaction keeps from some segments into one staged segment.
#pragma once

#include <functional>
#include <memory>
#include <set>

#include "base/check.h"
#include "cleaner/key_map.h"
#include "format/batch_filter.h"
#include "log/abort_filter.h"
#include "log/staged_segment.h"

namespace inlog::internal {

struct TombstoneRule {
  int64_t now_ms = 0;
  // How long a tombstone stays after compaction has first seen it.
  int64_t retention_ms = 0;
  // Every replica has been compacted up to this offset. So no replica still has a value that a
  // tombstone below it deletes, and no replica lacks a marker below it.
  Offset floor = 0;
};

// Drops superseded records, aborted records, expired tombstones and markers that are no longer
// needed. Empty batches take their place, so offsets stay dense. One object serves one pass, and
// relies on being given the segments in offset order.
class SegmentCompactor {
 public:
  // `proceed` is called regularly, and an error from it stops the work. The references must outlive
  // this object.
  SegmentCompactor(const KeyMap& keys, const TombstoneRule& rule, AbortFilter& aborted,
                   std::function<absl::Status()> proceed)
      : keys_(keys), rule_(rule), aborted_(aborted), proceed_(std::move(proceed)) {}

  // Compacts the log from the end of `out` up to `end`, and appends the result to `out`. Records
  // below `start` are deleted, so damage there is skipped.
  absl::Status Compact(const std::shared_ptr<const LogContents>& log, Offset start, Offset end,
                       StagedSegment& out);
  // Writes the empty batch for any offsets that were dropped last. Call it before `out` is
  // installed.
  absl::Status FlushGap(StagedSegment& out);
  // The log's compaction progress, once everything that this object wrote is installed.
  CompactionProgress progress() const {
    INLOG_CHECK(gap_.start == gap_.end);
    return {keys_.end(), first_tombstone_, first_horizon_ms_};
  }

 private:
  absl::Status AddBatch(const LogContents& log, BatchView batch, StagedSegment& out);
  absl::Status AddMarker(const LogContents& log, BatchView batch, StagedSegment& out);
  absl::Status AddGap(Offset end, LeaderEpoch epoch, StagedSegment& out);

  const KeyMap& keys_;
  const TombstoneRule& rule_;
  AbortFilter& aborted_;
  const std::function<absl::Status()> proceed_;
  BatchFilter filter_;
  // The producers for which this pass has seen a record since their last marker.
  std::set<int64_t> unmarked_;
  // Dropped offsets of one epoch, whose empty batch has not been written yet.
  OffsetRange gap_;
  LeaderEpoch gap_epoch_ = kNoEpoch;
  Offset first_tombstone_ = -1;
  int64_t first_horizon_ms_ = 0;
};

}  // namespace inlog::internal
