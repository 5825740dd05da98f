// The in-memory disk and the faults of a Simulation, on free-running threads and in real time:
// for a service that brings its own threads or event loop.
#pragma once

#include <cstdint>

#include "absl/time/time.h"
#include "inlog/testing/harness.h"

namespace inlog::testing {

struct TestClusterOptions {
  // Decides what faults do. The order of threads is the kernel's, so runs do not repeat.
  uint64_t seed = 0;
  int32_t brokers = 1;
  // An empty directory means "/data".
  EngineOptions engine{};
  // Called for an exception in a task, or an engine that does not open.
  FailureHandler on_failure{};
  // If a task is still running this long after it was killed, the test program aborts and prints
  // the task's name.
  absl::Duration patience = absl::Seconds(20);
};

// Safe to call from any thread, but only one thread at a time may call Stop, Reopen and
// engine_options.
class TestCluster : public Harness {
 public:
  // Opens the engine.
  explicit TestCluster(TestClusterOptions options = {});

  // Moves the monotonic clock and the wall clock forward, so that a test need not wait for a
  // timeout. Waits whose deadline has then passed end soon after. Clocks that the application reads
  // from the system do not move.
  void AdvanceClock(absl::Duration by);
};

}  // namespace inlog::testing
