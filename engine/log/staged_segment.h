// A segment that is written under a temporary name, and then replaces segments of the log in one
// step. Bytes that a reader may hold never change, so this is how records below the end of a log
// are altered.
#pragma once

#include <memory>
#include <optional>
#include <string>

#include "log/index_builder.h"
#include "log/log_contents.h"

namespace inlog::internal {

// The destructor removes the file unless it was installed. One thread at a time.
class StagedSegment {
 public:
  // `log` must outlive the staged segment.
  static absl::StatusOr<std::unique_ptr<StagedSegment>> Create(LogContents& log, Offset base);
  ~StagedSegment();

  Offset base() const { return base_; }
  Offset end_offset() const { return end_offset_; }
  uint64_t size_bytes() const { return written_bytes_ + buffer_.size(); }

  // `batches` must be sound and consecutive, and start at end_offset().
  absl::Status Append(std::string_view batches);
  // Gives the file this modification time, in place of the time at which it is written.
  void KeepWriteTime(int64_t time_ms) { write_time_ms_ = time_ms; }
  // Writes out and syncs what was appended, and prepares for Install.
  absl::Status Finish();
  // Replaces the segments from base() up to `next_base`, where the next segment starts. They must
  // lie below the stored recovery point, and nothing may be checkpointing the log. Durable on
  // return. If the swap fails, reading the replaced segments gives that error.
  absl::Status Install(Offset next_base);

 private:
  StagedSegment(LogContents& log, Offset base, std::string path, std::unique_ptr<File> file);
  absl::Status Flush();
  std::string ReplacingPath() const;

  LogContents& log_;
  const Offset base_;
  const std::string path_;
  std::unique_ptr<File> file_;  // Null once the segment is installed.
  Offset end_offset_;
  std::shared_ptr<BudgetCharge> charge_;
  uint64_t written_bytes_ = 0;
  std::string buffer_;
  IndexBuilder indexes_;
  std::optional<int64_t> write_time_ms_;
};

// For recovery, when it finds the .replacing file of the segment at `base`. A crash may have left
// the new segment with the old segment's indexes, or beside the segments that were merged into it.
// This finishes the work of Install. Durable on return.
absl::Status CompleteReplacement(const LogContext& context, Offset base,
                                 int64_t index_interval_bytes);

}  // namespace inlog::internal
