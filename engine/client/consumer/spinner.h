// Whether a consumer that has caught up should look again shortly instead of sleeping. Waking it
// costs a writer as much as dozens of appends.
#pragma once

#include "inlog/runtime.h"

namespace inlog::internal {

// Belongs to the consumer's thread. Needs a real clock.
class Spinner {
 public:
  // Passes a moment and returns true, unless it is time to sleep.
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
