// Transactions against crashes, clocks and late messages, in the simulator.
#include "transactions/helpers.h"

namespace inlog::test {
namespace {

using testing::DiskOp;
using ::testing::ElementsAre;
using ::testing::IsEmpty;
using testing::Simulation;
using testing::Unsynced;

const TopicPartition kIn{"in", 0};
const TopicPartition kSafe{"safe", 0};
const TopicPartition kFast{"fast", 0};

class TransactionFaults : public ::testing::Test {
 protected:
  void Start(uint64_t seed = 1, int32_t brokers = 1) {
    sim_.emplace(testing::SimulationOptions{.seed = seed, .brokers = brokers});
    for (const TopicPartition& partition : {kIn, kSafe, kFast}) {
      Must(engine().admin().CreateTopic(
          {.name = partition.topic,
           .replication_factor = brokers,
           .durability = partition == kFast ? Durability::kProcessCrash : Durability::kPowerLoss}));
    }
    Write(*Must(engine().NewProducer()), kIn, {"1"});
  }
  Engine& engine() { return sim_->engine(); }
  std::unique_ptr<Consumer> Member(ConsumerOptions options = {}) {
    options.group = "g";
    auto consumer = Must(engine().NewConsumer(options));
    Must(consumer->Subscribe({"in"}));
    return consumer;
  }

  std::optional<Simulation> sim_;
};

TEST_F(TransactionFaults, ClosingDoesNotComplainOfTheSendsOfAnAbortedTransaction) {
  Start(1, 1);
  const auto producer =
      Must(engine().NewProducer({.linger = absl::Seconds(5), .transactional_id = "x"}));
  ASSERT_OK(producer->BeginTransaction());
  ASSERT_OK(producer->Send({.topic = kSafe.topic, .value = "v"}));
  ASSERT_OK(engine().admin().AbortTransaction("x"));
  EXPECT_OK(engine().Close());
}

TEST_F(TransactionFaults, APowerCutAtAnyChangeToTheDiskLeavesAllOrNothing) {
  for (const int32_t brokers : {1, 3}) {
    std::set<size_t> outcomes;
    for (int64_t skip = 0; !outcomes.contains(2); ++skip) {
      SCOPED_TRACE(skip);
      Start(static_cast<uint64_t>(skip), brokers);
      const auto consumer = Member();
      const auto producer = Transacting(engine());
      const Strings input = Drain(*consumer);
      ASSERT_OK(producer->BeginTransaction(*consumer));
      Write(*producer, kSafe, input);
      Write(*producer, kFast, input);
      sim_->PowerCutAt({.op = DiskOp::kChange, .skip = skip});
      const bool acknowledged = producer->CommitTransaction().ok();
      sim_->RunFor(absl::Milliseconds(200));
      const bool survived = sim_->alive();
      sim_->disk().Heal();
      sim_->PowerCut(Unsynced::kLost);
      sim_->Reopen();
      sim_->RunFor(absl::Seconds(1));

      const Strings output = Visible(engine(), kSafe);
      EXPECT_EQ(Visible(engine(), kFast), output);
      EXPECT_EQ(Drain(*Member()).size(), 1 - output.size());
      EXPECT_TRUE(!acknowledged || output == input);
      EXPECT_THAT(Must(engine().admin().ListTransactions()), IsEmpty());
      outcomes.insert(survived ? 2 : output.size());
    }
    EXPECT_THAT(outcomes, ElementsAre(0, 1, 2));
  }
}

TEST_F(TransactionFaults, OneLeftByADeadProcessIsAbortedBeforeOpenReturns) {
  Start();
  const auto producer = Transacting(engine());
  ASSERT_OK(producer->BeginTransaction());
  Write(*producer, kSafe, {"x"});
  Write(*Must(engine().NewProducer()), kSafe, {"a"});
  sim_->RunFor(absl::Seconds(30));
  sim_->KillProcess();
  sim_->Reopen();
  EXPECT_THAT(Visible(engine(), kSafe), ElementsAre("a"));
  EXPECT_EQ(sim_->rare_paths()["transactions rebuilt"], 0);
}

// Hazard: the clock steps back (KAFKA-8803).
TEST_F(TransactionFaults, AnAbandonedOneTimesOutThoughTheWallClockStepsBack) {
  Start();
  const auto producer = Transacting(engine());
  ASSERT_OK(producer->BeginTransaction());
  sim_->JumpWallClock(-absl::Hours(24));
  Write(*producer, kSafe, {"x"});
  Write(*Must(engine().NewProducer()), kSafe, {"a"});
  sim_->RunFor(absl::Seconds(59));
  EXPECT_THAT(Visible(engine(), kSafe), IsEmpty());
  sim_->RunFor(absl::Seconds(2));
  EXPECT_THAT(Visible(engine(), kSafe), ElementsAre("a"));
  EXPECT_THAT(producer->CommitTransaction(),
              FailsWith(Reason::kTransactionAborted, "timeout of 1m"));
  Committed(*producer, kSafe, {"b"});
  EXPECT_THAT(Visible(engine(), kSafe), ElementsAre("a", "b"));
}

// Hazard: a late commit (KAFKA-17754).
TEST_F(TransactionFaults, TheLateEndOfOneDoesNotTouchTheNext) {
  Start();
  const auto producer = Transacting(engine());
  Committed(*producer, kSafe, {"a"});
  ASSERT_OK(producer->BeginTransaction());
  Write(*producer, kSafe, {"x"});
  // The coordinator now sees to the first one's markers once more.
  sim_->RunFor(absl::Seconds(1));
  EXPECT_THAT(Visible(engine(), kSafe), ElementsAre("a"));
  ASSERT_OK(producer->AbortTransaction());
  EXPECT_THAT(Visible(engine(), kSafe), ElementsAre("a"));
}

// Hazard: a late abort (KAFKA-17754).
TEST_F(TransactionFaults, TheLateAbortOfOneDoesNotTouchTheNext) {
  Start();
  const auto producer = Transacting(engine());
  ASSERT_OK(producer->BeginTransaction());
  Write(*producer, kSafe, {"x"});
  // The coordinator is refused the space for its marker, and will try again in a second.
  sim_->disk().Fill("broker-1/safe-0");
  ASSERT_OK(engine().admin().AlterTopic("safe", {{"segment.bytes", "64"}}));
  ASSERT_OK(engine().admin().AbortTransaction("id"));
  sim_->RunFor(absl::Milliseconds(10));
  ASSERT_THAT(Must(engine().admin().ListTransactions()), ::testing::SizeIs(1));
  sim_->disk().Heal();
  ASSERT_OK(producer->AbortTransaction());
  ASSERT_OK(producer->BeginTransaction());
  Write(*producer, kSafe, {"a"});
  sim_->RunFor(absl::Seconds(2));
  Write(*producer, kSafe, {"b"});
  ASSERT_OK(producer->CommitTransaction());
  EXPECT_THAT(Visible(engine(), kSafe), ElementsAre("a", "b"));
}

// Hazard: a late write after an abort (KIP-890).
TEST_F(TransactionFaults, AWriteThatIsHeldUpPastTheAbortJoinsNoTransaction) {
  Start();
  const auto producer = Transacting(engine(), "id", {.linger = absl::Seconds(10)});
  ASSERT_OK(producer->BeginTransaction());
  absl::Status late;
  ASSERT_OK(
      producer->Send({.topic = "safe", .value = "x"},
                     [&](const absl::StatusOr<Receipt>& receipt) { late = receipt.status(); }));
  const auto heir = Transacting(engine());
  ASSERT_OK(heir->BeginTransaction());
  Write(*heir, kSafe, {"a"});
  sim_->RunFor(absl::Seconds(11));
  ASSERT_OK(heir->CommitTransaction());
  EXPECT_THAT(late, FailsWith(Reason::kFenced, "must stop"));
  EXPECT_THAT(Visible(engine(), kSafe, Isolation::kReadUncommitted), ElementsAre("a"));
  EXPECT_THAT(Visible(engine(), kSafe), ElementsAre("a"));
}

// Hazard: the same, where the next transaction is the same producer's.
TEST_F(TransactionFaults, AWriteThatLingersPastItsOwnAbortIsRefused) {
  Start();
  const auto producer = Transacting(engine(), "id", {.linger = absl::Seconds(10)});
  ASSERT_OK(producer->BeginTransaction());
  ASSERT_OK(producer->Send({.topic = "safe", .value = "x"}));
  ASSERT_OK(producer->AbortTransaction());
  ASSERT_OK(producer->BeginTransaction());
  sim_->RunFor(absl::Seconds(11));
  Write(*producer, kSafe, {"a"});
  ASSERT_OK(producer->CommitTransaction());
  EXPECT_EQ(sim_->rare_paths()["late write refused"], 1);
  EXPECT_THAT(Visible(engine(), kSafe, Isolation::kReadUncommitted), ElementsAre("a"));
  EXPECT_THAT(Visible(engine(), kSafe), ElementsAre("a"));
}

TEST_F(TransactionFaults, AnEvictedMembersOffsetsAreRefused) {
  Start();
  const auto slow = Member({.max_poll_interval = absl::Seconds(1)});
  const auto producer = Transacting(engine());
  ASSERT_OK(producer->BeginTransaction(*slow));
  Write(*producer, kSafe, Drain(*slow));
  sim_->RunFor(absl::Seconds(2));
  EXPECT_THAT(producer->CommitTransaction(), FailsWith(Reason::kNotAssigned, "evicted"));
  EXPECT_THAT(Visible(engine(), kSafe), IsEmpty());
  EXPECT_THAT(Drain(*Member()), ElementsAre("1"));
}

TEST_F(TransactionFaults, ANewOwnerWaitsForAnUndecidedOffset) {
  for (const bool fails : {false, true}) {
    Start();
    const auto old = Member({.max_poll_interval = absl::Seconds(1)});
    const auto producer = Transacting(engine());
    ASSERT_OK(producer->BeginTransaction(*old));
    Write(*producer, kSafe, Drain(*old));
    // The coordinator's thread is held in an earlier write while the commit queues behind it.
    sim_->disk().Slow(absl::Seconds(5), "broker-1/metadata");
    const auto other = Must(engine().NewConsumer({.group = "other"}));
    ASSERT_OK(other->CommitAsync({{kIn, 1}}, nullptr));
    sim_->RunFor(absl::Milliseconds(1));
    std::optional<bool> committed;
    ASSERT_OK(
        producer->CommitTransactionAsync([&](const auto& status) { committed = status.ok(); }));
    sim_->RunFor(absl::Milliseconds(1));
    if (fails) sim_->disk().Fill("broker-1/metadata");
    ASSERT_OK(old->Unsubscribe());
    EXPECT_EQ(Drain(*Member()).size(), fails ? 1 : 0);
    EXPECT_GT(sim_->rare_paths()["offset undecided"], 0);
    sim_->RunFor(absl::Minutes(1));
    EXPECT_EQ(committed, !fails);
    sim_->disk().Heal();
    sim_->Stop();
  }
}

TEST_F(TransactionFaults, RecordsLostWithTheirOnlyBrokerFailTheCommit) {
  Start(1, 3);
  ASSERT_OK(engine().admin().MoveReplicas(kFast, {1}));
  ASSERT_OK(engine().AwaitInSync(absl::Minutes(1)));
  const auto producer = Transacting(engine());
  ASSERT_OK(producer->BeginTransaction());
  Write(*producer, kSafe, {"x"});
  Write(*producer, kFast, {"lost"});
  ASSERT_OK(sim_->CrashBroker(1, Unsynced::kLost));
  ASSERT_OK(engine().StartBroker(1));
  Write(*producer, kFast, {"y"});
  EXPECT_THAT(producer->CommitTransaction(), FailsWith(Reason::kTransactionAborted, "lost some"));
  EXPECT_THAT(Visible(engine(), kSafe), IsEmpty());
  EXPECT_THAT(Visible(engine(), kFast), IsEmpty());
}

TEST_F(TransactionFaults, ACommitReachesAPartitionThatWasOfflineThroughARestart) {
  Start(1, 3);
  ASSERT_OK(engine().admin().MoveReplicas(kFast, {1}));
  ASSERT_OK(engine().AwaitInSync(absl::Minutes(1)));
  const auto producer = Transacting(engine());
  ASSERT_OK(producer->BeginTransaction());
  Write(*producer, kFast, {"a"});
  ASSERT_OK(producer->CommitTransaction());
  ASSERT_OK(sim_->CrashBroker(1, Unsynced::kLost));
  sim_->RunFor(absl::Minutes(5));
  sim_->Reopen();
  EXPECT_EQ(sim_->rare_paths()["commit rolled forward"], 1);
  EXPECT_THAT(Visible(engine(), kFast), ElementsAre("a"));
}

TEST_F(TransactionFaults, AnAbortWhoseMarkerIsLostInAFailoverIsMarkedAgain) {
  Start(1, 3);
  ASSERT_OK(engine().admin().ElectLeader(kSafe, 1));
  const auto producer = Transacting(engine());
  ASSERT_OK(producer->BeginTransaction());
  Write(*producer, kSafe, {"x"});
  Write(*Must(engine().NewProducer()), kSafe, {"a"});
  for (const BrokerId follower : {2, 3}) sim_->CutLink(1, follower);
  ASSERT_OK(engine().admin().AbortTransaction("id"));
  sim_->RunFor(absl::Milliseconds(10));
  ASSERT_OK(sim_->CrashBroker(1, Unsynced::kLost));
  sim_->RunFor(absl::Milliseconds(10));
  EXPECT_EQ(sim_->rare_paths()["orphan aborted"], 1);
  EXPECT_THAT(Visible(engine(), kSafe), ElementsAre("a"));
}

TEST_F(TransactionFaults, AnAbortDoesNotVouchForACommitThatWasCutShort) {
  Start();
  const auto producer = Transacting(engine());
  ASSERT_OK(producer->BeginTransaction());
  Write(*producer, kSafe, {"a"});
  sim_->disk().Slow(absl::Seconds(5), "broker-1/metadata");
  const auto committing =
      sim_->Spawn([&] { EXPECT_TRUE(MayBeWritten(producer->CommitTransaction())); });
  sim_->RunFor(absl::Seconds(1));
  const auto closing = sim_->Spawn([&] { engine().Close().IgnoreError(); });
  sim_->RunFor(absl::Seconds(1));
  sim_->KillProcess();
  committing->Join();
  closing->Join();
  EXPECT_TRUE(MayBeWritten(producer->AbortTransaction()));
}

TEST_F(TransactionFaults, AKilledClientThatBeginsAgainIsToldThatItWasKilled) {
  Start();
  testing::Client& client = sim_->NewClient("victim");
  const auto producer = Transacting(client);
  ASSERT_OK(producer->BeginTransaction());
  client.Kill();
  EXPECT_TRUE(MayBeWritten(producer->CommitTransaction()));
  EXPECT_EQ(ReasonOf(producer->BeginTransaction()), Reason::kKilled);
}

TEST_F(TransactionFaults, AnInputOnAProcessCrashTopicIsAsSafeAsItsEffect) {
  Start();
  Write(*Must(engine().NewProducer()), kFast, {"order"});
  const auto consumer = Must(engine().NewConsumer({.group = "g"}));
  ASSERT_OK(consumer->Assign({kFast}));
  const auto producer = Transacting(engine());
  ASSERT_OK(producer->BeginTransaction(*consumer));
  Write(*producer, kSafe, Values(Must(consumer->Poll(absl::ZeroDuration()))));
  ASSERT_OK(producer->CommitTransaction());
  sim_->PowerCut(Unsynced::kLost);
  sim_->Reopen();
  EXPECT_THAT(Visible(engine(), kSafe), ElementsAre("order"));
  EXPECT_THAT(Visible(engine(), kFast), ElementsAre("order"));
  EXPECT_EQ(Must(Must(engine().NewConsumer({.group = "g"}))->Committed(kFast))->offset, 1);
}

TEST_F(TransactionFaults, AnInputThatWasLostWithItsBrokerHasNoEffect) {
  for (const bool polls_on : {false, true}) {
    Start();
    Write(*Must(engine().NewProducer()), kFast, {"order"});
    const auto consumer = Must(engine().NewConsumer({.group = "g"}));
    ASSERT_OK(consumer->Assign({kFast}));
    const auto producer = Transacting(engine());
    const auto begin = [&] {
      Must(producer->BeginTransaction(*consumer));
      Write(*producer, kSafe, Values(Must(consumer->Poll(absl::ZeroDuration()))));
    };
    begin();
    ASSERT_OK(sim_->CrashBroker(1, Unsynced::kLost));
    ASSERT_OK(engine().StartBroker(1));
    if (polls_on) {
      EXPECT_THAT(consumer->Poll(absl::ZeroDuration()), FailsWith(Reason::kStalePosition, "lost"));
    }
    EXPECT_THAT(producer->CommitTransaction(),
                FailsWith(Reason::kTransactionAborted, "fast-0 lost"));

    Write(*Must(engine().NewProducer()), kFast, {"next"});
    begin();
    ASSERT_OK(producer->CommitTransaction());
    EXPECT_THAT(Visible(engine(), kSafe), ElementsAre("next"));
  }
}

TEST_F(TransactionFaults, AReplicaThatIsAddedDuringCompactionGetsNoRecordWithoutItsMarker) {
  Start(1, 3);
  const TopicPartition partition{"t", 0};
  ASSERT_OK(engine().admin().CreateTopic(
      {.name = "t",
       .settings = {{"cleanup.policy", "compact"}, {"segment.bytes", "400000"}},
       .replica_assignment = {{1}}}));
  const auto producer = Transacting(engine());
  const auto plain = Must(engine().NewProducer());
  ASSERT_OK(producer->BeginTransaction());
  Write(*producer, partition, {"a"});
  // More than a follower copies in one turn.
  for (const std::string& key : Numbers(0, 5))
    ASSERT_OK(plain->Append({.topic = "t", .key = key, .value = std::string(300'000, '.')}));
  ASSERT_OK(producer->CommitTransaction());
  ASSERT_OK(engine().Clean("t"));
  Write(*plain, partition, {"a"});

  sim_->disk().Slow(absl::Seconds(1), "broker-1/t-0");
  const auto cleaning = sim_->Spawn([&] { EXPECT_OK(engine().Clean("t")); });
  sim_->RunFor(absl::Milliseconds(10));
  sim_->DelayLink(1, 2, absl::Milliseconds(100));
  ASSERT_OK(engine().admin().MoveReplicas(partition, {1, 2}));
  sim_->RunFor(absl::Milliseconds(150));
  sim_->CutLink(1, 2);
  cleaning->Join();
  sim_->MendLinks();
  ASSERT_OK(engine().AwaitInSync(absl::Minutes(1)));
  ASSERT_OK(engine().admin().ElectLeader(partition, 2));
  sim_->RunFor(absl::Seconds(1));
  EXPECT_EQ(sim_->rare_paths()["orphan aborted"], 0);
}

}  // namespace
}  // namespace inlog::test
