#include <filesystem>
#include <random>

#include "mirror/progress.h"
#include "transactions/helpers.h"

namespace inlog::test {
namespace {

using internal::MirrorProgress;
using ::testing::ElementsAre;

const TopicPartition kCopy{"copy", 0};

TEST(MirrorProgress, TranslatesWithoutSkippingAndStaysShort) {
  std::mt19937_64 random(1);
  MirrorProgress progress;
  std::vector<std::pair<Offset, Offset>> copied{{Offset{1} << 60, Offset{1} << 61}};
  for (int i = 0; i < 5000; ++i) {
    const auto [source, target] = copied.back();
    progress.Add({.leader_epoch = 3, .offset = source}, target);
    copied.emplace_back(source + 1 + (random() % 3 / 2), target + 1 + (random() % 5 / 4));
  }
  copied.pop_back();
  EXPECT_LE(progress.Serialize().size(), 4096);
  progress = *MirrorProgress::Parse(progress.Serialize());
  for (size_t i = 0; i < copied.size(); ++i) {
    const auto [source, target] = copied[i];
    ASSERT_LE(progress.Translate(source), target);
    ASSERT_LE(target - progress.Translate(source), static_cast<Offset>(copied.size() - i) / 2 + 2);
  }
  EXPECT_EQ(progress.Translate(0), copied.front().second);
  EXPECT_EQ(progress.Translate(INT64_MAX), copied.back().second + 1);
  EXPECT_EQ(MirrorProgress::Parse("a user's note"), std::nullopt);
}

// Both ends are in one simulated process, so a power cut can take the tail of the target.
TEST(Mirroring, NothingIsSkippedAtAnyCrashAndExactlyOnceRepeatsNothing) {
  bool repeated = false;
  for (uint64_t seed = 0; seed < 40; ++seed) {
    SCOPED_TRACE(seed);
    const bool exactly_once = seed % 2 == 0;
    testing::Simulation sim({.seed = seed});
    ASSERT_OK(sim.engine().admin().CreateTopic({.name = "t"}));
    ASSERT_OK(sim.engine().admin().CreateTopic(
        {.name = "copy",
         .durability = seed % 4 < 2 ? Durability::kPowerLoss : Durability::kProcessCrash}));
    MirrorOptions options{.topic = "t", .target_topic = "copy", .exactly_once = exactly_once};
    for (int life = 0; life < 4; ++life) {
      Write(*Must(sim.engine().NewProducer()), kT0, Numbers(5 * life, 5 * life + 5));
      sim.PowerCutAt(
          {.op = testing::DiskOp::kChange, .skip = static_cast<int64_t>(sim.Random(12))});
      sim.Spawn(
          [&, &engine = sim.engine()] { Mirror(engine, engine, options).Run().IgnoreError(); });
      sim.RunFor(absl::Milliseconds(800));
      sim.disk().Heal();
      sim.PowerCut();
      sim.Reopen();
    }
    options.once = true;
    ASSERT_OK(Mirror(sim.engine(), sim.engine(), options).Run());
    const Strings copy = Visible(sim.engine(), kCopy);
    Strings firsts;
    for (const std::string& value : copy) {
      if (std::ranges::count(firsts, value) == 0) firsts.push_back(value);
    }
    EXPECT_EQ(exactly_once ? copy : firsts, Numbers(0, 20));
    repeated |= copy != firsts;
  }
  EXPECT_TRUE(repeated);
}

TEST(Mirroring, AStoreAndForwardQueueHoldsItsRecordsUntilTheTargetHasThem) {
  testing::Simulation sim({.brokers = 2});
  Engine& engine = sim.engine();
  ASSERT_OK(engine.admin().CreateTopic(
      {.name = "t", .settings = {{"retention.groups", "mirror"}}, .replica_assignment = {{1}}}));
  ASSERT_OK(engine.admin().CreateTopic({.name = "copy", .replica_assignment = {{2}}}));
  ASSERT_OK(engine.StopBroker(2));
  Write(*Must(engine.NewProducer()), kT0, {"a"});
  int problems = 0;
  Mirror mirror(engine, engine,
                {.topic = "t",
                 .target_topic = "copy",
                 .on_problem = [&](const absl::Status& /*problem*/) { ++problems; }});
  const auto running = sim.Spawn([&] { EXPECT_OK(mirror.Run()); });
  sim.RunFor(absl::Minutes(10));
  EXPECT_GT(problems, 10);
  EXPECT_THAT(Visible(engine, kT0), ElementsAre("a"));

  ASSERT_OK(engine.StartBroker(2));
  sim.RunFor(absl::Seconds(20));
  ASSERT_OK(engine.admin().AddPartitions("copy", 2));
  ASSERT_OK(engine.admin().AddPartitions("t", 2));
  Write(*Must(engine.NewProducer()), {"t", 1}, {"b"});
  sim.RunFor(absl::Minutes(10));
  mirror.Stop();
  running->Join();
  EXPECT_THAT(Visible(engine, kCopy), ElementsAre("a"));
  EXPECT_THAT(Visible(engine, {"copy", 1}), ElementsAre("b"));
  EXPECT_THAT(Visible(engine, kT0), ElementsAre());
  EXPECT_EQ(mirror.records_copied(), 2);
}

class MirrorTest : public ::testing::Test {
 protected:
  MirrorTest() {
    Must(engine_.admin().CreateTopic({.name = "t", .replica_assignment = {{1}, {1}}}));
  }
  void Put(int32_t partition, const Strings& values) {
    Write(*Must(engine_.NewProducer()), {"t", partition}, values);
  }
  absl::Status CopyOnce(MirrorOptions options = {}) {
    options.topic = "t";
    options.target_topic = "copy";
    options.once = true;
    return Mirror(engine_, engine_, options).Run();
  }

  testing::Simulation sim_{{.brokers = 2}};
  Engine& engine_ = sim_.engine();
};

TEST_F(MirrorTest, GoesOnAfterTheTargetHasDroppedAnIdlePartitionWithItsMarker) {
  Put(0, {"x"});
  ASSERT_OK(CopyOnce({.exactly_once = true}));
  ASSERT_OK(engine_.admin().DeleteRecords(kCopy, 2));
  Put(1, {"y"});
  for (const bool exactly_once : {true, false, false})
    ASSERT_OK(CopyOnce({.exactly_once = exactly_once}));
  EXPECT_THAT(Visible(engine_, {"copy", 1}), ElementsAre("y"));
  EXPECT_THAT(Visible(engine_, kCopy), ElementsAre());
}

TEST_F(MirrorTest, ARunningMirrorGrowsTheTopicThatItCreated) {
  Mirror mirror(engine_, engine_, {.topic = "t", .target_topic = "copy"});
  const auto running = sim_.Spawn([&] { EXPECT_OK(mirror.Run()); });
  sim_.RunFor(absl::Seconds(20));
  ASSERT_OK(engine_.admin().AddPartitions("t", 3));
  Put(2, {"a"});
  sim_.RunFor(absl::Seconds(20));
  mirror.Stop();
  running->Join();
  EXPECT_THAT(Visible(engine_, {"copy", 2}), ElementsAre("a"));
}

TEST_F(MirrorTest, OneOfflinePartitionDoesNotMakeTheOthersRepeat) {
  ASSERT_OK(engine_.admin().CreateTopic({.name = "copy", .replica_assignment = {{1}, {2}}}));
  ASSERT_OK(engine_.StopBroker(2));
  Put(0, {"a"});
  Put(1, {"b"});
  const auto running = sim_.Spawn([&] { EXPECT_OK(CopyOnce()); });
  sim_.RunFor(absl::Minutes(1));
  ASSERT_OK(engine_.StartBroker(2));
  running->Join();
  EXPECT_THAT(Visible(engine_, kCopy), ElementsAre("a"));
  EXPECT_THAT(Visible(engine_, {"copy", 1}), ElementsAre("b"));
}

TEST_F(MirrorTest, DamageHoldsUpOnlyItsPartition) {
  Put(0, {"a"});
  Put(1, {"b"});
  ASSERT_OK(sim_.disk().FlipBit(sim_.disk().Files("broker-1/t-0", ".log").at(0), 66 * 8));
  EXPECT_THAT(CopyOnce(), FailsWith(Reason::kCorruption, "t-0"));
  EXPECT_THAT(Visible(engine_, {"copy", 1}), ElementsAre("b"));
}

TEST_F(MirrorTest, AGroupIsCarriedBackUnlessItHasGoneOnByItself) {
  Put(0, Numbers(0, 5));
  const auto group = Must(engine_.NewConsumer({.group = "g"}));
  const auto carried = [&](Offset offset) {
    Must(group->Commit({{kT0, offset}}));
    Must(CopyOnce({.groups = {"g"}}));
    return Must(group->Committed(kCopy))->offset;
  };
  EXPECT_EQ(carried(4), 4);
  EXPECT_EQ(carried(1), 1);
  ASSERT_OK(group->Commit({{kCopy, 3}}));
  EXPECT_EQ(carried(2), 3);
}

TEST(Mirroring, ASourceWithTheSameIdAndOtherRecordsIsCopiedFromItsStart) {
  const TempDirectory temp;
  Must(Must(Engine::Open({.directory = temp / "a"}))->admin().CreateTopic({.name = "t"}));
  std::filesystem::copy(temp / "a", temp / "b", std::filesystem::copy_options::recursive);
  const auto target = Must(Engine::Open({.directory = temp / "target"}));
  for (const char* name : {"a", "b"}) {
    const auto source = Must(Engine::Open({.directory = temp / name}));
    ASSERT_OK(
        Must(source->NewProducer())->Append({.topic = "t", .value = name, .timestamp_ms = *name}));
    ASSERT_OK(Mirror(*source, *target, {.topic = "t", .once = true}).Run());
  }
  EXPECT_THAT(Visible(*target, kT0), ElementsAre("a", "b"));
}

TEST(Mirroring, WhatRetryingCannotCureIsReturned) {
  testing::Simulation sim;
  Engine& engine = sim.engine();
  EXPECT_THAT(Mirror(engine, engine, {.topic = "t", .target_topic = "copy"}).Run(),
              FailsWith(Reason::kUnknownTopic, "t"));
  EXPECT_THAT(Mirror(engine, engine, {.topic = "t"}).Run(),
              FailsWith(Reason::kInvalidArgument, "itself"));
  ASSERT_OK(engine.admin().CreateTopic({.name = "t"}));
  ASSERT_OK(engine.admin().CreateTopic({.name = "copy", .settings = {{"max.message.bytes", "4"}}}));
  Write(*Must(engine.NewProducer()), kT0, {"a", "too long", "b"});
  EXPECT_THAT(Mirror(engine, engine, {.topic = "t", .target_topic = "copy"}).Run(),
              FailsWith(Reason::kRecordTooLarge, "copy"));
  EXPECT_THAT(Visible(engine, kCopy), ElementsAre("a"));
}

}  // namespace
}  // namespace inlog::test
