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
  // Called for a deadlock, an exception in a task, or an engine that does not open.
  FailureHandler on_failure{};
  // A task that runs for this much real time without calling into the simulation is stuck. It
  // cannot be unwound, so the test program aborts and prints the task's name.
  absl::Duration patience = absl::Seconds(20);
};

// The thread that constructs the simulation is a task too. Its blocking calls let the other tasks
// run, and time jumps forward when all tasks are waiting. No other thread may use the simulation or
// its engine. Tasks must wait only through inlog (its calls, Runtime, Mutex and Condition), and
// must not hold a std::mutex during such a wait.
//
// While the simulation lives, its threads and any threads that they start stay on one processor.
class Simulation : public Harness {
 public:
  // Opens the engine. The wall clock starts at 2024-01-01T00:00:00Z.
  explicit Simulation(SimulationOptions options = {});

  void RunFor(absl::Duration duration);
  // Runs until `done` is true, checking it each time another task has run. After `limit`, fails
  // with kTimedOut and lists what each task waits for. Only the thread that constructed the
  // simulation may call this.
  absl::Status RunUntil(const std::function<bool()>& done, absl::Duration limit = absl::Hours(1));
  // Runs until, for a period of `quiet`, no task has started, ended, woken another task or changed
  // the disk. Empty polls count as idle, and so does waiting for a session timeout. Fails as
  // RunUntil does.
  absl::Status RunUntilIdle(absl::Duration quiet = absl::Seconds(10),
                            absl::Duration limit = absl::Hours(1));

  // Adds a line to the trace, and so to its hash.
  void Note(std::string_view text);
  // A hash of everything that has happened. The same seed and test give the same hash in any
  // process.
  uint64_t trace_hash();
  uint64_t seed();
};

}  // namespace inlog::testing
