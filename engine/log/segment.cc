#include "log/segment.h"

#include <utility>

#include "base/errors.h"
#include "log/file_names.h"

namespace inlog::internal {
namespace {

class FailedFile final : public File {
 public:
  explicit FailedFile(absl::Status why) : why_(std::move(why)) {}

  absl::StatusOr<uint64_t> Size() override { return why_; }
  absl::StatusOr<size_t> Read(uint64_t /*position*/, std::span<char> /*into*/) override {
    return why_;
  }
  absl::Status Write(uint64_t /*position*/, std::string_view /*bytes*/) override { return why_; }
  absl::Status Reserve(uint64_t /*position*/, uint64_t /*size*/) override { return why_; }
  absl::Status Truncate(uint64_t /*size*/) override { return why_; }
  absl::Status Sync() override { return why_; }
  void Close() override {}

 private:
  const absl::Status why_;
};

}  // namespace

absl::StatusOr<std::shared_ptr<Segment>> Segment::Open(Disk& disk, const std::string& directory,
                                                       Offset base, OpenMode mode) {
  const OpenMode index_mode = mode == OpenMode::kExisting ? OpenMode::kCreateIfMissing : mode;
  const auto open_index = [&](std::string_view suffix, Index::Kind kind) {
    return Index::Open(disk, SegmentPath(directory, base, suffix), kind, index_mode);
  };
  // The .log file is opened last, so that a failure leaves no empty segment in the middle of a log.
  INLOG_ASSIGN_OR_RETURN(auto offsets, open_index(kOffsetIndexSuffix, Index::Kind::kOffset));
  INLOG_ASSIGN_OR_RETURN(auto times, open_index(kTimeIndexSuffix, Index::Kind::kTime));
  std::string path = SegmentPath(directory, base, kLogSuffix);
  INLOG_ASSIGN_OR_RETURN(std::unique_ptr<File> file, disk.Open(path, mode));
  std::shared_ptr<BudgetCharge> charge;
  if (disk.budget != nullptr) {
    INLOG_ASSIGN_OR_RETURN(const uint64_t size, file->Size());
    charge = BudgetCharge::For(disk.budget, size);
    file->HoldWithViews(charge);
  }
  return std::make_shared<Segment>(std::move(path), base, std::move(file), std::move(offsets),
                                   std::move(times), std::move(charge));
}

absl::Status Segment::RemoveFiles(Disk& disk, const std::string& directory, Offset base) {
  for (const std::string_view suffix :
       {kOffsetIndexSuffix, kTimeIndexSuffix, kAbortIndexSuffix, kLogSuffix}) {
    INLOG_RETURN_IF_ERROR(disk.Remove(SegmentPath(directory, base, suffix)));
  }
  return absl::OkStatus();
}

Segment::Segment(std::string path, Offset base, std::unique_ptr<File> file,
                 std::unique_ptr<Index> offsets, std::unique_ptr<Index> times,
                 std::shared_ptr<BudgetCharge> charge)
    : path_(std::move(path)),
      base_(base),
      file_(std::move(file)),
      offsets_(std::move(offsets)),
      times_(std::move(times)),
      charge_(charge),
      charge_while_open_(std::move(charge)) {}

absl::Status Segment::Trim() {
  // Otherwise Truncate would fill a shortened file with zeros, and hide the loss.
  INLOG_RETURN_IF_ERROR(CheckFile());
  INLOG_RETURN_IF_ERROR(file_->Truncate(extent().size_bytes));
  if (const std::shared_ptr<BudgetCharge> held = charge()) held->Resize(extent().size_bytes);
  return absl::OkStatus();
}

absl::Status Segment::CheckFile() {
  const uint32_t written = extent().size_bytes;
  INLOG_RETURN_IF_ERROR(file_->CheckNotDeleted());
  INLOG_ASSIGN_OR_RETURN(const uint64_t size, file_->Size());
  if (size >= written) return absl::OkStatus();
  return Error(Reason::kIoError, "%s was shortened while it was in use: it has %d of its %d bytes",
               path_, size, written);
}

void Segment::GiveUpPaths() {
  // Otherwise the file could be opened again by its path, which would find the replacement.
  if (!file_->KeepOpen().ok()) file_->Close();
  offsets_->Close();
  times_->Close();
}

void Segment::Close() {
  if (closed_.exchange(true)) return;
  if (charge_while_open_ != nullptr) std::exchange(charge_while_open_, nullptr)->Linger();
  file_->Close();
  offsets_->Close();
  times_->Close();
}

std::shared_ptr<Segment> Segment::Unreadable(const absl::Status& why) const {
  const auto index = [&](Index::Kind kind) {
    return std::make_unique<Index>(std::make_unique<FailedFile>(why), kind, 0, nullptr);
  };
  auto stand_in =
      std::make_shared<Segment>(path_, base_, std::make_unique<FailedFile>(why),
                                index(Index::Kind::kOffset), index(Index::Kind::kTime), nullptr);
  stand_in->Publish(extent());
  return stand_in;
}

}  // namespace inlog::internal
