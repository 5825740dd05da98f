#include "log/staged_segment.h"

#include "base/errors.h"
#include "log/file_names.h"
#include "log/transaction_files.h"

namespace inlog::internal {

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
      charge_(Charge::For(log.context().env.disk->budget, 0)),
      indexes_(base, log.index_interval_bytes()) {}

StagedSegment::~StagedSegment() {
  if (file_ != nullptr) log_.context().env.disk->Remove(path_).IgnoreError();
}

absl::Status StagedSegment::Append(std::string_view batches) {
  constexpr size_t kBufferBytes = size_t{256} << 10;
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
  // The disk works meanwhile, and the sync at the end does not hold up every other.
  constexpr uint64_t kUnstartedBytesMax = uint64_t{4} << 20;
  if (size_bytes() / kUnstartedBytesMax != written_bytes_ / kUnstartedBytesMax) file_->StartSync();
  written_bytes_ += buffer_.size();
  buffer_.clear();
  return absl::OkStatus();
}

absl::Status StagedSegment::Finish() {
  INLOG_RETURN_IF_ERROR(Flush());
  buffer_.shrink_to_fit();
  return file_->Sync();
}

absl::Status StagedSegment::Install(Offset next_base) {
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
  // One that finds no space is missed when the log is next opened, and made then.
  const absl::Status indexed = WriteAbortIndex(log_, {base_, next_base});
  if (!IsShortage(indexed)) INLOG_RETURN_IF_ERROR(indexed);
  INLOG_RETURN_IF_ERROR(disk.SyncDirectory(context.directory));
  // Until these are gone too they overlap the new one, and hold all that it does of their offsets.
  // Each goes durably before the next, or one that outlived its successor would end in a hole.
  for (const Offset base : replaced) {
    if (base == base_) continue;
    INLOG_RETURN_IF_ERROR(Segment::RemoveFiles(disk, context.directory, base));
    INLOG_RETURN_IF_ERROR(disk.SyncDirectory(context.directory));
  }
  return absl::OkStatus();
}

}  // namespace inlog::internal
