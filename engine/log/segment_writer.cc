#include "log/segment_writer.h"

#include <algorithm>

#include "base/errors.h"

namespace inlog::internal {

absl::StatusOr<SegmentWriter> SegmentWriter::Resume(std::shared_ptr<Segment> segment,
                                                    const RecoveryPoint& recovery_point,
                                                    Scheduler& clock) {
  const int64_t end = recovery_point.end_offset - segment->base();
  INLOG_ASSIGN_OR_RETURN(const auto last_offset_entry, segment->offsets().DropFrom(end));
  INLOG_ASSIGN_OR_RETURN(const auto last_time_entry, segment->times().DropFrom(end));

  SegmentWriter writer(std::move(segment), clock);
  writer.first_timestamp_ms_ = writer.NoLaterThanNow(recovery_point.first_timestamp_ms);
  writer.planner_.max_timestamp_ms = recovery_point.max_timestamp_ms;
  writer.planner_.offset_of_max = recovery_point.offset_of_max;
  if (last_offset_entry) {
    writer.planner_.indexed_position =
        std::min(static_cast<uint32_t>(last_offset_entry->value), recovery_point.segment_bytes);
  }
  if (last_time_entry) {
    writer.planner_.indexed_timestamp_ms =
        std::min(last_time_entry->key, recovery_point.max_timestamp_ms);
  }
  writer.segment_->set_max_timestamp_ms(recovery_point.max_timestamp_ms);
  writer.Skip({recovery_point.segment_bytes, recovery_point.end_offset});
  return writer;
}

SegmentWriter::SegmentWriter(std::shared_ptr<Segment> segment, Scheduler& clock)
    : segment_(std::move(segment)), extent_{0, segment_->base()}, clock_(&clock) {
  segment_->set_max_timestamp_ms(kNoTimestamp);
}

int64_t SegmentWriter::NoLaterThanNow(int64_t timestamp_ms) const {
  return std::min(timestamp_ms, clock_->WallTimeMs());
}

void SegmentWriter::Finish() {
  Rest();
  if (const std::optional<IndexEntry> entry = planner_.TakeTimeEntry())
    segment_->times().Add(*entry);
}

void SegmentWriter::Describe(RecoveryPoint& recovery_point) const {
  recovery_point.end_offset = extent_.end_offset;
  recovery_point.segment_base = segment_->base();
  recovery_point.segment_bytes = extent_.size_bytes;
  recovery_point.first_timestamp_ms = first_timestamp_ms_;
  recovery_point.max_timestamp_ms = planner_.max_timestamp_ms;
  recovery_point.offset_of_max = planner_.offset_of_max;
}

void SegmentWriter::StartAppending(const LogConfig& config, const Disk& disk) {
  has_appended_ = true;
  const auto size_max = static_cast<uint64_t>(SegmentBytesMax(config, disk));
  appender_ = segment_->file().NewAppender({.position = extent_.size_bytes,
                                            .size_max = size_max,
                                            .durability = config.durability,
                                            .charge = segment_->charge()});
}

void SegmentWriter::AddEntries(const IndexPlanner::Entries& entries) {
  segment_->offsets().Add(entries.offset);
  if (entries.time) segment_->times().Add(*entries.time);
}

}  // namespace inlog::internal
