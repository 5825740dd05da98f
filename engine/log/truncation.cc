#include "log/truncation.h"

#include <algorithm>

#include "base/errors.h"
#include "log/file_names.h"
#include "log/log_start_file.h"
#include "log/lookup.h"
#include "log/torn_tail.h"
#include "log/transaction_files.h"

namespace inlog::internal {
namespace {

absl::StatusOr<BatchPlace> FindCut(const LogContents& log, const std::shared_ptr<Segment>& segment,
                                   Offset end) {
  INLOG_ASSIGN_OR_RETURN(BatchScanner scanner, ScanNear(log, segment, end));
  BatchPlace cut = scanner.place();
  BatchView batch;
  while (!scanner.AtEnd() && cut.offset < end) {
    const absl::Status read = scanner.Next(batch);
    if (!read.ok() && ReasonOf(read) != Reason::kCorruption) return read;
    if (!read.ok() || scanner.place().offset > end) break;
    cut = scanner.place();
  }
  return cut;
}

// Sets the fields of `recovery_point` that describe the data before the cut.
absl::Status DescribeKept(const LogContents& log, const std::shared_ptr<Segment>& segment,
                          RecoveryPoint& recovery_point) {
  segment->Publish({recovery_point.segment_bytes, recovery_point.end_offset});
  INLOG_RETURN_IF_ERROR(
      segment->offsets().DropFrom(recovery_point.end_offset - segment->base()).status());
  INLOG_RETURN_IF_ERROR(
      segment->times().DropFrom(recovery_point.end_offset - segment->base()).status());
  INLOG_ASSIGN_OR_RETURN(const IndexEntry greatest, FindGreatestTimestamp(log, segment));
  recovery_point.max_timestamp_ms = greatest.key;
  recovery_point.offset_of_max = greatest.value;
  BatchScanner scanner(segment, {0, segment->base()});
  if (BatchView first; scanner.Next(first).ok())
    recovery_point.first_timestamp_ms = first.max_timestamp_ms();
  return absl::OkStatus();
}

absl::Status Shorten(const LogContext& context, Segment& segment, bool keep_bytes) {
  if (!keep_bytes) {
    INLOG_RETURN_IF_ERROR(segment.Trim());
    return segment.file().Sync();
  }
  Disk& disk = *context.env.disk;
  const std::string staged = SegmentPath(context.directory, segment.base(), kStagedSuffix);
  INLOG_ASSIGN_OR_RETURN(const std::unique_ptr<File> copy, disk.Open(staged, OpenMode::kReplace));
  INLOG_RETURN_IF_ERROR(CopyOut(segment.file(), 0, segment.extent().size_bytes, *copy));
  INLOG_RETURN_IF_ERROR(copy->Sync());
  return disk.Rename(staged, segment.path());
}

}  // namespace

absl::Status TruncateLog(
    const LogContents& log, Offset end, bool keep_bytes,
    absl::FunctionRef<absl::Status(const RecoveryPoint&)> store_recovery_point) {
  const LogContext& context = log.context();
  Disk& disk = *context.env.disk;
  context.env.RarePath("log truncated");
  RecoveryPoint recovery_point{.end_offset = end, .segment_base = end};
  if (const std::shared_ptr<Segment> holder = log.Find(end).holder) {
    INLOG_ASSIGN_OR_RETURN(const BatchPlace cut, FindCut(log, holder, end));
    recovery_point = {
        .end_offset = cut.offset, .segment_base = holder->base(), .segment_bytes = cut.position};
  }
  recovery_point.start_offset = std::min(log.start_offset(), recovery_point.end_offset);
  recovery_point.compaction = log.compaction();
  recovery_point.compaction.end =
      std::min(recovery_point.compaction.end, recovery_point.segment_base);
  EpochTable epochs = log.Epochs();
  epochs.DropFrom(recovery_point.end_offset);
  epochs.Describe(recovery_point);
  DescribeTransactions(log.transactions(), recovery_point);

  log.CloseKeyIndex();
  // Readers of the old segments get errors from here on, and never a shortened file.
  const std::vector<std::shared_ptr<Segment>> segments = log.Segments();
  for (const std::shared_ptr<Segment>& segment : segments) segment->Close();
  INLOG_ASSIGN_OR_RETURN(const std::shared_ptr<Segment> last,
                         Segment::Open(disk, context.directory, recovery_point.segment_base,
                                       OpenMode::kCreateIfMissing));
  INLOG_RETURN_IF_ERROR(DescribeKept(log, last, recovery_point));
  INLOG_RETURN_IF_ERROR(ForgetLogStartPast(disk, context.directory, recovery_point.end_offset));
  INLOG_RETURN_IF_ERROR(store_recovery_point(recovery_point));

  for (auto at = segments.rbegin();
       at != segments.rend() && (*at)->base() > recovery_point.segment_base; ++at) {
    INLOG_RETURN_IF_ERROR(Segment::RemoveFiles(disk, context.directory, (*at)->base()));
  }
  INLOG_RETURN_IF_ERROR(Shorten(context, *last, keep_bytes));
  return disk.SyncDirectory(context.directory);
}

}  // namespace inlog::internal
