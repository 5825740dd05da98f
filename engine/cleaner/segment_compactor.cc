#include "cleaner/segment_compactor.h"

#include "base/errors.h"
#include "log/cursor.h"

namespace inlog::internal {

absl::Status SegmentCompactor::Compact(const std::shared_ptr<const LogContents>& log, Offset start,
                                       Offset end, StagedSegment& out) {
  constexpr size_t kChunkBytes = size_t{64} << 10;
  std::string batches;
  for (Cursor cursor(log, std::max(out.end_offset(), gap_.end)); cursor.offset() < end;
       batches.clear()) {
    INLOG_RETURN_IF_ERROR(proceed_());
    const absl::Status read = cursor.CopyBatches(end, kChunkBytes, batches);
    for (const BatchView batch : EachBatch(batches))
      INLOG_RETURN_IF_ERROR(AddBatch(*log, batch, out));
    if (read.ok()) continue;
    const std::optional<OffsetRange> damaged = UnreadableRange(read);
    if (!damaged || damaged->end > start) return read;
    const EpochTable::Span span = log->EpochAt(damaged->start);
    cursor = Cursor(log, std::min({damaged->end, span.end, end}));
    INLOG_RETURN_IF_ERROR(AddGap(cursor.offset(), span.epoch, out));
  }
  return absl::OkStatus();
}

absl::Status SegmentCompactor::AddBatch(const LogContents& log, BatchView batch,
                                        StagedSegment& out) {
  if (batch.has(kControlBit)) return AddMarker(log, batch, out);
  if (batch.has(kTransactionalBit)) {
    // Keep the marker even if this batch is dropped now: a replica that is added during this pass
    // may have copied the batch.
    unmarked_.insert(batch.producer_id());
    const Offset offset = batch.base_offset();
    if (!aborted_.Covers(offset)) aborted_.Cover({offset, std::max(keys_.end(), offset + 1)});
    if (aborted_.IsAborted(batch.producer_id(), offset)) {
      log.context().env.RarePath("aborted records compacted");
      return AddGap(batch.end_offset(), batch.leader_epoch(), out);
    }
  }
  // The horizon is set only in a pass that also removes the values that the tombstones delete.
  std::optional<int64_t> horizon_ms;
  if (batch.end_offset() <= keys_.end())
    horizon_ms = rule_.now_ms + std::min(rule_.retention_ms, int64_t{1} << 60);
  const bool expired = batch.has(kDeleteHorizonBit) && rule_.now_ms >= batch.base_timestamp_ms();
  const absl::StatusOr<BatchFilter::Result> kept =
      filter_.Filter(batch, horizon_ms, [&](const RecordView& record) {
        if (!expired || !record.key || record.value || record.offset >= rule_.floor)
          return !keys_.IsSuperseded(record);
        log.context().env.RarePath("tombstone dropped");
        return false;
      });
  if (!kept.ok()) {
    return log.context().Damage({batch.base_offset(), batch.end_offset()}, log.context().directory,
                                MessageOf(kept.status()));
  }

  if (kept->batch.empty()) return AddGap(batch.end_offset(), batch.leader_epoch(), out);
  INLOG_RETURN_IF_ERROR(FlushGap(out));
  if (kept->horizon_ms && first_tombstone_ < 0) {
    first_tombstone_ = batch.end_offset() - 1;
    first_horizon_ms_ = *kept->horizon_ms;
  }
  return out.Append(kept->batch);
}

absl::Status SegmentCompactor::AddMarker(const LogContents& log, BatchView batch,
                                         StagedSegment& out) {
  if (unmarked_.erase(batch.producer_id()) == 0 && batch.end_offset() <= rule_.floor) {
    log.context().env.RarePath("marker dropped");
    return AddGap(batch.end_offset(), batch.leader_epoch(), out);
  }
  INLOG_RETURN_IF_ERROR(FlushGap(out));
  return out.Append(batch.bytes());
}

absl::Status SegmentCompactor::AddGap(Offset end, LeaderEpoch epoch, StagedSegment& out) {
  if (epoch != gap_epoch_) INLOG_RETURN_IF_ERROR(FlushGap(out));
  gap_epoch_ = epoch;
  gap_ = {out.end_offset(), end};
  return absl::OkStatus();
}

absl::Status SegmentCompactor::FlushGap(StagedSegment& out) {
  const OffsetRange gap = std::exchange(gap_, {});
  return gap.start == gap.end ? absl::OkStatus() : out.Append(EmptyBatch(gap, gap_epoch_));
}

}  // namespace inlog::internal
