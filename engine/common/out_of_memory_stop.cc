#include "common/out_of_memory_stop.h"

#include "base/errors.h"

namespace inlog::internal {

absl::Status OutOfMemoryStop::StoppedStatus() {
  static const auto* const kStatus = new absl::Status(WithMayBeWritten(AsCancelled(
      MakeError(Reason::kOutOfResources,
                "inlog ran out of memory and has stopped; nothing that was acknowledged is lost, "
                "so close the engine and open it again"))));
  return *kStatus;
}

void OutOfMemoryStop::Prepare(std::function<void(const absl::Status&)> observer) {
  constexpr size_t kReserveBytes = size_t{256} << 10;
  observer_ = std::move(observer);
  reserve_ = std::make_unique_for_overwrite<char[]>(kReserveBytes);
}

absl::Status OutOfMemoryStop::Trigger() noexcept {
  if (!waits_.Cancel(why_)) return why_;
  reserve_.reset();
  try {
    if (observer_) observer_(why_);
  } catch (const std::bad_alloc&) {  // NOLINT(bugprone-empty-catch): closing tries again.
  }
  return why_;
}

}  // namespace inlog::internal
