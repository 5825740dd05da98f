// Each fault, as an application sees it, in a Simulation and in a TestCluster.
#include "inlog/testing/gtest.h"
#include "inlog/testing/read_topic.h"
#include "inlog/testing/simulation.h"
#include "inlog/testing/test_cluster.h"
#include "support/status.h"

namespace inlog::testing {
namespace {

using ::testing::Optional;

const TopicPartition kPartition{"t", 0};

class Faults : public ::testing::TestWithParam<bool> {
 protected:
  Faults() : harness_(GetParam() ? static_cast<Harness&>(sim_.emplace()) : cluster_.emplace()) {
    // Nothing is synced in the background while a test runs.
    harness_.engine_options().sync_interval = absl::Hours(1);
    harness_.Reopen();
    EXPECT_OK(engine().admin().CreateTopic({.name = "t"}));
    EXPECT_OK(
        engine().admin().CreateTopic({.name = "fast", .durability = Durability::kProcessCrash}));
  }

  Engine& engine() { return harness_.engine(); }
  static absl::Status Append(Cluster& cluster, std::string_view value,
                             std::string_view topic = "t") {
    const auto producer = cluster.NewProducer();
    if (!producer.ok()) return producer.status();
    return (*producer)->Append({.topic = topic, .value = value}).status();
  }
  Records Read(std::string_view topic = "t") { return ReadTopic(engine(), topic).value(); }

  // Reads "a" in a client that dies at `step`, and returns what its group then has committed.
  std::optional<CommittedOffset> CommitAndDieAt(std::string_view step) {
    EXPECT_OK(Append(engine(), "a"));
    Client& client = harness_.NewClient();
    client.KillAt({step});
    const auto consumer = client.NewConsumer({.group = "g"}).value();
    EXPECT_OK(consumer->Subscribe({"t"}));
    EXPECT_THAT(consumer->Poll(absl::Minutes(1)), IsOkAndHolds(ValuesAre("a")));
    EXPECT_THAT(consumer->Commit(), FailsWith(Reason::kKilled));
    EXPECT_FALSE(client.alive());
    return engine().NewConsumer({.group = "g"}).value()->Committed(kPartition).value();
  }

  std::optional<Simulation> sim_;
  std::optional<TestCluster> cluster_;
  Harness& harness_;
};
INSTANTIATE_TEST_SUITE_P(, Faults, ::testing::Bool(), [](const auto& info) {
  return info.param ? "Simulation" : "TestCluster";
});

TEST_P(Faults, AKillKeepsThePageCache) {
  ASSERT_OK(Append(engine(), "a", "fast"));
  Engine& dead = engine();
  harness_.KillProcess();
  EXPECT_FALSE(harness_.alive());
  EXPECT_THAT(Append(dead, "b", "fast"), FailsWith(Reason::kKilled));
  harness_.Reopen();
  EXPECT_THAT(Read("fast"), ValuesAre("a"));
  EXPECT_TRUE(absl::IsCancelled(Append(dead, "b", "fast")));
}

TEST_P(Faults, APowerCutAfterAKillTakesWhatWasNotSynced) {
  ASSERT_OK(Append(engine(), "safe"));
  ASSERT_OK(Append(engine(), "a", "fast"));
  harness_.KillProcess();
  harness_.PowerCut(Unsynced::kLost);
  harness_.Reopen();
  EXPECT_THAT(Read(), ValuesAre("safe"));
  EXPECT_THAT(Read("fast"), ValuesAre());
}

TEST_P(Faults, ReopenClosesCleanlyFirst) {
  ASSERT_OK(Append(engine(), "a", "fast"));
  harness_.Reopen();
  harness_.PowerCut(Unsynced::kLost);
  harness_.Reopen();
  EXPECT_THAT(Read("fast"), ValuesAre("a"));
}

TEST_P(Faults, ATaskCanCutThePowerAndAllTasksUnwind) {
  absl::Status slept;
  Signal started("the sleeper");
  const Signal::Ticket ticket = started.ticket();
  const auto sleeper = harness_.Spawn([&] {
    started.Notify();
    slept = engine().runtime().Sleep(absl::Hours(1));
  });
  harness_.Spawn([&] {
    EXPECT_OK(engine().runtime().Wait(started, ticket, Instant::Never()));
    harness_.PowerCut();
  });
  sleeper->Join();
  harness_.Stop();
  EXPECT_THAT(slept, FailsWith(Reason::kKilled));
}

TEST_P(Faults, ACrashCanBeAimedAtADiskOperationOrAStep) {
  harness_.KillProcessAt({.suffix = ".log", .op = DiskOp::kSync});
  EXPECT_THAT(Append(engine(), "unsynced"), FailsWith(Reason::kKilled));
  harness_.PowerCutAt({.op = DiskOp::kRead, .skip = 2});
  harness_.PowerCut(Unsynced::kLost);
  EXPECT_THAT(harness_.TryReopen(), FailsWith(Reason::kKilled));
  harness_.Reopen();
  harness_.PowerCutAtStep({kAfterWrite, 1});
  EXPECT_OK(Append(engine(), "a"));
  EXPECT_THAT(Append(engine(), "b"), FailsWith(Reason::kKilled));
  harness_.Reopen();
  harness_.KillProcessAtStep({kBeforeWrite});
  EXPECT_THAT(Append(engine(), "c"), FailsWith(Reason::kKilled));
  harness_.Reopen();
  EXPECT_THAT(Read(), ValuesAre("a", "b"));
}

TEST_P(Faults, AClientDiesBeforeItsCommit) {
  EXPECT_EQ(CommitAndDieAt(kBeforeCommit), std::nullopt);
}

TEST_P(Faults, AClientDiesAfterItsCommit) {
  EXPECT_THAT(CommitAndDieAt(kAfterCommit), Optional(CommittedOffset{kPartition, 1}));
}

TEST_P(Faults, AKilledClientReachesNothingAndOthersGoOn) {
  Client& client = harness_.NewClient();
  ASSERT_OK_AND_ASSIGN(auto producer, client.NewProducer({.linger = absl::Hours(1)}));
  ASSERT_OK_AND_ASSIGN(const auto store, client.runtime().OpenStore("state"));
  ASSERT_OK(producer->Send({.topic = "t", .value = "dropped"}));
  absl::Status slept;
  client.Spawn([&] { slept = client.runtime().Sleep(absl::Hours(1)); });
  client.Kill();
  EXPECT_THAT(slept, FailsWith(Reason::kKilled));
  EXPECT_THAT(store->Write(std::vector<StoreWrite>{{"k", "v"}}), FailsWith(Reason::kKilled));
  EXPECT_THAT(client.admin().DeleteTopic("t"), FailsWith(Reason::kKilled));
  producer.reset();
  ASSERT_OK(Append(engine(), "a"));
  harness_.Reopen();
  EXPECT_THAT(Read(), ValuesAre("a"));
}

TEST_P(Faults, AKilledClientsTaskReachesNoFile) {
  ASSERT_OK_AND_ASSIGN(const auto file, harness_.OpenFile("/app/ledger"));
  ASSERT_OK(file->Append("before"));
  Client& client = harness_.NewClient();
  std::vector<absl::Status> results;
  const auto task = client.Spawn([&] {
    client.Kill();
    results = {file->Append("after"), file->Write(0, "after"),
               file->Truncate(0),     file->Sync(),
               file->Read().status(), harness_.OpenFile("/app/other").status()};
  });
  task->Join();
  EXPECT_THAT(results,
              ::testing::AllOf(::testing::SizeIs(6), ::testing::Each(FailsWith(Reason::kKilled))));
  EXPECT_EQ(file->Read().value(), "before");
}

TEST_P(Faults, ALostAcknowledgementLeavesTheRecordStored) {
  Client& client = harness_.NewClient();
  client.LoseAcknowledgement();
  EXPECT_OK(Append(engine(), "a"));
  const absl::Status lost = Append(client, "b");
  EXPECT_THAT(lost, FailsWith(Reason::kTimedOut));
  EXPECT_TRUE(MayBeWritten(lost));

  harness_.LoseAcknowledgement();
  ASSERT_OK_AND_ASSIGN(const auto producer, engine().NewProducer());
  ASSERT_OK(producer->Send({.topic = "t", .value = "c"}));
  EXPECT_TRUE(MayBeWritten(producer->Flush()));
  EXPECT_THAT(Read(), ValuesAre("a", "b", "c"));
}

TEST_P(Faults, AFullDiskRefusesWritesUntilItHeals) {
  harness_.disk().Fill();
  EXPECT_THAT(Append(engine(), std::string(100'000, 'x')), FailsWith(Reason::kDiskFull));
  harness_.disk().Heal();
  EXPECT_OK(Append(engine(), "a"));
  EXPECT_THAT(Read(), ValuesAre("a"));
}

TEST_P(Faults, ASlowDiskDelaysAcknowledgements) {
  harness_.disk().Slow(absl::Milliseconds(5), "broker-1");
  const Instant start = harness_.Now();
  ASSERT_OK(Append(engine(), "a"));
  EXPECT_GE(harness_.Now() - start, absl::Milliseconds(5));
}

TEST_P(Faults, AFailingDiskShowsInHealth) {
  harness_.disk().Fail({.path = "broker-1", .op = DiskOp::kSync});
  EXPECT_THAT(Append(engine(), "a"), FailsWith(Reason::kIoError));
  EXPECT_THAT(engine().Health(), FailsWith(Reason::kIoError));
}

TEST_P(Faults, AFlippedBitFailsTheRead) {
  ASSERT_OK(Append(engine(), "a"));
  ASSERT_OK(harness_.disk().FlipBit(harness_.disk().Files("broker-1/t-0", ".log").at(0), 65 * 8));
  EXPECT_THAT(ReadTopic(engine(), "t"), FailsWith(Reason::kCorruption));
}

TEST_P(Faults, TheWallClockJumpsAndTheMonotonicOneDoesNot) {
  const absl::Time wall = harness_.WallTime();
  const Instant now = harness_.Now();
  harness_.JumpWallClock(-absl::Hours(24));
  harness_.Reopen();
  ASSERT_OK(Append(engine(), "a"));
  EXPECT_LT(absl::AbsDuration(Read().front().time() - (wall - absl::Hours(24))), absl::Hours(1));
  EXPECT_LT(absl::AbsDuration(engine().runtime().Now() - now), absl::Hours(1));
}

TEST_P(Faults, TheApplicationsOwnFileMeetsTheSameFate) {
  EXPECT_THAT(harness_.OpenFile("/data/x"), FailsWith(Reason::kInvalidArgument));
  ASSERT_OK_AND_ASSIGN(const auto file, harness_.OpenFile("/app/ledger"));
  ASSERT_OK(file->Append("synced,"));
  ASSERT_OK(file->Sync());
  ASSERT_OK(file->Append("not"));
  harness_.PowerCut(Unsynced::kLost);
  harness_.Reopen();
  EXPECT_THAT(file->Append("late"), FailsWith(Reason::kKilled));
  EXPECT_THAT(harness_.OpenFile("/app/ledger").value()->Read(), IsOkAndHolds("synced,"));
}

}  // namespace
}  // namespace inlog::testing
