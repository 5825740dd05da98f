// What an engine does when an allocation fails.
//
// std::bad_alloc can interrupt any code half-way, so nothing in memory can be trusted afterwards.
// The engine therefore stops as if its process had been killed, which is a case that recovery and
// the simulator already cover: every wait ends, and the disk refuses every call. The application
// closes the engine and opens it again.
#pragma once

#include <functional>
#include <memory>
#include <new>

#include "common/cancellable_waits.h"

namespace inlog::internal {

// The engine's scheduler makes its waits through this object, and the engine's disk refuses calls
// once that scheduler has been cancelled. Safe to call from any thread.
class OutOfMemoryStop {
 public:
  // `observer` runs once, on the thread that ran out of memory. Call this before any thread starts.
  // It also sets aside some memory, which is freed for the observer and for closing.
  void Prepare(std::function<void(const absl::Status& why)> observer);

  // Call this with no lock held. Returns status().
  absl::Status Trigger() noexcept;
  bool happened() const { return waits_.cancelled(); }
  // OK, or kOutOfResources with the code Cancelled and with MayBeWritten() set.
  absl::Status status() const { return waits_.status(); }
  CancellableWaits& waits() { return waits_; }

  // Runs `work`. If that throws std::bad_alloc, triggers the stop and returns false.
  template <typename Work>
  bool Survive(Work&& work) {
    try {
      work();
      return true;
    } catch (const std::bad_alloc&) {
      Trigger().IgnoreError();
      return false;
    }
  }

 private:
  CancellableWaits waits_;
  std::function<void(const absl::Status&)> observer_;
  std::unique_ptr<char[]> reserve_;
  const absl::Status why_ = StoppedStatus();

  static absl::Status StoppedStatus();
};

}  // namespace inlog::internal
