#include "inlog/testing/simulation.h"

#include <gtest/gtest-spi.h>

#include <filesystem>
#include <future>

#include "inlog/testing/gtest.h"
#include "support/status.h"

namespace inlog::testing {
namespace {

using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;

// Creates the topic "t", and counts in a group what arrives there.
void StartCounter(Simulation& sim, int& count, absl::Duration timeout = absl::Seconds(1)) {
  ASSERT_OK(sim.engine().admin().CreateTopicIfAbsent({.name = "t"}));
  sim.Spawn("counter", [&sim, &count, timeout] {
    ASSERT_OK_AND_ASSIGN(const auto consumer, sim.engine().NewConsumer({.group = "g"}));
    ASSERT_OK(consumer->Subscribe({"t"}));
    for (absl::StatusOr<Records> polled; (polled = consumer->Poll(timeout)).ok();) {
      count += static_cast<int>(polled->size());
    }
  });
}

void StartWriter(Simulation& sim, int records, absl::Duration pause) {
  sim.Spawn("writer", [&sim, records, pause] {
    ASSERT_OK_AND_ASSIGN(const auto producer, sim.engine().NewProducer());
    for (int i = 0; i < records && sim.engine().runtime().Sleep(pause).ok(); ++i) {
      producer->Append({.topic = "t", .value = "v"}).IgnoreError();
    }
  });
}

uint64_t HashOfARun(SimulationOptions options) {
  int count = 0;
  Simulation sim(std::move(options));
  StartCounter(sim, count);
  StartWriter(sim, 10, absl::Milliseconds(1));
  sim.RunFor(absl::Milliseconds(8));
  sim.PowerCut();
  sim.Reopen();
  return sim.trace_hash();
}

TEST(Simulation, APollLoopRunsForADay) {
  int count = 0;
  Simulation sim({.seed = 7, .brokers = 1});
  StartCounter(sim, count, absl::Seconds(10));
  StartWriter(sim, 1000, absl::Minutes(59));
  const absl::Time start = sim.WallTime();
  sim.RunFor(absl::Hours(24));
  EXPECT_EQ(count, 24);
  EXPECT_EQ(sim.WallTime() - start, absl::Hours(24));
}

TEST(Simulation, RunUntilStopsAsSoonAsTheConditionHolds) {
  int count = 0;
  Simulation sim;
  StartCounter(sim, count);
  StartWriter(sim, 5, absl::Milliseconds(10));
  ASSERT_OK(sim.RunUntil([&] { return count >= 3; }));
  EXPECT_EQ(count, 3);
  const absl::Status never = sim.RunUntil([&] { return count > 5; }, absl::Minutes(1));
  EXPECT_THAT(never, FailsWith(Reason::kTimedOut));
  EXPECT_THAT(never.ToString(), ::testing::ContainsRegex("counter#[0-9]+ waits for"));
}

TEST(Simulation, EmptyPollsAreIdleAndWritesAreNot) {
  for (const absl::Duration timeout : {absl::Seconds(1), absl::ZeroDuration()}) {
    int count = 0;
    Simulation sim;
    StartCounter(sim, count, timeout);
    StartWriter(sim, 5, absl::Seconds(1));
    EXPECT_THAT(sim.RunUntilIdle(absl::Seconds(2), absl::Seconds(3)), FailsWith(Reason::kTimedOut));
    ASSERT_OK(sim.RunUntilIdle(absl::Seconds(2)));
    EXPECT_EQ(count, 5);
  }
}

TEST(Simulation, TheHashDependsOnTheSeedAloneEvenSideBySide) {
  std::vector<std::future<uint64_t>> hashes;
  for (const uint64_t seed : {1U, 1U, 2U}) {
    hashes.push_back(std::async(std::launch::async, [seed] { return HashOfARun({.seed = seed}); }));
  }
  std::string trace;
  const uint64_t traced = HashOfARun({.seed = 1, .on_trace = [&](auto line) { trace += line; }});
  EXPECT_EQ(hashes[0].get(), traced);
  EXPECT_EQ(hashes[1].get(), traced);
  EXPECT_NE(hashes[2].get(), traced);
  EXPECT_THAT(trace, AllOf(HasSubstr("writes /data/broker-1/t-0/"), HasSubstr("POWER CUT")));
}

TEST(Simulation, RunForInAClientsTaskEndsWithItsKill) {
  Simulation sim;
  Client& client = sim.NewClient();
  client.Spawn([&] { sim.RunFor(absl::Minutes(30)); });
  sim.RunFor(absl::Seconds(1));
  const Instant before = sim.Now();
  client.Kill();
  EXPECT_LT(sim.Now() - before, absl::Seconds(1));
}

TEST(Simulation, AKilledMembersSessionRunsOutOnceItsConsumerIsDestroyed) {
  int calls = 0;
  Simulation sim;
  Admin& admin = sim.engine().admin();
  ASSERT_OK(admin.CreateTopic({.name = "t"}));
  Client& client = sim.NewClient();
  auto consumer = client.NewConsumer({.group = "g", .on_ready = [&] { ++calls; }}).value();
  ASSERT_OK(consumer->Subscribe({"t"}));
  ASSERT_OK(consumer->Poll(absl::Seconds(1)).status());
  ASSERT_OK(sim.RunUntilIdle());
  calls = 0;
  client.Kill();
  sim.RunFor(absl::Minutes(1));
  EXPECT_EQ(calls, 0);
  EXPECT_THAT(consumer->Poll(absl::ZeroDuration()), FailsWith(Reason::kKilled));
  consumer.reset();
  EXPECT_OK(admin.DescribeGroup("g").status());
  ASSERT_OK(sim.RunUntilIdle(absl::Minutes(1)));
  EXPECT_THAT(admin.DescribeGroup("g"), FailsWith(Reason::kUnknownGroup));
}

TEST(Simulation, ATaskSpawnedInADeadProcessNeverRuns) {
  bool ran = false;
  Simulation sim;
  sim.KillProcess();
  sim.Spawn([&] { ran = true; })->Join();
  sim.Reopen();
  sim.RunFor(absl::Seconds(1));
  EXPECT_FALSE(ran);
}

TEST(Simulation, ItTouchesNoRealFile) {
  const std::string directory = std::filesystem::temp_directory_path() / "inlog-never-made";
  Simulation sim({.engine = {.directory = directory}});
  EXPECT_THAT(sim.disk().Files(directory), ::testing::Not(::testing::IsEmpty()));
  EXPECT_FALSE(std::filesystem::exists(directory));
}

TEST(Simulation, HandlesOutliveIt) {
  std::unique_ptr<Producer> producer;
  {
    Simulation sim;
    ASSERT_OK(sim.engine().admin().CreateTopic({.name = "t"}));
    ASSERT_OK_AND_ASSIGN(producer, sim.NewClient().NewProducer());
  }
  EXPECT_THAT(producer->Append({.topic = "t"}), FailsWith(Reason::kClosed));
}

TEST(Simulation, AFlushWhoseCallbacksAKillDroppedDoesNotSucceed) {
  Simulation sim;
  ASSERT_OK(sim.engine().admin().CreateTopic({.name = "t"}));
  Client& client = sim.NewClient();
  ASSERT_OK_AND_ASSIGN(const auto producer, client.NewProducer({.linger = absl::Hours(1)}));
  ASSERT_OK(producer->Send({.topic = "t"}, [&](const auto&) { client.Kill(); }));
  ASSERT_OK(producer->Send({.topic = "t"}, [](const auto&) { ADD_FAILURE(); }));
  EXPECT_THAT(producer->Flush(), FailsWith(Reason::kKilled));
}

class SimulationFailure : public ::testing::Test {
 protected:
  std::vector<std::string> failures_;
  Simulation sim_{
      {.seed = 3, .on_failure = [this](const auto& text) { failures_.push_back(text); }}};
};

TEST_F(SimulationFailure, ALockCycleIsReportedWhileTimeGoesOn) {
  Runtime& runtime = sim_.engine().runtime();
  Mutex left(runtime, "the left fork");
  Mutex right(runtime, "the right fork");
  const auto eat = [&](Mutex& first, Mutex& second) {
    const auto held = first.Lock();
    if (runtime.Sleep(absl::Seconds(1)).ok()) {
      EXPECT_THAT(second.Lock(), FailsWith(Reason::kKilled));
    }
  };
  sim_.Spawn("one", [&] { eat(left, right); });
  sim_.Spawn("two", [&] { eat(right, left); });
  sim_.RunFor(absl::Minutes(1));
  EXPECT_THAT(failures_,
              ElementsAre(::testing::MatchesRegex(
                  "seed 3: deadlock.*one#[0-9]+ waits for the right fork, and so for two#[0-9]+"
                  ".*two#[0-9]+ waits for the left fork, and so for one#.*INLOG_SEED=3")));
}

TEST_F(SimulationFailure, AWaitThatNothingCanEndIsReported) {
  Signal signal("a letter");
  EXPECT_THAT(sim_.engine().runtime().Wait(signal, signal.ticket(), Instant::Never()),
              FailsWith(Reason::kKilled));
  EXPECT_THAT(failures_, ElementsAre(HasSubstr("test waits for a letter")));
}

TEST_F(SimulationFailure, AnExceptionNamesItsTask) {
  sim_.Spawn("thrower", [] { throw std::runtime_error("boom"); })->Join();
  EXPECT_THAT(failures_, ElementsAre(HasSubstr("the task \"thrower\" threw: boom")));
}

TEST_F(SimulationFailure, AnEngineThatDoesNotOpenIsReported) {
  sim_.Stop();
  sim_.disk().Fail({});
  sim_.Reopen();
  EXPECT_THAT(failures_, ElementsAre(HasSubstr("Input/output error")));
  EXPECT_FALSE(sim_.alive());
}

TEST(Simulation, FailuresReachGoogleTest) {
  EXPECT_NONFATAL_FAILURE(Simulation({.brokers = -1}), "the engine did not open");
}

class SimulationDeathTest : public ::testing::Test {
 protected:
  SimulationDeathTest() { GTEST_FLAG_SET(death_test_style, "threadsafe"); }
};

TEST_F(SimulationDeathTest, ATaskThatBlocksOutsideIsNamed) {
  const auto run = [] {
    Simulation sim({.patience = absl::Milliseconds(500)});
    std::promise<void> never;
    sim.Spawn("blocker", [&] { never.get_future().wait(); })->Join();
  };
  EXPECT_DEATH(run(), "the task \"blocker#[0-9]+\" has not called into the simulation");
}

TEST_F(SimulationDeathTest, ATaskThatIgnoresItsKillIsNamed) {
  const auto run = [] {
    Simulation sim;
    sim.Spawn("stubborn", [&] {
      while (true) sim.engine().runtime().Sleep(absl::Seconds(1)).IgnoreError();
    });
    sim.RunFor(absl::Seconds(5));
    sim.KillProcess();
  };
  EXPECT_DEATH(run(), "ignore their kill: \"stubborn\"");
}

TEST_F(SimulationDeathTest, AForeignThreadIsRefused) {
  const auto run = [] {
    Simulation sim;
    std::thread([&] { sim.engine().runtime().Yield("step").IgnoreError(); }).join();
  };
  EXPECT_DEATH(run(), "a thread that the simulation did not start");
}

TEST_F(SimulationDeathTest, TheEnvironmentReplaysOneSeedWithItsTrace) {
  const auto run = [] {
    setenv("INLOG_SEED", "1234", 1);
    ForEachSeed({}, [](uint64_t seed) { Simulation({.seed = seed}).Note(absl::StrCat(seed)); });
    std::_Exit(0);
  };
  EXPECT_EXIT(run(), ::testing::ExitedWithCode(0), "test +syncs /data.*notes: 1234");
}

}  // namespace
}  // namespace inlog::testing
