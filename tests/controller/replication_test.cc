// Brokers that stop, start and hand over.
#include "absl/strings/str_cat.h"
#include "controller/cluster_fixture.h"

namespace inlog::test {
namespace {

using ::testing::Contains;
using ::testing::ElementsAre;
using ::testing::IsEmpty;
using ::testing::Not;
using ::testing::UnorderedElementsAre;

INLOG_TEST_CLUSTER_IN_BOTH_WORLDS(Replication);

TEST_P(Replication, TheWalkThroughHoldsAsOnKafka) {
  Must(admin().CreateTopic({.name = "t", .partitions = 4, .replication_factor = 3}));
  const auto leaders = [&] {
    Brokers brokers;
    for (const PartitionDescription& partition : Partitions())
      brokers.push_back(partition.leader.value_or(0));
    return brokers;
  };
  EXPECT_THAT(leaders(), ElementsAre(1, 2, 3, 1));
  for (int broker = 1; broker <= 3; ++broker)
    EXPECT_EQ(FileNames(absl::StrCat("broker-", broker), "0.log").size(), 4);
  const std::vector<PartitionDescription> before = Partitions();

  Must(engine().StopBroker(2));
  EXPECT_THAT(engine().DescribeBrokers().at(1).status, FailsWith(Reason::kClosed, "stopped"));
  for (const PartitionDescription& partition : Partitions()) {
    EXPECT_THAT(partition.in_sync, UnorderedElementsAre(1, 3));
    EXPECT_EQ(partition.replicas, before[partition.partition].replicas);
    Append({"t", partition.partition}, {"while stopped"});
  }
  Must(engine().StartBroker(2));
  Settle();
  for (const PartitionDescription& partition : Partitions())
    EXPECT_EQ(partition.in_sync, partition.replicas);
  EXPECT_THAT(leaders(), Not(Contains(2)));

  Must(engine().StopBroker(3));
  EXPECT_THAT(leaders(), Contains(2));
  Must(engine().StopBroker(1));
  for (int32_t i = 0; i < 4; ++i) EXPECT_THAT(ReadAll({"t", i}), ElementsAre("while stopped"));
  EXPECT_THAT(NewProducer()->Append({.topic = "t"}),
              FailsWith(Reason::kNotEnoughReplicas, "min.insync.replicas is 2"));

  Reopen();
  Settle();
  EXPECT_EQ(Must(admin().ElectPreferredLeaders("")).size(), 3);
  EXPECT_THAT(leaders(), ElementsAre(1, 2, 3, 1));
  EXPECT_OK(engine().Health());
}

TEST_P(Replication, APartitionWithOneReplicaIsOfflineUntilItsBrokerReturns) {
  CreateOn({2});
  Append(kT0, {"a"});
  Must(engine().StopBroker(2));
  EXPECT_EQ(First().leader, std::nullopt);
  const absl::Status refused = NewProducer()->Append({.topic = "t"}).status();
  EXPECT_THAT(refused, FailsWith(Reason::kPartitionOffline, "t-0"));
  EXPECT_FALSE(MayBeWritten(refused));
  EXPECT_THAT(NewConsumer()->Read(kT0, {0, 1}), FailsWith(Reason::kPartitionOffline, "t-0"));
  const auto consumer = Subscribed({.group = "g"});
  EXPECT_THAT(Drain(*consumer), IsEmpty());
  const auto starter = Spawn([&] { EXPECT_OK(engine().StartBroker(2)); });
  EXPECT_THAT(Values(Must(consumer->Poll(absl::Minutes(1)))), ElementsAre("a"));
}

TEST_P(Replication, ARollingRestartUnderLoadLosesRepeatsAndReordersNothing) {
  for (const std::string durability : {"power-loss", "process-crash"}) {
    CreateOn({1, 2, 3}, {{"durability", durability}, {"segment.bytes", "20000"}});
    std::atomic<bool> done{false};
    std::atomic<int> sent{0};
    Signal progress("the writer");
    const auto writer = Spawn([&] {
      const auto producer = NewProducer({.batch_bytes = 200});
      for (; !done; ++sent, progress.Notify()) {
        const std::string value = std::to_string(sent);
        ASSERT_OK(sent % 20 == 19 ? producer->Append({.topic = "t", .value = value}).status()
                                  : producer->Send({.topic = "t", .value = value}));
      }
      EXPECT_OK(producer->Flush());
    });
    const auto consumer = Assigned({kT0});
    Strings seen;
    for (const BrokerId broker : {1, 2, 3, 1}) {
      for (const bool stop : {true, false}) {
        const int goal = sent + 30;
        EXPECT_OK(runtime().Await(progress, runtime().Now() + absl::Minutes(1),
                                  [&] { return sent >= goal; }));
        EXPECT_OK(stop ? engine().StopBroker(broker) : engine().StartBroker(broker));
        for (const std::string& value : Values(Must(consumer->Poll(absl::ZeroDuration()))))
          seen.push_back(value);
      }
    }
    done = true;
    writer->Join();
    for (const std::string& value : Drain(*consumer)) seen.push_back(value);
    EXPECT_EQ(seen, Numbers(0, sent));
    Settle();
    EXPECT_TRUE(LogOn(1) == LogOn(2) && LogOn(1) == LogOn(3));
    Must(admin().DeleteTopic("t"));
  }
}

TEST_P(Replication, OnlyAReplicaWithEveryAcknowledgedRecordLeadsUnlessAsked) {
  CreateOn({1, 2, 3}, {{"segment.bytes", "150"}});
  Append(kT0, {"a"});
  Must(engine().StopBroker(3));
  Append(kT0, Numbers(0, 5));
  const auto consumer = Subscribed({.group = "g"});
  const Records held = Must(consumer->Poll(absl::ZeroDuration()));
  Must(consumer->Commit());
  Must(engine().StopBroker(2));
  Must(engine().StopBroker(1));
  EXPECT_THAT(First().eligible, ElementsAre(1, 2));
  Must(engine().StartBroker(3));
  EXPECT_EQ(First().leader, std::nullopt);
  EXPECT_THAT(admin().ElectLeader(kT0, 3), FailsWith(Reason::kNotEnoughReplicas, "broker 3"));

  Must(admin().ElectUncleanLeader(kT0));
  EXPECT_EQ(CountEvents(Event::Kind::kUncleanElection), 1);
  Must(engine().StartBroker(1));
  Append(kT0, Numbers(10, 20));
  Must(consumer->Commit({{kT0, 6}}));
  EXPECT_THAT(consumer->Poll(absl::ZeroDuration()),
              FailsWith(Reason::kStalePosition, "lost offsets 1 to 5"));
  EXPECT_EQ(Drain(*consumer), Numbers(10, 20));
  Must(consumer->Close());
  EXPECT_EQ(Drain(*Subscribed({.group = "g"})), Numbers(10, 20));
  Reopen();
  Settle();
  EXPECT_TRUE(LogOn(1) == LogOn(3) && LogOn(2) == LogOn(3));
  EXPECT_EQ(held.back().value, "4");
}

TEST_P(Replication, TheLeaderAloneMayAcknowledgeButNothingIsSeenUntilItIsSafe) {
  CreateOn({1, 2, 3});
  Must(engine().StopBroker(2));
  Must(engine().StopBroker(3));
  Must(NewProducer({.acks = Acks::kLeader})->Append({.topic = "t", .value = "a"}));
  EXPECT_THAT(ReadAll(kT0), IsEmpty());
  Must(engine().StartBroker(2));
  Settle();
  EXPECT_THAT(ReadAll(kT0), ElementsAre("a"));
}

TEST_P(Replication, OfEquallyCompleteNewReplicasTheFirstLeads) {
  CreateOn({1});
  Append(kT0, Numbers(0, 10));
  Must(admin().MoveReplicas(kT0, {3, 2}));
  Settle();
  EXPECT_EQ(First().leader, 3);
}

TEST_P(Replication, ReplicasMoveAndMultiplyWhileServing) {
  CreateOn({1});
  Append(kT0, Numbers(0, 10));
  const auto consumer = Assigned({kT0});
  EXPECT_EQ(Must(engine().AddBroker()), 4);
  Must(admin().MoveReplicas(kT0, {4, 2}));
  Append(kT0, Numbers(10, 20));
  Settle();
  EXPECT_THAT(First().replicas, ElementsAre(4, 2));
  // Whichever had copied more at that moment.
  EXPECT_THAT(First().leader, ::testing::AnyOf(4, 2));
  Must(admin().ElectPreferredLeaders("t"));
  EXPECT_EQ(First().leader, 4);
  Must(admin().SetReplicationFactor("t", 4));
  Settle();
  EXPECT_EQ(First().in_sync.size(), 4);
  Must(engine().StopBroker(3));
  Must(admin().SetReplicationFactor("t", 1));
  Settle();
  EXPECT_EQ(Drain(*consumer), Numbers(0, 20));
  Reopen();
  EXPECT_EQ(engine().DescribeBrokers().size(), 4);
  for (const BrokerId broker : {1, 2, 3}) EXPECT_THAT(LogOn(broker), IsEmpty());
  EXPECT_EQ(ReadAll(kT0), Numbers(0, 20));
  EXPECT_THAT(admin().MoveReplicas(kT0, {1, 1}), FailsWith(Reason::kInvalidArgument, "different"));
  EXPECT_THAT(admin().MoveReplicas(kT0, {5}), FailsWith(Reason::kUnknownBroker, "5"));
  EXPECT_THAT(admin().SetReplicationFactor("t", 5),
              FailsWith(Reason::kInvalidArgument, "4 brokers"));
}

TEST_P(Replication, AMoveIsCancelledBackToWhereTheFirstBegan) {
  CreateOn({1, 2}, {{"min.insync.replicas", "1"}});
  Append(kT0, {"a"});
  EXPECT_EQ(Must(engine().AddBroker()), 4);
  for (const BrokerId broker : {2, 4}) Must(engine().StopBroker(broker));
  Must(admin().MoveReplicas(kT0, {4}));
  Must(admin().CancelMove(kT0));
  EXPECT_THAT(First().moving_to, IsEmpty());
  Must(admin().MoveReplicas(kT0, {3, 4}));
  while (First().in_sync.size() < 2) Append(kT0, {"a"});
  for (int times = 0; times < 2; ++times) {
    Must(admin().CancelMove(kT0));
    EXPECT_THAT(First().moving_to, ElementsAre(1, 2));
  }
  Must(engine().StartBroker(2));
  Settle();
  Must(admin().CancelMove(kT0));
  EXPECT_THAT(First().replicas, ElementsAre(1, 2));
  EXPECT_THAT(First().moving_to, IsEmpty());
  EXPECT_THAT(LogOn(3), IsEmpty());
}

TEST_P(Replication, ATopicThatWasReplacedWhileABrokerWasStoppedIsReplacedThereToo) {
  CreateOn({1, 2, 3});
  Append(kT0, {"old"});
  Must(engine().StopBroker(3));
  Must(admin().DeleteTopic("t"));
  CreateOn({3, 1, 2});
  Append(kT0, {"new"});
  Must(engine().StartBroker(3));
  Settle();
  Must(admin().ElectLeader(kT0, 3));
  EXPECT_THAT(ReadAll(kT0), ElementsAre("new"));
  EXPECT_OK(engine().Health());
}

}  // namespace
}  // namespace inlog::test
