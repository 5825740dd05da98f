// Writes a log that no engine has open from batches that already have their offsets, with the
// indexes and other files that go with them.
#pragma once

#include <memory>

#include "log/log.h"

namespace inlog::internal {

// The mark of a log that starts at `start` and has no records.
RecoveryPoint EmptyRecoveryPoint(Offset start);

// One thread at a time.
class LogBuilder {
 public:
  // The context's directory is empty or missing.
  static absl::StatusOr<LogBuilder> Create(const LogContext& context, LogConfig config,
                                           Offset start);

  Offset end_offset() const { return log_->end_offset(); }
  const LogContents& contents() const { return *log_->contents(); }

  // Sound batches, end to end, that start at end_offset().
  absl::Status Append(std::string_view batches);
  // As Log's.
  absl::Status SkipTo(Offset end, const LogContents& other) { return log_->SkipTo(end, other); }
  // Takes the records before `start`, which is at most end_offset(), out of the files.
  absl::Status EraseBefore(Offset start);
  // Has the disk start on what is written, and gives up the buffers.
  void Rest();
  // Makes all of it durable, and closes the files.
  absl::StatusOr<RecoveryPoint> Finish();

 private:
  explicit LogBuilder(std::unique_ptr<Log> log) : log_(std::move(log)) {}
  absl::StatusOr<RecoveryPoint> Checkpoint();

  std::unique_ptr<Log> log_;
  uint64_t unwritten_bytes_ = 0;
  uint64_t unindexed_bytes_ = 0;
};

}  // namespace inlog::internal
