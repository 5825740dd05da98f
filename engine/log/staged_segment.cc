#include "log/staged_segment.h"

#include "base/check.h"
#include "base/errors.h"
#include "log/file_names.h"
#include "log/log_directory.h"
#include "log/lookup.h"
#include "log/transaction_files.h"

namespace inlog::internal {
namespace {

// Each removal is durable before the next starts. Otherwise a crash could keep a segment but not
// its successor, which would leave a hole in the log.
absl::Status RemoveMergedSegment(const LogContext& context, Offset base) {
  INLOG_RETURN_IF_ERROR(Segment::RemoveFiles(*context.env.disk, context.directory, base));
  return context.env.disk->SyncDirectory(context.directory);
}

// Returns the offset up to which the segment has every batch, undamaged.
absl::StatusOr<Offset> IndexAgain(const LogContext& context, Offset base, int64_t interval_bytes) {
  INLOG_ASSIGN_OR_RETURN(
      const std::shared_ptr<Segment> segment,
      Segment::Open(*context.env.disk, context.directory, base, OpenMode::kExisting));
  INLOG_ASSIGN_OR_RETURN(const uint64_t size, segment->file().Size());
  segment->Publish({static_cast<uint32_t>(std::min<uint64_t>(size, INT32_MAX)), base + INT32_MAX});
  IndexBuilder indexes(base, interval_bytes);
  Offset sound_end = base;
  BatchScanner scanner(segment, {0, base});
  INLOG_RETURN_IF_ERROR(ForEachSoundBatch(scanner, [&](BatchView batch, uint32_t position) {
    indexes.Add(batch, position);
    if (batch.base_offset() == sound_end) sound_end = batch.end_offset();
  }));
  indexes.MoveInto(*segment, base + INT32_MAX);
  INLOG_RETURN_IF_ERROR(segment->offsets().Sync());
  INLOG_RETURN_IF_ERROR(segment->times().Sync());
  return sound_end;
}

}  // namespace

absl::StatusOr<std::unique_ptr<StagedSegment>> StagedSegment::Create(LogContents& log,
                                                                     Offset base) {
  std::string path = SegmentPath(log.context().directory, base, kStagedSuffix);
  INLOG_ASSIGN_OR_RETURN(auto file, log.context().env.disk->Open(path, OpenMode::kReplace));
  return std::unique_ptr<StagedSegment>(
      new StagedSegment(log, base, std::move(path), std::move(file)));
}

StagedSegment::StagedSegment(LogContents& log, Offset base, std::string path,
                             std::unique_ptr<File> file)
    : log_(log),
      base_(base),
      path_(std::move(path)),
      file_(std::move(file)),
      end_offset_(base),
      charge_(BudgetCharge::For(log.context().env.disk->budget, 0)),
      indexes_(base, log.index_interval_bytes()) {}

StagedSegment::~StagedSegment() {
  // The .replacing file stays, because an earlier attempt may need it. The next open removes it.
  if (file_ != nullptr) log_.context().env.disk->Remove(path_).IgnoreError();
}

std::string StagedSegment::ReplacingPath() const {
  return SegmentPath(log_.context().directory, base_, kReplacingSuffix);
}

absl::Status StagedSegment::Append(std::string_view batches) {
  constexpr size_t kBufferBytes = size_t{256} << 10;
  INLOG_CHECK(file_ != nullptr);
  uint64_t position = size_bytes();
  for (const BatchView batch : EachBatch(batches)) {
    INLOG_CHECK(batch.base_offset() == end_offset_ && position + batch.size() <= INT32_MAX);
    indexes_.Add(batch, static_cast<uint32_t>(position));
    end_offset_ = batch.end_offset();
    position += batch.size();
  }
  buffer_.append(batches);
  return buffer_.size() >= kBufferBytes ? Flush() : absl::OkStatus();
}

absl::Status StagedSegment::Flush() {
  if (charge_ != nullptr) INLOG_RETURN_IF_ERROR(charge_->Grow(size_bytes()));
  INLOG_RETURN_IF_ERROR(file_->Write(written_bytes_, buffer_));
  // Start the writeback early, so that the final sync is short and does not delay other syncs.
  constexpr uint64_t kUnstartedBytesMax = uint64_t{4} << 20;
  if (size_bytes() / kUnstartedBytesMax != written_bytes_ / kUnstartedBytesMax) file_->StartSync();
  written_bytes_ += buffer_.size();
  buffer_.clear();
  return absl::OkStatus();
}

absl::Status StagedSegment::Finish() {
  INLOG_CHECK(file_ != nullptr);
  INLOG_RETURN_IF_ERROR(Flush());
  buffer_.shrink_to_fit();
  if (write_time_ms_) file_->SetModifiedMs(*write_time_ms_);
  INLOG_RETURN_IF_ERROR(file_->Sync());
  Disk& disk = *log_.context().env.disk;
  INLOG_RETURN_IF_ERROR(disk.Open(ReplacingPath(), OpenMode::kCreateIfMissing).status());
  return disk.SyncDirectory(log_.context().directory);
}

absl::Status StagedSegment::Install(Offset next_base) {
  INLOG_CHECK(file_ != nullptr && buffer_.empty());
  const LogContext& context = log_.context();
  Disk& disk = *context.env.disk;
  std::shared_ptr<Segment> segment;
  const auto swap = [&]() -> absl::StatusOr<std::shared_ptr<Segment>> {
    INLOG_RETURN_IF_ERROR(disk.Rename(path_, SegmentPath(context.directory, base_, kLogSuffix)));
    file_.reset();
    charge_.reset();
    INLOG_ASSIGN_OR_RETURN(segment,
                           Segment::Open(disk, context.directory, base_, OpenMode::kExisting));
    segment->Publish(
        {static_cast<uint32_t>(written_bytes_), std::min(next_base, base_ + INT32_MAX)});
    indexes_.MoveInto(*segment, end_offset_);
    return segment;
  };
  INLOG_ASSIGN_OR_RETURN(const std::vector<Offset> replaced,
                         log_.ReplaceSegments({base_, next_base}, swap));
  INLOG_RETURN_IF_ERROR(segment->offsets().Sync());
  INLOG_RETURN_IF_ERROR(segment->times().Sync());
  // If there is no space for the abort index, the next open of the log notices and rebuilds it.
  const absl::Status indexed = WriteAbortIndex(log_, {base_, next_base});
  if (!IsShortage(indexed)) INLOG_RETURN_IF_ERROR(indexed);
  INLOG_RETURN_IF_ERROR(disk.SyncDirectory(context.directory));
  // Until they are removed, the merged segments overlap the new segment. That is safe, because for
  // their offsets they have every record that the new segment has.
  for (const Offset base : replaced) {
    if (base != base_) INLOG_RETURN_IF_ERROR(RemoveMergedSegment(context, base));
  }
  return disk.Remove(ReplacingPath());
}

absl::Status CompleteReplacement(const LogContext& context, Offset base,
                                 int64_t index_interval_bytes) {
  context.env.RarePath("replacement completed");
  Disk& disk = *context.env.disk;
  INLOG_ASSIGN_OR_RETURN(const std::vector<Offset> bases, ListSegments(disk, context.directory));
  const auto own = std::ranges::find(bases, base);
  // The last segment is never replaced, and may have bytes that recovery has yet to cut.
  if (bases.end() - own >= 2) {
    INLOG_ASSIGN_OR_RETURN(const Offset end, IndexAgain(context, base, index_interval_bytes));
    // The rename may be only in the cache.
    INLOG_RETURN_IF_ERROR(disk.SyncDirectory(context.directory));
    for (auto later = own + 1; later + 1 != bases.end() && *(later + 1) <= end; ++later)
      INLOG_RETURN_IF_ERROR(RemoveMergedSegment(context, *later));
  }
  return disk.Remove(SegmentPath(context.directory, base, kReplacingSuffix));
}

}  // namespace inlog::internal
