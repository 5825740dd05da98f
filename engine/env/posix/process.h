// State that all engines of a process share, kept correct across a fork.
#pragma once

#include <pthread.h>

#include <csignal>
#include <memory>

#include "absl/status/statusor.h"
#include "base/futex_mutex.h"
#include "base/lock.h"
#include "base/process.h"
#include "inlog/status_macros.h"

namespace inlog::internal {

// A fork waits for this mutex, so a child finds what it guards in a whole state. Hold it only
// briefly, and never across a call to a disk.
FutexMutex& ForkMutex();
// How often this process has forked. Read it under ForkMutex().
uint64_t ForksMade();

// Makes a child close this descriptor at once, until the object is destroyed. Create it under
// ForkMutex().
class ClosedInChildren {
 public:
  explicit ClosedInChildren(int descriptor);
  ClosedInChildren(const ClosedInChildren&) = delete;
  ClosedInChildren& operator=(const ClosedInChildren&) = delete;
  ~ClosedInChildren();

  static void CloseAll();

 private:
  const int descriptor_;
  ClosedInChildren* next_;
};

// Returns the one T that the process has. It is made by `make` when there is none, and lives until
// its last user drops it. A child process gets one of its own.
template <typename T, typename Make>
absl::StatusOr<std::shared_ptr<T>> SharedInProcess(const Make& make) {
  struct Slot {
    CreatingProcess creator;
    std::weak_ptr<T> object;
  };
  static constinit Slot* slot = nullptr;  // Never freed, since threads use it during exit().
  const ScopedLock lock(ForkMutex());
  if (slot == nullptr || slot->creator.is_parent()) slot = new Slot;
  if (std::shared_ptr<T> object = slot->object.lock()) return object;
  INLOG_ASSIGN_OR_RETURN(std::shared_ptr<T> object, absl::StatusOr<std::shared_ptr<T>>(make()));
  slot->object = object;
  return object;
}

// While this lives, a thread that this thread starts inherits a mask that blocks the application's
// signals. Faults and the profiler's signal are not blocked.
class SignalsBlocked {
 public:
  SignalsBlocked();
  SignalsBlocked(const SignalsBlocked&) = delete;
  SignalsBlocked& operator=(const SignalsBlocked&) = delete;
  ~SignalsBlocked() { pthread_sigmask(SIG_SETMASK, &before_, nullptr); }

 private:
  sigset_t before_{};
};

}  // namespace inlog::internal
