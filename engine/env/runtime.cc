#include "inlog/runtime.h"

#include <pthread.h>

#include "base/check.h"
#include "base/errors.h"

namespace inlog {

Instant operator+(Instant instant, absl::Duration duration) {
  const int64_t nanos = absl::ToInt64Nanoseconds(duration);
  Instant sum;
  if (__builtin_add_overflow(instant.nanos, nanos, &sum.nanos)) {
    return nanos > 0 ? Instant::Never() : Instant{};
  }
  return sum;
}

absl::Status Scheduler::Sleep(absl::Duration duration) {
  Signal never("a sleep to end");
  const absl::Status waited = Await(never, Now() + duration, [] { return false; });
  return absl::IsDeadlineExceeded(waited) ? absl::OkStatus() : waited;
}

absl::StatusOr<Mutex::Guard> Mutex::Lock(Instant deadline) {
  INLOG_RETURN_IF_ERROR(scheduler_.Await(released_, deadline, [&] {
    const std::lock_guard lock(state_mutex_);
    return !std::exchange(held_, true);
  }));
  released_.holder().store(pthread_self(), std::memory_order_relaxed);
  return Guard(this);
}

void Mutex::Unlock::operator()(Mutex* mutex) const {
  // Notifying under the lock lets the next holder destroy the mutex.
  const std::lock_guard lock(mutex->state_mutex_);
  INLOG_CHECK(mutex->held_);
  mutex->held_ = false;
  mutex->released_.holder().store(0, std::memory_order_relaxed);
  mutex->released_.Notify();
}

absl::Status Condition::Wait(std::unique_lock<std::mutex>& lock, Instant deadline) {
  const Signal::Ticket ticket = signal_.ticket();
  lock.unlock();
  absl::Status waited = scheduler_.Wait(signal_, ticket, deadline);
  lock.lock();
  return waited;
}

absl::Status Condition::Wait(Mutex::Guard& guard, Instant deadline) {
  const Signal::Ticket ticket = signal_.ticket();
  Mutex& mutex = *guard;
  guard.reset();
  absl::Status waited = scheduler_.Wait(signal_, ticket, deadline);
  INLOG_ASSIGN_OR_RETURN(guard, mutex.Lock());
  return waited;
}

}  // namespace inlog
