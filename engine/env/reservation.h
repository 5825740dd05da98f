// Allocates blocks ahead of an appender, so that a full disk gives an error before any byte is
// written.
#pragma once

#include <cstdint>

#include "base/check.h"
#include "env/disk.h"

namespace inlog::internal {

// The reservation starts small and doubles with the file, so an idle partition takes very little
// space.
class Reservation {
 public:
  static constexpr uint64_t kStepMin = uint64_t{16} << 10;
  static constexpr uint64_t kStepMax = uint64_t{16} << 20;

  Reservation(File& file, const AppenderOptions& options)
      : file_(file), charge_(options.charge), size_max_(options.size_max), end_(options.position) {}

  // Makes end() at least `needed`.
  absl::Status Cover(uint64_t needed) { return needed <= end_ ? absl::OkStatus() : Grow(needed); }
  uint64_t end() const { return end_; }
  // The file was truncated to `size`.
  void Shrink(uint64_t size) {
    INLOG_CHECK(size <= end_);
    end_ = size;
  }

 private:
  absl::Status Grow(uint64_t needed);
  absl::Status Reach(uint64_t target);

  File& file_;
  const std::shared_ptr<BudgetCharge> charge_;
  const uint64_t size_max_;
  uint64_t end_;
};

}  // namespace inlog::internal
