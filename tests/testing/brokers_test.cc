// The kit with several brokers.
#include "absl/strings/str_cat.h"
#include "inlog/testing/test_cluster.h"
#include "simulation/replica_script.h"

namespace inlog::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::SizeIs;

TEST(BrokerFaults, ACrashTakesOnlyWhatThatBrokerHadNotSynced) {
  for (const Unsynced unsynced : {Unsynced::kKept, Unsynced::kLost}) {
    ReplicaScript script({1}, {{"durability", "process-crash"}});
    ASSERT_OK(script.Append("a"));
    ASSERT_OK(script.CrashBroker(2, Unsynced::kLost));
    ASSERT_OK(script.engine().StartBroker(2));
    ASSERT_OK(script.CrashBroker(1, unsynced));
    ASSERT_OK(script.engine().StartBroker(1));
    EXPECT_THAT(script.Read(), IsOkAndHolds(SizeIs(unsynced == Unsynced::kKept ? 1 : 0)));
  }
}

TEST(BrokerFaults, ADelayedLinkHoldsUpAnAcknowledgement) {
  ReplicaScript script({1, 2});
  script.DelayLink(2, 1, absl::Seconds(3));
  const Instant before = script.Now();
  ASSERT_OK(script.Append("a"));
  EXPECT_EQ(absl::ToInt64Seconds(script.Now() - before), 3);
}

TEST(BrokerFaults, MendingOneLinkLeavesTheOthersAsTheyAre) {
  ReplicaScript script({1, 2, 3});
  script.CutLink(1, 2);
  script.DelayLink(1, 3, absl::Seconds(3));
  script.MendLink(2, 1);
  const Instant before = script.Now();
  ASSERT_OK(script.Append("a"));
  EXPECT_EQ(absl::ToInt64Seconds(script.Now() - before), 3);
}

TEST(BrokerFaults, NameWhatIsNotThere) {
  ReplicaScript script({1});
  EXPECT_THAT(script.CrashBroker(4), FailsWith(Reason::kUnknownBroker));
  EXPECT_THAT(script.MoveLeader(kT0), FailsWith(Reason::kNotEnoughReplicas));
  EXPECT_THAT(script.MoveLeader({"t", 1}), FailsWith(Reason::kUnknownPartition));
  script.KillProcess();
  EXPECT_THAT(script.LoseBrokerDisk(1), FailsWith(Reason::kKilled));
}

TEST(BrokerFaults, WorkOnRealThreadsToo) {
  TestCluster cluster({.brokers = 3});
  ASSERT_OK(cluster.engine().admin().CreateTopic({.name = "t", .replication_factor = 3}));
  const auto producer = cluster.engine().NewProducer().value();
  ASSERT_OK(producer->Append({.topic = "t", .value = "a"}));
  ASSERT_OK_AND_ASSIGN(const BrokerId leader, cluster.MoveLeader(kT0));
  ASSERT_OK(cluster.LoseBrokerDisk(leader));
  EXPECT_THAT(cluster.disk().Files(absl::StrCat("broker-", leader)), IsEmpty());
  ASSERT_OK(producer->Append({.topic = "t", .value = "b"}));
  ASSERT_OK(cluster.engine().RebuildBroker(leader));
  ASSERT_OK(cluster.engine().AwaitInSync(absl::Minutes(1)));
  ASSERT_OK(cluster.engine().admin().ElectLeader(kT0, leader));
  EXPECT_THAT(ReadTopic(cluster.engine(), "t"), IsOkAndHolds(ValuesAre("a", "b")));
}

TEST(BrokerFaults, ScrubbingHidesNeitherIdlenessNorADeadlock) {
  std::vector<std::string> failures;
  Simulation sim({.brokers = 3, .on_failure = [&](const auto& text) { failures.push_back(text); }});
  ASSERT_OK(sim.engine().admin().CreateTopic({.name = "t", .replication_factor = 3}));
  ASSERT_OK(sim.engine().NewProducer().value()->Append({.topic = "t", .value = "a"}));
  EXPECT_OK(sim.RunUntilIdle(absl::Hours(48), absl::Hours(100)));
  Signal signal("a letter");
  EXPECT_THAT(sim.engine().runtime().Wait(signal, signal.ticket(), Instant::Never()),
              FailsWith(Reason::kKilled));
  EXPECT_THAT(failures, ElementsAre(HasSubstr("test waits for a letter")));
  // The clock has not run to its end meanwhile.
  EXPECT_LT(sim.WallTime(), absl::FromCivil(absl::CivilYear(2030), absl::UTCTimeZone()));
}

TEST(KilledWhileClosing, AChangeThatIsUnderWayLeavesBeforeTheBrokersGo) {
  for (uint64_t seed = 0; seed < 100; ++seed) {
    Simulation sim({.seed = seed, .brokers = 3});
    Engine& engine = sim.engine();
    ASSERT_OK(engine.admin().CreateTopic({.name = "t", .replication_factor = 3}));
    sim.disk().Slow(absl::Seconds(1), "broker-1/synced-marks");
    sim.Spawn("deleter",
              [&] { EXPECT_FALSE(engine.admin().DeleteTopic("t").ok() && sim.alive()); });
    sim.RunFor(absl::Milliseconds(100));
    sim.Spawn("killer", [&] {
      ASSERT_OK(engine.runtime().Sleep(absl::Milliseconds(100)));
      sim.KillProcess();
    });
    EXPECT_FALSE(engine.Close().ok());
    sim.disk().Heal();
    sim.Reopen();
    EXPECT_THAT(sim.engine().admin().ListTopics().value(), IsEmpty()) << seed;
  }
}

}  // namespace
}  // namespace inlog::testing
