#include "env/reservation.h"

#include <algorithm>
#include <bit>

#include "base/check.h"
#include "base/errors.h"

namespace inlog::internal {

absl::Status Reservation::Grow(uint64_t needed) {
  uint64_t step = std::clamp(std::bit_floor(needed), kStepMin, kStepMax);
  if (charge_ != nullptr)
    step = std::min(step, static_cast<uint64_t>(charge_->budget().segment_bytes_max()) / 4);
  const uint64_t target = std::max(needed, std::min((needed + step - 1) / step * step, size_max_));
  absl::Status reserved = Reach(target);
  // The remaining space may still be enough for this one write.
  return ReasonOf(reserved) == Reason::kDiskFull && target > needed ? Reach(needed) : reserved;
}

absl::Status Reservation::Reach(uint64_t target) {
  INLOG_CHECK(target > end_);
  if (charge_ != nullptr) INLOG_RETURN_IF_ERROR(charge_->Grow(target));
  absl::Status reserved = file_.Reserve(end_, target - end_);
  if (reserved.ok()) {
    end_ = target;
  } else if (file_.Truncate(end_).ok() && charge_ != nullptr) {
    // A failed reservation can keep the blocks that it did find.
    charge_->Resize(end_);
  }
  return reserved;
}

}  // namespace inlog::internal
