// Decides whether a consumer that has caught up should spin briefly instead of sleeping. Waking a
// consumer costs a writer as much as dozens of appends.
#pragma once

#include <optional>
#include <utility>

#include "inlog/runtime.h"

namespace inlog::internal {

// Spins only while the consumer's sleeps are short. Only the consumer's thread may use it. Needs a
// real clock, because simulated time does not advance during a spin.
class Spinner {
 public:
  // Spins for kPause and returns true, or returns false if the consumer should sleep.
  bool Pause(Scheduler& scheduler) {
    if (!busy_) return false;
    if (++pauses_ > kPausesMax) {
      // The writer has slowed down, or needs this processor.
      busy_ = false;
      sleeps_owed_ = kSleepsAfterVainSpin;
      return false;
    }
    SpinUntil(scheduler, scheduler.Now() + kPause);
    return true;
  }
  void NoteRecords() { pauses_ = 0; }
  // A writer has added records while a poll was reading up to the end. Each such poll takes cache
  // lines away from the writer for only a few records, so the next poll lets more of them gather.
  void NoteBusyWriter(Instant now) { gather_until_ = now + kGathering; }
  void LetRecordsGather(Scheduler& scheduler) {
    if (gather_until_) SpinUntil(scheduler, *std::exchange(gather_until_, std::nullopt));
  }
  void NoteSleep(absl::Duration took) {
    if (sleeps_owed_ > 0) --sleeps_owed_;
    busy_ = sleeps_owed_ == 0 && took < kShortSleep;
    pauses_ = 0;
  }

 private:
  static void SpinUntil(Scheduler& scheduler, Instant end) {
    while (scheduler.Now() < end) {
    }
  }

  static constexpr absl::Duration kGathering = absl::Microseconds(15);
  static constexpr absl::Duration kPause = absl::Microseconds(5);
  static constexpr int kPausesMax = 4;
  static constexpr absl::Duration kShortSleep = absl::Microseconds(50);
  static constexpr int kSleepsAfterVainSpin = 32;

  std::optional<Instant> gather_until_;
  bool busy_ = false;
  int pauses_ = 0;
  int sleeps_owed_ = 0;
};

}  // namespace inlog::internal
