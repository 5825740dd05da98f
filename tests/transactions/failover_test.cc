#include "transactions/helpers.h"

namespace inlog::test {
namespace {

// Commits the record "a" so that only the leader has the marker, and crashes the leader. Meanwhile
// it calls `check` again and again, which returns false while the partition is offline.
void CheckDuringFailover(const std::function<bool(Engine&)>& check) {
  testing::ForEachSeed({.count = 10}, [&](uint64_t seed) {
    testing::Simulation sim({.seed = seed, .brokers = 3});
    Engine& engine = sim.engine();
    Must(engine.admin().CreateTopic(
        {.name = "t", .settings = {{"key.index", "true"}}, .replica_assignment = {{1, 2, 3}}}));
    const auto producer = Transacting(engine);
    Must(producer->BeginTransaction());
    Must(producer->Append({.topic = "t", .key = "k", .value = "a"}));
    for (const BrokerId follower : {2, 3}) sim.CutLink(1, follower);
    const std::shared_ptr<Task> commit =
        sim.Spawn([&] { producer->CommitTransaction().IgnoreError(); });
    sim.RunFor(absl::Seconds(1));
    ASSERT_EQ(Visible(engine, kT0), Strings{"a"});

    const std::shared_ptr<Task> crash = sim.Spawn([&] { Must(sim.CrashBroker(1)); });
    for (int checks = 0; checks < 200; ++checks)
      sim.RunFor(absl::Microseconds(check(engine) ? 50 : 0));
    crash->Join();
    commit->Join();
    EXPECT_EQ(Visible(engine, kT0), Strings{"a"});
  });
}

TEST(TransactionFailover, ReadWaitsForTheMarkerOfACommitThatWasVisibleUnderTheOldLeader) {
  CheckDuringFailover([](Engine& engine) {
    const Result<Records> read = Must(engine.NewConsumer())->Read(kT0, {0, 1});
    EXPECT_EQ(read.ok() ? Values(*read) : Strings{"a"}, Strings{"a"});
    return read.ok();
  });
}

TEST(TransactionFailover, AReadByKeyWaitsForThatMarkerToo) {
  CheckDuringFailover([](Engine& engine) {
    EXPECT_EQ(Values(Must(engine.ReadLatest("t", "k"))), Strings{"a"});
    return true;
  });
}

TEST(TransactionFailover, TheEndOffsetDoesNotGoBack) {
  CheckDuringFailover([](Engine& engine) {
    const absl::StatusOr<OffsetRange> offsets = Must(engine.NewConsumer())->Offsets(kT0);
    EXPECT_GE(offsets.ok() ? offsets->end : 1, 1);
    return offsets.ok();
  });
}

}  // namespace
}  // namespace inlog::test
