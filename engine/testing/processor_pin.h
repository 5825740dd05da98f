// Only one task of a simulation runs at a time, and waking a thread on the same processor is much
// cheaper than waking it on another.
#pragma once

#include <pthread.h>
#include <sched.h>

namespace inlog::internal {

// Keeps the constructing thread, and the threads that it starts, on its current processor. If the
// kernel refuses, the simulation is only slower.
class ProcessorPin {
 public:
  ProcessorPin() {
    const int processor = sched_getcpu();
    if (processor < 0 || sched_getaffinity(0, sizeof before_, &before_) != 0) return;
    if (CPU_COUNT(&before_) == 1) return;  // Another pin may have done this, and may end first.
    cpu_set_t one{};
    CPU_SET(static_cast<size_t>(processor), &one);
    pinned_ = sched_setaffinity(0, sizeof one, &one) == 0;
  }
  ProcessorPin(const ProcessorPin&) = delete;
  ProcessorPin& operator=(const ProcessorPin&) = delete;
  ~ProcessorPin() { Release(); }

  void Release() {
    if (pinned_ && thread_ == pthread_self()) sched_setaffinity(0, sizeof before_, &before_);
    pinned_ = false;
  }

 private:
  const pthread_t thread_ = pthread_self();
  cpu_set_t before_{};
  bool pinned_ = false;
};

}  // namespace inlog::internal
