// A segment that is written aside, and takes its place in the log in one step. Bytes that a reader
// may hold never change, so this is how anything below the end of a log is altered.
#pragma once

#include <memory>
#include <optional>
#include <string>

#include "log/index_builder.h"
#include "log/log_contents.h"

namespace inlog::internal {

// Removes its file unless it was installed. One thread at a time.
class StagedSegment {
 public:
  // `log` must outlive it.
  static absl::StatusOr<std::unique_ptr<StagedSegment>> Create(LogContents& log, Offset base);
  ~StagedSegment();

  Offset base() const { return base_; }
  Offset end_offset() const { return end_offset_; }
  uint64_t size_bytes() const { return written_bytes_ + buffer_.size(); }

  // Sound batches, end to end, that start at end_offset().
  absl::Status Append(std::string_view batches);
  // Makes the file as old as this, and not as old as the copy.
  void KeepWriteTime(int64_t time_ms) { write_time_ms_ = time_ms; }
  // Writes out and syncs what was appended, and prepares for Install.
  absl::Status Finish();
  // Takes the place of the segments from its base up to `next_base`, where the next one starts.
  // They must lie below the stored mark. Durable on return. Nothing may be checkpointing the log,
  // and after an error reading the segments that it replaced gives that error.
  absl::Status Install(Offset next_base);

 private:
  StagedSegment(LogContents& log, Offset base, std::string path, std::unique_ptr<File> file);
  absl::Status Flush();
  std::string ReplacingPath() const;

  LogContents& log_;
  const Offset base_;
  const std::string path_;
  std::unique_ptr<File> file_;  // Null once it is installed.
  Offset end_offset_;
  std::shared_ptr<BudgetCharge> charge_;
  uint64_t written_bytes_ = 0;
  std::string buffer_;
  IndexBuilder indexes_;
  std::optional<int64_t> write_time_ms_;
};

// For recovery, when it finds the .replacing file of the segment at `base`. A crash may have left a
// new segment with the indexes of the old one, and beside the segments that were merged into it.
// This does what Install had left to do. Durable on return.
absl::Status CompleteReplacement(const LogContext& context, Offset base,
                                 int64_t index_interval_bytes);

}  // namespace inlog::internal
