// A job's cost does not depend on what else the engine holds.
#include "absl/strings/str_cat.h"
#include "core/core.h"
#include "core/open.h"
#include "inlog/testing/gtest.h"
#include "inlog/testing/simulation.h"
#include "support/must.h"
#include "support/status.h"

namespace inlog::testing {
namespace {

using test::Must;

TEST(Growth, CreatingATopicUnderABudgetDoesNotMeasureTheOtherTopics) {
  Simulation sim({.brokers = 3, .engine = {.disk_budget_bytes = int64_t{1} << 30}});
  Admin& admin = sim.engine().admin();
  const Settings retained = {{"retention.ms", "1000000"}};
  ASSERT_OK(admin.CreateTopic({.name = "old", .settings = retained, .replica_assignment = {{3}}}));
  ASSERT_OK(sim.engine().StopBroker(3));
  sim.RunFor(absl::Seconds(1));
  // A full measurement, by the caller or by the cleaner, reads the stopped broker's files.
  sim.KillProcessAt({.path = "broker-3/old-0", .op = DiskOp::kRead});
  ASSERT_OK(admin.CreateTopic({.name = "new", .settings = retained}));
  sim.RunFor(absl::Seconds(1));
  EXPECT_TRUE(sim.alive());
  sim.RunFor(sim.engine_options().cleaning_interval);
  EXPECT_FALSE(sim.alive());
}

TEST(Growth, TheBudgetFollowsTopicsAsTheyComeAndGo) {
  Simulation sim({.engine = {.disk_budget_bytes = int64_t{1} << 30}});
  const internal::DiskBudget& budget = *internal::CoreOf(sim.engine()).env.disk->budget;
  const int64_t segment_bytes = budget.segment_bytes_max();
  sim.RunFor(absl::Seconds(1));
  ASSERT_OK(sim.engine().admin().CreateTopic({.name = "t", .partitions = 64}));
  const int64_t charged = budget.used_bytes();
  EXPECT_EQ(budget.segment_bytes_max(), segment_bytes / 16);
  ASSERT_OK(sim.engine().Clean("t"));
  EXPECT_EQ(budget.used_bytes(), charged);
  ASSERT_OK(sim.engine().admin().DeleteTopic("t"));
  EXPECT_EQ(budget.segment_bytes_max(), segment_bytes);
}

TEST(Growth, TheCleanerStartsAgainForANewTopic) {
  Simulation sim;
  Admin& admin = sim.engine().admin();
  for (int round = 0; round < 2; ++round) {
    ASSERT_OK(admin.CreateTopic({.name = "t", .settings = {{"retention.ms", "1000"}}}));
    ASSERT_OK(Must(sim.engine().NewProducer())->Append({.topic = "t"}));
    sim.RunFor(absl::Minutes(1));
    EXPECT_EQ(admin.DescribeTopic("t")->partitions.at(0).offsets.start, 1);
    ASSERT_OK(admin.DeleteTopic("t"));
    sim.RunFor(absl::Minutes(1));
  }
}

TEST(Growth, AJoinPublishesOnlyItsOwnGroup) {
  Simulation sim;
  ASSERT_OK(sim.engine().admin().CreateTopic({.name = "t"}));
  const auto join = [&](const std::string& group) {
    std::unique_ptr<Consumer> member = Must(sim.engine().NewConsumer({.group = group}));
    Must(member->Subscribe({"t"}));
    return member;
  };
  internal::GroupCoordinator& coordinator = internal::CoreOf(sim.engine()).coordinator;
  const auto idle = join("idle");
  coordinator.TakeChangedGroups();
  const auto member = join("new");
  EXPECT_EQ(coordinator.TakeChangedGroups(), std::set<std::string>{"new"});
  // The list itself is bounded.
  for (int group = 0; group < 4097; ++group) join(absl::StrCat(group));
  EXPECT_EQ(coordinator.TakeChangedGroups(), std::nullopt);
}

TEST(Growth, OnePassRemovesManyWatchers) {
  struct Counter final : internal::Watcher {
    void OnProgress() override { ++calls; }
    int calls = 0;
  };
  Simulation sim;
  ASSERT_OK(sim.engine().admin().CreateTopic({.name = "t"}));
  const auto partition =
      Must(internal::CoreOf(sim.engine()).controller.cluster.catalog.Find(TopicPartition{"t", 0}));
  const auto watch = [&](const std::shared_ptr<Counter>& watcher) {
    EXPECT_TRUE(partition->Watch(0, partition->generation(), watcher, Isolation::kReadUncommitted));
  };
  const auto idle = std::make_shared<Counter>();
  for (int i = 0; i < 300; ++i) watch(idle);

  // The partition holds one reference for each entry, so a pass shows as a fall in that count.
  const auto busy = std::make_shared<Counter>();
  int passes = 0;
  for (int i = 0; i < 1000; ++i) {
    watch(busy);
    partition->Unwatch(busy.get());
    passes += busy.use_count() == 1 ? 1 : 0;
    ASSERT_LT(busy.use_count(), 150);
  }
  EXPECT_LE(passes, 10);

  watch(busy);
  ASSERT_OK(Must(sim.engine().NewProducer())->Append({.topic = "t"}));
  EXPECT_EQ(busy->calls, 1);
  EXPECT_EQ(idle->calls, 300);
}

class QuickRolls : public ::testing::Test {
 protected:
  static constexpr int kRolls = 500;

  void SetUp() override {
    ASSERT_OK(sim_.engine().admin().CreateTopic({.name = "t",
                                                 .durability = Durability::kProcessCrash,
                                                 .settings = {{"segment.bytes", "64"}}}));
    const auto producer = Must(sim_.engine().NewProducer());
    for (int i = 0; i < kRolls; ++i) ASSERT_OK(producer->Append({.topic = "t"}));
  }

  Simulation sim_{{.engine = {.sync_interval = absl::Hours(1)}}};
};

TEST_F(QuickRolls, CloseSyncsManySegmentsAtOnce) {
  // Each sync takes one simulated second, so the clock counts the syncs that follow one another.
  sim_.disk().Slow(absl::Seconds(1));
  const Instant start = sim_.Now();
  ASSERT_OK(sim_.engine().Close());
  EXPECT_LT(sim_.Now() - start, absl::Seconds(kRolls / 5));
  sim_.PowerCut(Unsynced::kLost);
  sim_.disk().Heal();
  sim_.Reopen();
  EXPECT_EQ(Must(Must(sim_.engine().NewConsumer())->Read({"t", 0}, {0, kRolls})).size(), kRolls);
  EXPECT_THAT(
      sim_.engine().RecentEvents(),
      ::testing::Not(::testing::Contains(::testing::Field(&Event::kind, Event::Kind::kRebuilt))));
}

TEST_F(QuickRolls, CloseReportsOneFailedSyncAmongMany) {
  sim_.disk().Fail({.suffix = ".log", .op = DiskOp::kSync, .skip = kRolls / 2}, /*times=*/1);
  EXPECT_THAT(sim_.engine().Close(), FailsWith(Reason::kIoError));
}

}  // namespace
}  // namespace inlog::testing
