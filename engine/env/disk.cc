// Moving bytes with Read and Write, which works on any File.
#include "env/disk.h"

#include <algorithm>

#include "base/errors.h"
#include "env/reservation.h"

namespace inlog::internal {
namespace {

class WritingAppender final : public Appender {
 public:
  WritingAppender(File& file, const AppenderOptions& options)
      : file_(file),
        reservation_(file, options),
        position_(options.position),
        waits_for_sync_(options.durability == Durability::kPowerLoss) {}
  // Write the held bytes now, because the next appender may not wait for a sync. If this write
  // fails, the next sync fails too.
  ~WritingAppender() override { file_.WriteHeld().IgnoreError(); }

  absl::Status Append(std::string_view bytes) override {
    INLOG_RETURN_IF_ERROR(reservation_.Cover(position_ + bytes.size()));
    absl::Status written = Put(bytes);
    if (written.ok()) {
      position_ += bytes.size();
      return written;
    }
    // The file could not be opened.
    if (ReasonOf(written) == Reason::kOutOfResources) return written;
    // A copy-on-write filesystem can run out of space in spite of the reservation.
    if (ReasonOf(written) == Reason::kDiskFull && file_.Truncate(position_).ok()) {
      reservation_.Shrink(position_);
      zeros_end_ = position_;
      return written;
    }
    return WithMayBeWritten(std::move(written));
  }

 private:
  absl::Status Put(std::string_view bytes) {
    constexpr size_t kZerosBytes = size_t{256} << 10;
    const uint64_t end = position_ + bytes.size();
    if (!waits_for_sync_) return file_.Write(position_, bytes);
    // A log that is idle between its writes gets a new appender for each, and so writes no zeros.
    constexpr int64_t kWritesBeforeZeros = 8;
    if (++writes_ <= kWritesBeforeZeros || end <= zeros_end_ || bytes.size() > kZerosBytes / 4)
      return file_.Hold(position_, bytes) ? absl::OkStatus() : file_.Write(position_, bytes);
    // The first write into a reserved block makes the next sync write the inode too, which takes
    // half as long again. So write zeros ahead of small writes, whose syncs then only overwrite.
    std::string padded(bytes);
    padded.resize(std::min(end + kZerosBytes, reservation_.end()) - position_);
    INLOG_RETURN_IF_ERROR(file_.Write(position_, padded));
    zeros_end_ = position_ + padded.size();
    return absl::OkStatus();
  }

  absl::StatusOr<char*> ClaimPastWindow(size_t size) override {
    if (size > buffer_.size()) buffer_.resize(size);
    return buffer_.data();
  }

  absl::Status WriteClaimed(size_t size) override {
    constexpr size_t kKeptBytesMax = size_t{64} << 10;
    absl::Status appended = Append({buffer_.data(), size});
    if (buffer_.size() > kKeptBytesMax) buffer_ = std::vector<char>();
    return appended;
  }

  File& file_;
  Reservation reservation_;
  uint64_t position_;
  uint64_t zeros_end_ = 0;
  int64_t writes_ = 0;
  const bool waits_for_sync_;
  std::vector<char> buffer_;
};

}  // namespace

absl::StatusOr<Bytes> File::View(uint64_t position, size_t size_min, size_t size_max,
                                 ViewCache& cache) {
  cache = {};  // The view is a copy, so an earlier mapping is no longer in use.
  constexpr size_t kReadAheadBytes = size_t{128} << 10;
  // An item that is cut off at the end must be read again. The next items probably have `size_min`
  // bytes too, so read about a multiple of that.
  const size_t whole = kReadAheadBytes - (kReadAheadBytes % std::max<size_t>(size_min, 1));
  const size_t size = std::max(size_min, std::min(size_max, whole + 64));
  // NOLINTNEXTLINE(modernize-avoid-c-arrays): the one way to get shared bytes that are not zeroed.
  std::shared_ptr<char[]> buffer = std::make_shared_for_overwrite<char[]>(size);
  INLOG_ASSIGN_OR_RETURN(const size_t read, Read(position, {buffer.get(), size}));
  if (read < size_min) {
    return Error(Reason::kCorruption, "the file ends at byte %d, short of its data",
                 position + read);
  }
  return Bytes{{buffer.get(), read}, std::move(buffer)};
}

absl::StatusOr<Bytes> File::ViewPiece(uint64_t position, size_t size, uint64_t /*data_end*/) {
  ViewCache unused;
  return File::View(position, size, size, unused);
}

std::unique_ptr<Appender> File::NewAppender(const AppenderOptions& options) {
  return std::make_unique<WritingAppender>(*this, options);
}

}  // namespace inlog::internal
