// Appending through a mapping. Page faults limit the speed and cause the slowest appends. So a
// writer that proves fast gets huge pages, and another thread faults in its next window in advance.
#include <sys/mman.h>

#include <algorithm>
#include <cstring>

#include "base/check.h"
#include "base/errors.h"
#include "env/posix/file.h"
#include "env/posix/unsynced_writes.h"
#include "env/reservation.h"

namespace inlog::internal {
namespace {

// A multiple of every page size.
constexpr uint64_t kAlignment = uint64_t{64} << 10;
constexpr uint64_t kHugePageBytes = uint64_t{2} << 20;
constexpr uint64_t kFastWindowBytes = uint64_t{8} << 20;
// Faulting ahead dirties pages. It pays only if they are filled before the next sync writes them.
constexpr double kFastBytesPerSecond = 32e6;

class MappedAppender final : public Appender {
 public:
  MappedAppender(PosixFile& file, const AppenderOptions& options)
      : file_(file),
        reservation_(file, options),
        size_max_(options.size_max),
        window_end_(options.position) {
    file_.unsynced_writes().AddMappedAppenders(1);
  }

  ~MappedAppender() override {
    Retire(std::move(mapping_));
    Retire(std::move(next_));
    file_.unsynced_writes().AddMappedAppenders(-1);
    file_.resources().mapped_writers().release();
  }

  absl::Status Append(std::string_view bytes) override {
    INLOG_ASSIGN_OR_RETURN(char* const into, Claim(bytes.size()));
    std::memcpy(into, bytes.data(), bytes.size());
    return Commit(bytes.size());
  }

 private:
  uint64_t position() const { return window_end_ - window_.size(); }

  absl::StatusOr<char*> ClaimPastWindow(size_t size) override {
    const uint64_t start = position();
    const uint64_t needed = start + size;
    const bool fast = MeasureSpeed();
    std::shared_ptr<const Mapping> mapping = std::move(next_);
    if (mapping == nullptr || start < mapping->end() - mapping->size() || needed > mapping->end()) {
      Retire(std::move(mapping));
      INLOG_RETURN_IF_ERROR(reservation_.Cover(needed));
      const uint64_t wanted =
          needed + (fast ? std::max(kFastWindowBytes, 8 * size) : kHugePageBytes);
      INLOG_ASSIGN_OR_RETURN(mapping, Map(start, std::min(wanted, reservation_.end()), fast));
    }
    Retire(std::exchange(mapping_, std::move(mapping)));
    window_end_ = mapping_->end();
    window_ = {mapping_->At(start), window_end_ - start};
    INLOG_CHECK(window_.size() >= size && window_end_ <= reservation_.end());
    if (fast) PrepareNext();
    return window_.data();
  }

  // Without a window, only zero bytes can have been claimed.
  absl::Status WriteClaimed(size_t /*size*/) override { return absl::OkStatus(); }

  bool MeasureSpeed() {
    const Instant now = file_.resources().scheduler().Now();
    const auto bytes =
        static_cast<double>(position() - std::exchange(measured_position_, position()));
    const double seconds = absl::ToDoubleSeconds(now - std::exchange(measured_at_, now));
    return mapping_ != nullptr && position() >= kHugePageBytes &&
           bytes >= kFastBytesPerSecond * seconds;
  }

  // The next window overlaps this one, so that a batch which crosses this window's end fits in the
  // next.
  void PrepareNext() {
    const uint64_t end = std::min(window_end_ + kFastWindowBytes, size_max_);
    if (end <= window_end_ || !reservation_.Cover(end).ok()) return;
    const uint64_t start = window_end_ - std::min<uint64_t>(window_.size(), kHugePageBytes);
    next_ = Map(start, end, /*fast=*/true).value_or(nullptr);
    if (next_ == nullptr) return;
    file_.resources().InBackground([weak = std::weak_ptr(next_)] {
      // Where a store would raise SIGBUS, as after a truncation, madvise only returns an error.
      if (const auto next = weak.lock()) madvise(next->data(), next->size(), MADV_POPULATE_WRITE);
    });
  }

  absl::StatusOr<std::shared_ptr<const Mapping>> Map(uint64_t start, uint64_t end, bool fast) {
    start -= start % (fast ? kHugePageBytes : kAlignment);
    INLOG_ASSIGN_OR_RETURN(auto window, file_.Map(start, end - start, /*writable=*/true));
    if (fast) madvise(window->data(), window->size(), MADV_HUGEPAGE);
    return window;
  }

  void Retire(std::shared_ptr<const Mapping> window) {
    if (window == nullptr || window->size() < kFastWindowBytes) return;
    file_.resources().InBackground([unmapped_there = std::move(window)] {});
  }

  PosixFile& file_;
  Reservation reservation_;
  const uint64_t size_max_;
  uint64_t window_end_;
  std::shared_ptr<const Mapping> mapping_;
  std::shared_ptr<const Mapping> next_;
  Instant measured_at_;
  uint64_t measured_position_ = 0;
};

}  // namespace

std::unique_ptr<Appender> NewMappedAppender(PosixFile& file, const AppenderOptions& options) {
  return std::make_unique<MappedAppender>(file, options);
}

}  // namespace inlog::internal
