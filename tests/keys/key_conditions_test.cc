#include "keys/helpers.h"

namespace inlog::test {
namespace {

using ::testing::ElementsAre;

INLOG_TEST_IN_BOTH_WORLDS(KeyConditions);

TEST_P(KeyConditions, AnAppendNeedsTheOffsetOfItsOwnKeyOnly) {
  Create("t", 1, kKeyIndex);
  const auto producer = NewProducer();
  EXPECT_EQ(Must(PutIf(*producer, "a", kNoRecord)).offset, 0);
  EXPECT_EQ(Must(PutIf(*producer, "b", kNoRecord)).offset, 1);
  EXPECT_EQ(Must(PutIf(*producer, "a", 0)).offset, 2);

  for (const Offset wrong : {kNoRecord, Offset{0}, Offset{1}, Offset{99}}) {
    const absl::Status lost = PutIf(*producer, "a", wrong).status();
    EXPECT_THAT(lost, FailsWith(Reason::kUnexpectedKeyOffset, "its last record at offset 2"));
    EXPECT_EQ(ActualKeyOffset(lost), 2);
    EXPECT_FALSE(MayBeWritten(lost));
  }
  EXPECT_EQ(ActualKeyOffset(PutIf(*producer, "c", 0).status()), kNoRecord);
  EXPECT_EQ(ReadAll(kT0).size(), 3U);

  // The producer's own Sends come first.
  Must(producer->Send({.topic = "t", .key = "a"}));
  EXPECT_EQ(ActualKeyOffset(PutIf(*producer, "a", 2).status()), 3);
  const std::vector<Record> batch(3, {.topic = "t", .key = "a"});
  const auto zipping = NewProducer({.compression = Compression::kLz4});
  EXPECT_EQ(Must(zipping->AppendBatch(batch, {.expected_key_offset = 3})).offset, 4);
  EXPECT_OK(PutIf(*producer, "a", 6));
}

TEST_P(KeyConditions, NamesWhatIsWrongWithACall) {
  Create("t");
  const auto producer = NewProducer();
  EXPECT_THAT(PutIf(*producer, "a", kNoRecord), FailsWith(Reason::kMisuse, "key.index=true"));
  Must(admin().AlterTopic("t", kKeyIndex));
  EXPECT_THAT(PutIf(*producer, "a", -2), FailsWith(Reason::kInvalidArgument, "not -2"));
  EXPECT_THAT(producer->Append({.topic = "t"}, {.expected_key_offset = 0}),
              FailsWith(Reason::kInvalidArgument, "a record with a key"));
  const std::vector<Record> batch{{.topic = "t", .key = "a"}, {.topic = "t", .key = "b"}};
  EXPECT_THAT(producer->AppendBatch(batch, {.expected_key_offset = kNoRecord}),
              FailsWith(Reason::kInvalidArgument, "the same key"));
  EXPECT_THAT(producer->Append({.topic = "t", .key = "a"},
                               {.expected_end = 1, .expected_key_offset = kNoRecord}),
              FailsWith(Reason::kUnexpectedEnd, "ends at offset 0"));
  // The refused append must not hide a later one without a condition.
  Put(*producer, "b");
  EXPECT_EQ(ActualKeyOffset(PutIf(*producer, "b", kNoRecord).status()), 0);
}

TEST_P(KeyConditions, WaitsWhileAnotherTransactionHoldsTheKey) {
  Create("t", 1, kKeyIndex);
  const auto transacting = Transacting(engine());
  const auto producer = NewProducer();
  Must(transacting->BeginTransaction());
  Must(PutIf(*transacting, "a", kNoRecord));
  EXPECT_OK(PutIf(*transacting, "a", 0)) << "a transaction's own records count";
  EXPECT_OK(PutIf(*producer, "b", kNoRecord));
  const absl::Status late =
      producer
          ->Append({.topic = "t", .key = "a"},
                   {.expected_key_offset = 1, .timeout = absl::Milliseconds(1)})
          .status();
  EXPECT_THAT(late, FailsWith(Reason::kTimedOut, "an open transaction has written the key"));
  EXPECT_FALSE(MayBeWritten(late));

  auto waiter = Spawn([&] { EXPECT_OK(PutIf(*producer, "a", kNoRecord, "after the abort")); });
  Must(transacting->AbortTransaction());
  waiter->Join();
  Must(transacting->BeginTransaction());
  const Offset committed = Put(*transacting, "c");
  waiter = Spawn(
      [&] { EXPECT_EQ(ActualKeyOffset(PutIf(*producer, "c", kNoRecord).status()), committed); });
  Must(transacting->CommitTransaction());
  waiter->Join();
  EXPECT_THAT(Values(Must(engine().ReadKey({.topic = "t", .key = "a"}))),
              ElementsAre("after the abort"));
}

TEST(KeyConditionsWithReplicas, ALoserHearsOnlyOfARecordThatIsAcknowledged) {
  testing::Simulation sim({.brokers = 3});
  Engine& engine = sim.engine();
  Must(engine.admin().CreateTopic(
      {.name = "t", .settings = kKeyIndex, .replica_assignment = {{1, 2, 3}}}));
  sim.CutLink(1, 2);
  sim.CutLink(1, 3);
  Must(PutIf(*Must(engine.NewProducer({.acks = Acks::kLeader})), "a", kNoRecord, "lost"));
  std::optional<absl::Status> outcome;
  sim.Spawn([&] { outcome = PutIf(*Must(engine.NewProducer()), "a", kNoRecord, "kept").status(); });
  sim.RunFor(absl::Seconds(1));
  EXPECT_EQ(outcome, std::nullopt);

  Must(sim.CrashBroker(1));
  Must(sim.RunUntil([&] { return outcome.has_value(); }));
  EXPECT_OK(*outcome);
  EXPECT_THAT(Values(Must(engine.ReadKey({.topic = "t", .key = "a"}))), ElementsAre("kept"));
}

TEST(KeyConditionsAttached, AGuestReadsInPagesAndLearnsTheTrueOffset) {
  testing::Simulation sim({.engine = {.allow_attaching = true}});
  Must(sim.engine().admin().CreateTopic({.name = "t", .settings = kKeyIndex}));
  PutMany(sim.engine(), 2200, 2);
  Engine& guest = Must(sim.OpenOrAttach())->engine();
  ExpectIndexEqualsScan(guest);
  EXPECT_EQ(OffsetsOf(guest, {.key = "k1", .from = 2, .limit = 1030}).back(), 2061);
  const auto producer = Must(guest.NewProducer());
  EXPECT_EQ(ActualKeyOffset(PutIf(*producer, "k0", 0).status()), 2198);
  EXPECT_OK(PutIf(*producer, "k0", 2198));

  sim.Stop();  // The guest becomes the holder.
  EXPECT_EQ(Must(guest.ReadLatest("t", "k0")).front().offset, 2200);
  EXPECT_OK(PutIf(*producer, "k0", 2200));
}

}  // namespace
}  // namespace inlog::test
