#include "share/transitions.h"

#include <algorithm>

#include "base/check.h"

namespace inlog::internal {
namespace {

using RangeState = UnfinishedRange::State;

}  // namespace

void Transitions::StartWait(LiveRange& range, absl::Duration length) const {
  // Long enough to mean "never", and short enough for the sums below.
  length = std::min(length, absl::Hours(24) * 365 * 100);
  range.deadline = context_.now + length;
  range.wait_ms = absl::ToInt64Milliseconds(absl::Ceil(length, absl::Milliseconds(1)));
  // The wall clock's reading is rounded down, and the wait must not end early after a restart.
  range.until_ms = context_.wall_ms + range.wait_ms + 1;
}

void Transitions::Restore(LiveRange& range) const {
  if (range.state != RangeState::kAcquired && range.state != RangeState::kDelayed) return;
  const int64_t left_ms = std::min(range.until_ms - context_.wall_ms, range.wait_ms);
  range.deadline = context_.now + absl::Milliseconds(std::max<int64_t>(left_ms, 0));
}

void Transitions::AvailableAfter(LiveRange& range, absl::Duration delay) const {
  range.state = RangeState::kAvailable;
  range.owner = 0;
  range.until_ms = range.wait_ms = 0;
  range.deadline = Instant::Never();
  range.transaction = 0;
  range.left_out = false;
  if (delay <= absl::ZeroDuration()) return;
  range.state = RangeState::kDelayed;
  StartWait(range, delay);
}

void Transitions::Acquire(LiveRange& range, MemberToken owner) const {
  INLOG_DCHECK(range.state == RangeState::kAvailable && owner != 0);
  range.state = RangeState::kAcquired;
  range.owner = owner;
  // The writer of dead letters always acknowledges, so its locks need not expire.
  if (range.is_dead_letter) return;
  ++range.attempts;
  Renew(range);
}

void Transitions::Renew(LiveRange& range) const {
  StartWait(range, context_.settings.lock_duration);
}

void Transitions::Fail(LiveRange& range, absl::Duration delay, std::string error) const {
  if (range.attempts >= context_.settings.retry.max_attempts)
    return Reject(range, std::move(error));
  AvailableAfter(range, delay);
  range.error = std::move(error);
}

void Transitions::Release(LiveRange& range, std::optional<absl::Duration> delay,
                          std::string error) const {
  if (range.is_dead_letter) return AvailableAfter(range, delay.value_or(absl::Seconds(1)));
  range.crashes = 0;
  Fail(range, delay ? *delay : Backoff(context_.settings.retry, std::max(range.attempts, 1)),
       std::move(error));
}

void Transitions::Postpone(LiveRange& range, absl::Duration delay) const {
  --range.attempts;
  AvailableAfter(range, delay);
}

void Transitions::Reject(LiveRange& range, std::string error) const {
  AvailableAfter(range, absl::ZeroDuration());
  range.error = std::move(error);
  range.fetched = nullptr;
  // A letter for the record's own topic would come back for ever.
  const std::string& letters = context_.settings.dead_letter_topic;
  range.is_dead_letter = !range.is_dead_letter && !letters.empty() && letters != topic_;
  if (!range.is_dead_letter) range.state = RangeState::kParked;
}

void Transitions::Expire(LiveRange& range) const {
  if (range.state == RangeState::kDelayed || range.is_dead_letter)
    return AvailableAfter(range, absl::ZeroDuration());
  context_.env.RarePath("lock expired");
  range.goes_alone = true;
  Fail(range, absl::ZeroDuration(), "its lock expired");
}

void Transitions::NoteCrash(LiveRange& range) const {
  if (range.is_dead_letter) return AvailableAfter(range, absl::ZeroDuration());
  context_.env.RarePath("member died holding records");
  if (++range.crashes < 3) return Postpone(range, absl::ZeroDuration());
  // Now the first two crashes count too.
  if (range.crashes == 3) range.attempts += 2;
  Fail(range, absl::ZeroDuration(), "the process that held it died");
}

void Transitions::Retry(LiveRange& range) const {
  INLOG_CHECK(range.state == RangeState::kParked);
  range.attempts = range.crashes = 0;
  AvailableAfter(range, absl::ZeroDuration());
}

}  // namespace inlog::internal
