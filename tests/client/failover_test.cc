// Calls that are made while a partition is between two leaders.
#include "inlog/testing/simulation.h"
#include "support/engine_fixture.h"

namespace inlog::test {
namespace {

// Repeats `call` on a task until it fails, and crashes the leader of t-0 meanwhile. Returns the
// failure, after the process has been killed `kill_after` later.
absl::Status RepeatThroughAFailover(const std::function<absl::Status(Engine&)>& call,
                                    absl::Duration kill_after) {
  testing::Simulation sim({.brokers = 3});
  Engine& engine = sim.engine();
  Must(engine.admin().CreateTopic(
      {.name = "t", .settings = {{"key.index", "true"}}, .replica_assignment = {{1, 2, 3}}}));
  absl::Status status;
  sim.Spawn([&] {
    while (status.ok()) status = call(engine);
  });
  sim.Spawn([&] {
    if (engine.runtime().Sleep(kill_after).ok()) sim.KillProcess();
  });
  sim.CrashBroker(1).IgnoreError();
  Must(sim.RunUntil([&] { return !status.ok(); }));
  return status;
}

TEST(DuringAFailover, ANewReaderGetsItsPosition) {
  const auto get_position = [](Engine& engine) -> absl::Status {
    const auto consumer = engine.NewConsumer({.start_from = StartFrom::kEarliest});
    if (!consumer.ok()) return consumer.status();
    const absl::Status assigned = (*consumer)->Assign({{"t", 0}});
    return assigned.ok() ? (*consumer)->GetPosition({"t", 0}).status() : assigned;
  };
  EXPECT_EQ(ReasonOf(RepeatThroughAFailover(get_position, absl::Milliseconds(50))),
            Reason::kKilled);
}

TEST(DuringAFailover, AKilledReaderIsNotToldThatThePartitionIsOffline) {
  const auto read_key = [](Engine& engine) {
    return engine.ReadKey({.topic = "t", .key = "k"}).status();
  };
  for (int micros = 50; micros < 3000; micros += 150) {
    EXPECT_NE(ReasonOf(RepeatThroughAFailover(read_key, absl::Microseconds(micros))),
              Reason::kPartitionOffline)
        << micros;
  }
}

}  // namespace
}  // namespace inlog::test
