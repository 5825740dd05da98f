// Decides whether a consumer that has caught up should spin briefly instead of sleeping. Waking a
// consumer costs a writer as much as dozens of appends.
#pragma once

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
    for (const Instant end = scheduler.Now() + kPause; scheduler.Now() < end;) {
    }
    return true;
  }
  void NoteRecords() { pauses_ = 0; }
  void NoteSleep(absl::Duration took) {
    if (sleeps_owed_ > 0) --sleeps_owed_;
    busy_ = sleeps_owed_ == 0 && took < kShortSleep;
    pauses_ = 0;
  }

 private:
  static constexpr absl::Duration kPause = absl::Microseconds(5);
  static constexpr int kPausesMax = 4;
  static constexpr absl::Duration kShortSleep = absl::Microseconds(50);
  static constexpr int kSleepsAfterVainSpin = 32;

  bool busy_ = false;
  int pauses_ = 0;
  int sleeps_owed_ = 0;
};

}  // namespace inlog::internal
