// Builds a log, with its indexes and other files, from batches that already have their offsets.
#pragma once

#include <memory>

#include "log/log.h"

namespace inlog::internal {

// The recovery point of a log that starts at `start` and has no records.
RecoveryPoint EmptyRecoveryPoint(Offset start);

// Writes through an ordinary Log, which no engine may have open. One thread at a time.
class LogBuilder {
 public:
  // The context's directory must be empty or missing.
  static absl::StatusOr<LogBuilder> Create(const LogContext& context, LogConfig config,
                                           Offset start);

  Offset end_offset() const { return log_->end_offset(); }
  const LogContents& contents() const { return *log_->contents(); }

  // `batches` must be valid, consecutive batches that start at end_offset().
  absl::Status Append(std::string_view batches);
  // See Log::AppendSegment.
  absl::Status AppendSegment(const std::string& path, Offset end,
                             absl::FunctionRef<absl::Status(Log::NoteBatch)> read);
  // See Log::Roll.
  absl::Status Roll() { return log_->Roll(); }
  // See Log::SkipTo.
  absl::Status SkipTo(Offset end, const LogContents& other) { return log_->SkipTo(end, other); }
  // Removes the records before `start` from the files. `start` must be at most end_offset().
  absl::Status EraseBefore(Offset start);
  // Starts writing the appended data to the disk, and frees the buffers.
  void Rest();
  // Makes the whole log durable, and closes the files.
  absl::StatusOr<RecoveryPoint> Finish();

 private:
  explicit LogBuilder(std::unique_ptr<Log> log) : log_(std::move(log)) {}
  absl::Status NoteUnindexed(uint64_t bytes);
  absl::StatusOr<RecoveryPoint> Checkpoint();

  std::unique_ptr<Log> log_;
  uint64_t unwritten_bytes_ = 0;
  uint64_t unindexed_bytes_ = 0;
};

}  // namespace inlog::internal
