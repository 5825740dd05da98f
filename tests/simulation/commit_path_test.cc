// Appends, decisions and offsets that share the broker's syncs.
#include "simulation/replica_script.h"

namespace inlog::testing {
namespace {

using ::testing::IsEmpty;
using ::testing::SizeIs;

constexpr int32_t kWriters = 8;

// The topic "t" has a partition for each writer, and each partition has one synced record. The
// group "g" has just committed offset 0. No checkpoint comes unless the test waits for it.
class CommitScript : public Simulation {
 public:
  explicit CommitScript(uint64_t seed = 1, int32_t brokers = 1)
      : Simulation(
            {.seed = seed, .brokers = brokers, .engine = {.sync_interval = absl::Hours(1)}}) {
    EXPECT_OK(engine().admin().CreateTopic({.name = "t", .partitions = kWriters}));
    for (int32_t partition = 0; partition < kWriters; ++partition) EXPECT_OK(Append(partition));
    EXPECT_OK(Commit(0));
  }

  absl::Status Append(int32_t partition, size_t bytes = 10) {
    const std::string value(bytes, 'v');
    return engine()
        .NewProducer()
        .value()
        ->Append({.topic = "t", .partition = partition, .value = value})
        .status();
  }
  // The note tells commits apart, since the log is too short for many offsets.
  absl::Status Commit(int note) {
    return engine().NewConsumer({.group = "g"}).value()->Commit({{kT0, 1, std::to_string(note)}});
  }
  int Committed() {
    return std::stoi(
        engine().NewConsumer({.group = "g"}).value()->Committed(kT0).value().value().metadata);
  }
  Offset End(int32_t partition) {
    return engine().NewConsumer().value()->Offsets({"t", partition}).value().end;
  }
  std::vector<std::string> Journals() { return disk().Files({}, ".journal"); }
  uint64_t Syncs() { return engine().Metrics().sync_latency.count; }

  // Cuts the power at each change to the disk that `work` makes, in turn, and then calls `check`.
  static void CutEverywhere(const std::function<void(CommitScript&)>& prepare,
                            const std::function<void(CommitScript&)>& work,
                            const std::function<void(CommitScript&)>& check) {
    bool struck = true;
    int64_t skip = 0;
    for (; struck; ++skip) {
      SCOPED_TRACE(skip);
      CommitScript script(static_cast<uint64_t>(skip));
      prepare(script);
      script.PowerCutAt({.path = "broker-1", .op = DiskOp::kChange, .skip = skip});
      work(script);
      struck = !script.alive();
      script.disk().Heal();
      script.PowerCut();
      script.Reopen();
      check(script);
      EXPECT_OK(script.engine().Health());
    }
    EXPECT_GT(skip, 3);
  }
};

TEST(CommitPath, AppendsAndCommitsThatWaitTogetherShareOneSync) {
  ForEachSeed({.count = 10}, [](uint64_t seed) {
    CommitScript script(seed);
    ASSERT_OK(script.Commit(1));
    script.disk().Slow(absl::Milliseconds(5), "broker-1/t-0");
    const uint64_t before = script.Syncs();
    int done = 0;
    const auto start = [&](const std::function<absl::Status()>& call) {
      script.Spawn([&done, call] { done += call().ok() ? 1 : 0; });
    };
    // The others arrive while the first append is being synced.
    start([&] { return script.Append(0); });
    script.RunFor(absl::Milliseconds(1));
    for (int32_t partition = 1; partition < kWriters; ++partition)
      start([&script, partition] { return script.Append(partition); });
    start([&] { return script.Commit(2); });
    ASSERT_OK(script.RunUntil([&] { return done == kWriters + 1; }));
    EXPECT_EQ(script.Syncs() - before, 2U);

    script.PowerCut(Unsynced::kLost);
    script.Reopen();
    EXPECT_EQ(script.Committed(), 2);
    for (int32_t partition = 0; partition < kWriters; ++partition)
      EXPECT_EQ(script.End(partition), 2);
  });
}

TEST(CommitPath, ASmallAppendDoesNotWaitForALargeOne) {
  CommitScript script;
  script.disk().Hang("broker-1/t-0", DiskOp::kSync);
  script.Spawn([&] { EXPECT_OK(script.Append(0, 100'000)); });
  script.RunFor(absl::Milliseconds(10));
  EXPECT_OK(script.Append(1));
  EXPECT_OK(script.Commit(1));
  script.disk().Heal();
  EXPECT_OK(script.RunUntil([&] { return script.End(0) == 2; }));
}

TEST(CommitPath, ASmallSendDoesNotWaitForALargeOne) {
  CommitScript script;
  script.disk().Hang("broker-1/t-0", DiskOp::kSync);
  const auto large = script.engine().NewProducer().value();
  ASSERT_OK(large->Send({.topic = "t", .partition = 0, .value = std::string(100'000, 'v')}));
  script.RunFor(absl::Milliseconds(10));
  const auto small = script.engine().NewProducer().value();
  ASSERT_OK(small->Send({.topic = "t", .partition = 1}));
  EXPECT_OK(small->Flush(absl::Seconds(1)));
  script.disk().Heal();
}

TEST(CommitPath, ATransactionTakesTwoSyncs) {
  CommitScript script;
  const auto producer = script.engine().NewProducer({.transactional_id = "id"}).value();
  const uint64_t before = script.Syncs();
  for (int i = 0; i < 5; ++i) {
    ASSERT_OK(producer->BeginTransaction());
    ASSERT_OK(producer->Append({.topic = "t", .partition = 0}));
    ASSERT_OK(producer->CommitTransaction());
  }
  EXPECT_EQ(script.Syncs() - before, 10U);
  // The last marker is synced without anyone asking.
  EXPECT_EQ(script.End(0), 10);
  script.RunFor(absl::Milliseconds(200));
  EXPECT_EQ(script.End(0), 11);
}

TEST(CommitPath, ACommitThatComesAloneMakesNoJournal) {
  CommitScript script;
  script.RunFor(absl::Seconds(5));
  ASSERT_OK(script.Commit(1));
  EXPECT_THAT(script.Journals(), IsEmpty());
  ASSERT_OK(script.Commit(2));
  EXPECT_THAT(script.Journals(), SizeIs(1));
}

void CommitThrice(CommitScript& script) {
  for (const int note : {1, 2, 3}) ASSERT_OK(script.Commit(note));
  ASSERT_THAT(script.Journals(), SizeIs(1));
}

void ExpectThirdCommit(CommitScript& script) { EXPECT_EQ(script.Committed(), 3); }

TEST(CommitPath, APowerCutAnywhereInACheckpointLosesNoCommit) {
  CommitScript::CutEverywhere(
      CommitThrice,
      [](CommitScript& script) {
        script.RunFor(absl::Minutes(90));
        if (script.alive()) EXPECT_THAT(script.Journals(), IsEmpty());
      },
      ExpectThirdCommit);
}

TEST(CommitPath, APowerCutAnywhereInTheReplayLosesNoCommit) {
  CommitScript::CutEverywhere(
      [](CommitScript& script) {
        CommitThrice(script);
        script.PowerCut(Unsynced::kLost);
      },
      [](CommitScript& script) { script.TryReopen().IgnoreError(); }, ExpectThirdCommit);
}

TEST(CommitPath, APowerCutAnywhereInARestartOfTheBrokerLosesNoCommit) {
  CommitScript::CutEverywhere(
      [](CommitScript& script) {
        // The broker then stops without emptying its journal, while its metadata stays open.
        CommitThrice(script);
        script.disk().Fail({.path = "broker-1/t-1", .op = DiskOp::kSync}, 1);
        ASSERT_FALSE(script.Append(1).ok());
      },
      [](CommitScript& script) { script.engine().StartBroker(1).IgnoreError(); },
      ExpectThirdCommit);
}

TEST(CommitPath, AnOldChangeIsNotReplayedOverALaterDirectWrite) {
  CommitScript script;
  CommitThrice(script);
  script.RunFor(absl::Seconds(5));
  ASSERT_OK(script.Commit(4));
  script.PowerCut(Unsynced::kLost);
  ASSERT_THAT(script.Journals(), SizeIs(1));
  script.Reopen();
  EXPECT_EQ(script.Committed(), 4);
}

TEST(CommitPath, AJournalThatLostItsCommitsIsNoticed) {
  CommitScript script;
  CommitThrice(script);
  script.KillProcess();
  ASSERT_OK(script.disk().Remove(script.Journals().at(0)));
  EXPECT_THAT(script.TryReopen(), FailsWith(Reason::kCorruption));
}

TEST(CommitPath, ABrokerThatRestartsKeepsTheCommitsOfItsJournal) {
  CommitScript script(1, /*brokers=*/3);
  for (const int note : {1, 2, 3}) ASSERT_OK(script.Commit(note));
  script.RunFor(absl::Milliseconds(10));
  ASSERT_THAT(script.Journals(), SizeIs(3));
  script.PowerCut(Unsynced::kLost);
  ASSERT_OK(script.disk().Remove("broker-2"));
  script.Reopen();
  EXPECT_EQ(script.Committed(), 3);
}

TEST(CommitPath, IfTheJournalFailsACommitIsWrittenDirectly) {
  CommitScript script;
  script.disk().Fail({.suffix = ".journal", .op = DiskOp::kWrite});
  ASSERT_OK(script.Commit(1));
  script.PowerCut(Unsynced::kLost);
  script.disk().Heal();
  script.Reopen();
  EXPECT_EQ(script.Committed(), 1);
}

}  // namespace
}  // namespace inlog::testing
