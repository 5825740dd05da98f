#include "env/reservation.h"

#include <algorithm>
#include <bit>

#include "base/errors.h"

namespace inlog::internal {

absl::Status Reservation::Grow(uint64_t needed) {
  const uint64_t step = std::clamp(std::bit_floor(needed), kStepMin, kStepMax);
  uint64_t target = std::max(needed, std::min((needed + step - 1) / step * step, size_max_));
  absl::Status reserved = file_.Reserve(end_, target - end_);
  if (ReasonOf(reserved) == Reason::kDiskFull) {
    // A failed reservation can keep the blocks that it did find. What is left may still be enough
    // for this one write.
    INLOG_RETURN_IF_ERROR(file_.Truncate(end_));
    target = needed;
    reserved = file_.Reserve(end_, target - end_);
    if (!reserved.ok()) file_.Truncate(end_).IgnoreError();
  }
  if (reserved.ok()) end_ = target;
  return reserved;
}

}  // namespace inlog::internal
