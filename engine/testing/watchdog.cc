#include "testing/watchdog.h"

#include <algorithm>

namespace inlog::internal {

Watchdog::Watchdog(const std::atomic<uint64_t>& progress, absl::Duration patience,
                   std::function<void()> on_stuck)
    : thread_([this, &progress, patience, on_stuck = std::move(on_stuck)] {
        if (WaitUntilStuck(progress, patience)) on_stuck();
      }) {}

Watchdog::~Watchdog() {
  {
    const std::lock_guard lock(mutex_);
    stopping_ = true;
  }
  stop_requested_.notify_one();
  thread_.join();
}

bool Watchdog::WaitUntilStuck(const std::atomic<uint64_t>& progress, absl::Duration patience) {
  // Count ticks, so that a stop in a debugger, however long, uses up only one tick.
  constexpr int kTicks = 10;
  const auto tick = absl::ToChronoMicroseconds(std::min(patience / kTicks, absl::Hours(24 * 365)));
  std::unique_lock lock(mutex_);
  uint64_t seen = progress.load();
  for (int still = 0; still < kTicks;) {
    if (stop_requested_.wait_for(lock, tick, [&] { return stopping_; })) return false;
    const uint64_t now = progress.load();
    still = now == seen ? still + 1 : 0;
    seen = now;
  }
  return true;
}

}  // namespace inlog::internal
