// Appends batches to one segment and maintains its indexes. The caller writes the bytes through
// appender(), and then calls Add.
#pragma once

#include <memory>

#include "inlog/runtime.h"
#include "log/index_planner.h"
#include "log/log_config.h"
#include "log/recovery_point.h"
#include "log/segment.h"

namespace inlog::internal {

// One thread at a time.
class SegmentWriter {
 public:
  // Continues from `recovery_point`, which lies in `segment`. Drops the index entries past that
  // point.
  static absl::StatusOr<SegmentWriter> Resume(std::shared_ptr<Segment> segment,
                                              const RecoveryPoint& recovery_point,
                                              Scheduler& clock);
  // For an empty segment with empty indexes. `clock` must outlive the writer.
  SegmentWriter(std::shared_ptr<Segment> segment, Scheduler& clock);

  const std::shared_ptr<Segment>& segment() const { return segment_; }
  Offset end_offset() const { return extent_.end_offset; }
  uint32_t size_bytes() const { return extent_.size_bytes; }

  // Whether a batch must go to a new segment. A batch that is larger than a segment gets a segment
  // of its own.
  bool IsFullFor(size_t size, int64_t offsets, int64_t max_timestamp_ms, int64_t bytes_max,
                 int64_t age_max_ms) const {
    if (extent_.size_bytes == 0) return false;
    return static_cast<int64_t>(extent_.size_bytes + size) > bytes_max ||
           extent_.end_offset + offsets - segment_->base() > INT32_MAX ||
           (first_timestamp_ms_ >= 0 && max_timestamp_ms > first_timestamp_ms_ &&
            max_timestamp_ms - first_timestamp_ms_ > age_max_ms &&
            NoLaterThanNow(max_timestamp_ms) - first_timestamp_ms_ > age_max_ms);
  }

  Appender& appender(const LogConfig& config, const Disk& disk) {
    if (appender_ == nullptr) [[unlikely]]
      StartAppending(config, disk);
    return *appender_;
  }
  // Releases the appender's mapping or buffer until the next append.
  void Rest() { appender_.reset(); }
  // Whether blocks may be reserved past the data.
  bool has_appended() const { return has_appended_; }

  // Publishes and indexes a batch that is now in the file.
  void Add(size_t size, Offset end_offset, int64_t max_timestamp_ms, const LogConfig& config) {
    const uint32_t position = extent_.size_bytes;
    if (position == 0) [[unlikely]]
      first_timestamp_ms_ = NoLaterThanNow(max_timestamp_ms);
    extent_ = {position + static_cast<uint32_t>(size), end_offset};
    const auto entries =
        planner_.Add(position, static_cast<int32_t>(end_offset - 1 - segment_->base()),
                     max_timestamp_ms, config.index_interval_bytes);
    segment_->set_max_timestamp_ms(planner_.max_timestamp_ms);
    segment_->Publish(extent_);
    // After Publish, because a reader must not find an index entry that points past the data.
    if (entries) [[unlikely]]
      AddEntries(*entries);
  }
  // Passes over damaged bytes that hold the offsets below `end.end_offset`.
  void Skip(Segment::Extent end) { segment_->Publish(extent_ = end); }

  // Adds the last entry of the time index. Call it when the segment is rolled or closed.
  void Finish();
  // Sets the fields of `recovery_point` that describe the segment.
  void Describe(RecoveryPoint& recovery_point) const;

 private:
  // A timestamp in the future must not keep a segment from being rolled, or roll it early.
  int64_t NoLaterThanNow(int64_t timestamp_ms) const;
  void StartAppending(const LogConfig& config, const Disk& disk);
  void AddEntries(const IndexPlanner::Entries& entries);

  std::shared_ptr<Segment> segment_;
  std::unique_ptr<Appender> appender_;
  bool has_appended_ = false;
  Segment::Extent extent_;
  int64_t first_timestamp_ms_ = kNoTimestamp;
  IndexPlanner planner_;
  Scheduler* clock_;
};

}  // namespace inlog::internal
