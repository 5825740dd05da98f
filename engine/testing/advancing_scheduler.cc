#include "testing/advancing_scheduler.h"

namespace inlog::internal {

void AdvancingScheduler::Advance(absl::Duration by) {
  const ScopedLock lock(mutex_);
  lead_nanos_ += absl::ToInt64Nanoseconds(by);
  for (Signal* signal : timed_waits_) signal->Notify();
}

absl::Status AdvancingScheduler::Wait(Signal& signal, Signal::Ticket ticket, Instant deadline) {
  if (deadline == Instant::Never()) return real_->Wait(signal, ticket, deadline);
  ScopedLock lock(mutex_);
  const auto entry = timed_waits_.insert(timed_waits_.end(), &signal);
  const absl::Duration lead_before = lead();
  lock.unlock();
  absl::Status waited = real_->Wait(signal, ticket, deadline + -lead_before);
  lock.lock();
  timed_waits_.erase(entry);
  if (waited.ok() && lead() != lead_before && Now() >= deadline)
    return absl::DeadlineExceededError("");
  return waited;
}

}  // namespace inlog::internal
