#include "transactions/helpers.h"

namespace inlog::test {
namespace {

TEST(TransactionFailover, ReadWaitsForTheMarkerOfACommitThatWasVisibleUnderTheOldLeader) {
  testing::ForEachSeed({.count = 10}, [](uint64_t seed) {
    testing::Simulation sim({.seed = seed, .brokers = 3});
    Engine& engine = sim.engine();
    Must(engine.admin().CreateTopic({.name = "t", .replica_assignment = {{1, 2, 3}}}));
    const auto producer = Transacting(engine);
    Must(producer->BeginTransaction());
    Write(*producer, kT0, {"a"});
    // Only the leader gets the marker.
    for (const BrokerId follower : {2, 3}) sim.CutLink(1, follower);
    const std::shared_ptr<Task> commit =
        sim.Spawn([&] { producer->CommitTransaction().IgnoreError(); });
    sim.RunFor(absl::Seconds(1));
    ASSERT_EQ(Visible(engine, kT0), Strings{"a"});

    const std::shared_ptr<Task> crash = sim.Spawn([&] { Must(sim.CrashBroker(1)); });
    for (int reads = 0; reads < 200; ++reads) {
      const Result<Records> read = Must(engine.NewConsumer())->Read(kT0, {0, 1});
      ASSERT_EQ(read.ok() ? Values(*read) : Strings{"a"}, Strings{"a"});
      sim.RunFor(absl::Microseconds(read.ok() ? 50 : 0));
    }
    crash->Join();
    commit->Join();
    EXPECT_EQ(Visible(engine, kT0), Strings{"a"});
  });
}

}  // namespace
}  // namespace inlog::test
