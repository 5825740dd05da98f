// The real engine and the test's own tasks on a virtual clock and an in-memory disk. One task runs
// at a time, in an order drawn from the seed, so the same seed always gives the same run.
#pragma once

#include <cstdint>
#include <functional>
#include <string_view>

#include "absl/status/status.h"
#include "absl/time/time.h"
#include "inlog/testing/harness.h"

namespace inlog::testing {

struct SimulationOptions {
  uint64_t seed = 0;
  int32_t brokers = 1;
  // An empty directory means "/data".
  EngineOptions engine{};
  // Gets a line for each thing that happens. Unset: standard error if the environment variable
  // INLOG_SEED names this seed, else nowhere.
  std::function<void(std::string_view line)> on_trace{};
  // For a deadlock, an exception in a task, or an engine that does not open.
  FailureHandler on_failure{};
  // A task that spends this much real time without calling into the simulation is stuck. Nothing
  // can unwind it, so the process aborts with its name.
  absl::Duration patience = absl::Seconds(20);
};

// The thread that constructs it is a task too: its blocking calls let the others run, and time
// jumps when all are waiting. No other thread may touch it or its engine. Tasks wait only through
// inlog (its calls, Runtime, Mutex and Condition), and hold no std::mutex across such a wait.
//
// While it lives, its threads and any that they start are kept on one processor.
class Simulation : public Harness {
 public:
  // Opens the engine. The wall clock starts at 2024-01-01T00:00:00Z.
  explicit Simulation(SimulationOptions options = {});

  void RunFor(absl::Duration duration);
  // Checks `done` each time that another task has run. After `limit` it fails with kTimedOut and a
  // list of who waits for what. Only for the thread that constructed the simulation.
  absl::Status RunUntil(const std::function<bool()>& done, absl::Duration limit = absl::Hours(1));
  // Runs until `quiet` has passed in which no task started, ended, woke another or changed the
  // disk. Empty polls are idle, as is a session timeout that is not yet due. Fails as RunUntil.
  absl::Status RunUntilIdle(absl::Duration quiet = absl::Seconds(10),
                            absl::Duration limit = absl::Hours(1));

  // Adds a line to the trace, and so to its hash.
  void Note(std::string_view text);
  // Of all that has happened: the same for the same seed and test, in any process.
  uint64_t trace_hash();
  uint64_t seed();
};

}  // namespace inlog::testing
