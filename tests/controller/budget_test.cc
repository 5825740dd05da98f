// The disk budget among replicas, and among topics with different policies.
#include "inlog/testing/gtest.h"
#include "inlog/testing/simulation.h"
#include "support/status.h"

namespace inlog::testing {
namespace {

using ::testing::Contains;
using ::testing::Field;
using ::testing::Not;

constexpr int64_t kBudgetBytes = 4'000'000;
const Settings kDropOldest = {{"disk.budget.policy", "drop-oldest"}};

class Script : public Simulation {
 public:
  Script() : Simulation({.brokers = 3, .engine = {.disk_budget_bytes = kBudgetBytes}}) {}

  Admin& admin() { return engine().admin(); }
  void Create(std::string name, const std::vector<BrokerId>& replicas, Settings settings = {}) {
    EXPECT_OK(admin().CreateTopic({.name = std::move(name),
                                   .settings = std::move(settings),
                                   .replica_assignment = {replicas}}));
  }
  // Writes records of 10 kB until the budget refuses one, and returns how many it took.
  int Write(std::string_view topic, int count_max) {
    const auto producer = engine().NewProducer().value();
    const std::string value(10'000, 'v');
    for (int count = 0; count < count_max; ++count) {
      const absl::Status written = producer->Append({.topic = topic, .value = value}).status();
      if (written.ok()) continue;
      EXPECT_THAT(written, FailsWith(Reason::kDiskFull));
      return count;
    }
    return count_max;
  }
  void ExpectAllCatchUpWithinIt() {
    EXPECT_OK(engine().AwaitInSync(absl::Minutes(1)));
    size_t stored = 0;
    for (const std::string& file : disk().Files()) stored += disk().Read(file)->size();
    EXPECT_LE(stored, kBudgetBytes);
  }
};

TEST(BudgetWithReplicas, RoomIsKeptForWhatAStoppedBrokerMisses) {
  Script script;
  script.Create("t", {1, 2, 3});
  ASSERT_OK(script.engine().StopBroker(3));
  EXPECT_GT(script.Write("t", 1000), 70);
  ASSERT_OK(script.engine().StartBroker(3));
  script.ExpectAllCatchUpWithinIt();
}

TEST(BudgetWithReplicas, RoomIsKeptForALostDiskAcrossARestart) {
  Script script;
  script.Create("t", {1, 2, 3});
  ASSERT_EQ(script.Write("t", 60), 60);
  ASSERT_OK(script.LoseBrokerDisk(3));
  script.Reopen();
  EXPECT_GT(script.Write("t", 1000), 10);
  ASSERT_OK(script.engine().RebuildBroker(3));
  script.ExpectAllCatchUpWithinIt();
}

TEST(BudgetWithReplicas, NewReplicasThatCannotFitAreRefused) {
  Script script;
  script.Create("t", {1});
  ASSERT_EQ(script.Write("t", 120), 120);
  EXPECT_THAT(script.admin().SetReplicationFactor("t", 3), FailsWith(Reason::kDiskFull));
  EXPECT_THAT(script.admin().MoveReplicas({"t", 0}, {2, 3}), FailsWith(Reason::kDiskFull));

  // One fits, and new records cannot take its room before it has copied.
  script.CutLink(1, 2);
  ASSERT_OK(script.admin().MoveReplicas({"t", 0}, {2}));
  const int more = script.Write("t", 1000);
  script.MendLinks();
  script.ExpectAllCatchUpWithinIt();
  EXPECT_GT(script.Write("t", 1000), 100 + more);
}

TEST(BudgetWithReplicas, ATopicThatMayDropItsOldestMakesRoomForNewReplicas) {
  Script script;
  script.Create("t", {1}, kDropOldest);
  ASSERT_EQ(script.Write("t", 400), 400);
  ASSERT_OK(script.admin().SetReplicationFactor("t", 3));
  EXPECT_EQ(script.Write("t", 100), 100);
  script.ExpectAllCatchUpWithinIt();
  EXPECT_THAT(script.engine().RecentEvents(),
              Not(Contains(Field(&Event::kind, Event::Kind::kBackgroundError))));
}

TEST(BudgetWithReplicas, AWriteIsRefusedOnlyOnceNoNeighbourCanMakeRoom) {
  Script script;
  script.Create("kept", {1});
  script.Create("cache", {2}, kDropOldest);
  ASSERT_EQ(script.Write("cache", 400), 400);
  script.disk().Slow(absl::Milliseconds(200), "broker-2");
  EXPECT_GT(script.Write("kept", 1000), 250);
  EXPECT_EQ(script.admin().DescribeTopic("cache")->partitions.at(0).offsets.start, 400);
}

}  // namespace
}  // namespace inlog::testing
