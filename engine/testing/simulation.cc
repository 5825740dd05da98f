#include "inlog/testing/simulation.h"

#include <algorithm>
#include <cstdio>

#include "base/errors.h"
#include "testing/world.h"

namespace inlog::testing {
namespace {

std::unique_ptr<internal::World> NewWorld(SimulationOptions options) {
  if (!options.on_trace && internal::SeedToReplay() == options.seed) {
    options.on_trace = [](std::string_view line) { absl::FPrintF(stderr, "%s\n", line); };
  }
  const internal::Failures failures(options.seed, std::move(options.on_failure));
  auto trace = std::make_shared<internal::Trace>(std::move(options.on_trace));
  auto baton =
      std::make_shared<internal::BatonScheduler>(options.seed, trace, failures, options.patience);
  return std::make_unique<internal::World>(internal::World::Options{
      .seed = options.seed,
      .brokers = options.brokers,
      .engine = std::move(options.engine),
      .shared = std::make_shared<internal::SharedState>(baton, failures, absl::Hours(1)),
      .trace = trace,
      .baton = baton,
  });
}

absl::Status TimedOut(internal::World& world, std::string_view what, absl::Duration limit) {
  return internal::Error(Reason::kTimedOut, "%s after %s%s", what, absl::FormatDuration(limit),
                         world.baton().DescribeTasks());
}

}  // namespace

Simulation::Simulation(SimulationOptions options) : Harness(NewWorld(std::move(options))) {}

void Simulation::RunFor(absl::Duration duration) {
  // A task's sleep must end with its client or process; the test's must not.
  Scheduler& scheduler = world().process().scope->CallerIsTask()
                             ? static_cast<Scheduler&>(*internal::Scope::OfCaller())
                             : world().baton();
  scheduler.Sleep(duration).IgnoreError();
}

absl::Status Simulation::RunUntil(const std::function<bool()>& done, absl::Duration limit) {
  const Instant deadline = Now() + limit;
  while (!done()) {
    if (Now() >= deadline) return TimedOut(world(), "the condition does not hold", limit);
    world().baton().AwaitTurnOfOther(deadline);
  }
  return absl::OkStatus();
}

absl::Status Simulation::RunUntilIdle(absl::Duration quiet, absl::Duration limit) {
  const Instant deadline = Now() + limit;
  do {
    const uint64_t before = world().baton().activity();
    RunFor(quiet);
    if (world().baton().activity() == before) return absl::OkStatus();
  } while (Now() < deadline);
  return TimedOut(world(), "the simulation is still busy", limit);
}

void Simulation::Note(std::string_view text) { world().trace().Add("notes:", text); }
uint64_t Simulation::trace_hash() { return world().trace().hash(); }
uint64_t Simulation::seed() { return world().seed(); }

}  // namespace inlog::testing
