#include "transactions/helpers.h"

namespace inlog::test {
namespace {

using ::testing::ElementsAre;
using ::testing::IsEmpty;

const TopicPartition kOut{"out", 0};

INLOG_TEST_IN_BOTH_WORLDS(Transactions);

TEST_P(Transactions, ReadersSeeAllOfACommitAndNoneOfAnAbort) {
  Create("t", 2);
  Create("out", 1, {{"durability", "process-crash"}});
  const auto producer = Transacting(engine());
  const auto reader = Assigned({kT0, kT1, kOut});
  ASSERT_OK(producer->BeginTransaction());
  Write(*producer, kT0, {"a"});
  ASSERT_OK(producer->Send({.topic = "t", .partition = 1, .value = "b"}));
  ASSERT_OK(producer->Send({.topic = "out", .value = "c"}));
  ASSERT_OK(producer->Flush());
  Append(kT0, {"plain"});
  EXPECT_THAT(Drain(*reader), IsEmpty());
  EXPECT_EQ(Must(reader->Offsets(kT0)).end, 0);
  EXPECT_EQ(Must(reader->Lag(kT0)), 0);
  EXPECT_THAT(Visible(engine(), kT0, Isolation::kReadUncommitted), ElementsAre("a", "plain"));
  ASSERT_OK(producer->CommitTransaction());
  EXPECT_THAT(Drain(*reader), ::testing::UnorderedElementsAre("a", "b", "c", "plain"));

  Aborted(*producer, kT0, {"x", "y"});
  Committed(*producer, kT0, {"z"});
  EXPECT_THAT(Drain(*reader), ElementsAre("z"));
  // A commit does not wait for its marker to be synced. Cleaning does.
  ASSERT_OK(engine().Clean("t"));
  EXPECT_THAT(Drain(*reader), IsEmpty());
  EXPECT_EQ(Must(reader->GetPosition(kT0)).offset, 8);
  ASSERT_OK(reader->Seek(kT0, 4));
  EXPECT_THAT(Drain(*reader), ElementsAre("z"));
  Reopen();
  EXPECT_THAT(ReadAll(kT0), ElementsAre("a", "plain", "z"));
  EXPECT_THAT(Visible(engine(), kT0, Isolation::kReadUncommitted),
              ElementsAre("a", "plain", "x", "y", "z"));
  EXPECT_THAT(engine().RecentEvents(), IsEmpty());
}

TEST_P(Transactions, ASleepingReaderIsWokenByTheCommit) {
  Create("t");
  const auto producer = Transacting(engine());
  const auto reader = Assigned({kT0});
  ASSERT_OK(producer->BeginTransaction());
  Write(*producer, kT0, {"a"});
  const auto polling =
      Spawn([&] { EXPECT_THAT(Values(Must(reader->Poll(absl::Minutes(5)))), ElementsAre("a")); });
  ASSERT_OK(runtime().Yield("let it sleep"));
  ASSERT_OK(producer->CommitTransaction());
}

TEST_P(Transactions, MisuseSaysWhatToDo) {
  Create("t");
  EXPECT_THAT(NewProducer()->BeginTransaction(), FailsWith(Reason::kMisuse, "transactional_id"));
  EXPECT_THAT(engine().NewProducer({.acks = Acks::kLeader, .transactional_id = "x"}),
              FailsWith(Reason::kInvalidArgument, "Acks::kAll"));
  EXPECT_THAT(engine().NewProducer({.transactional_id = std::string(256, 'x')}),
              FailsWith(Reason::kInvalidArgument, "255"));
  const auto producer = Transacting(engine());
  EXPECT_THAT(producer->Append({.topic = "t"}), FailsWith(Reason::kMisuse, "BeginTransaction"));
  EXPECT_THAT(producer->Send({.topic = "t"}), FailsWith(Reason::kMisuse, "BeginTransaction"));
  EXPECT_THAT(producer->CommitTransaction(), FailsWith(Reason::kMisuse, "BeginTransaction"));
  EXPECT_THAT(producer->BeginTransaction(*NewConsumer()), FailsWith(Reason::kMisuse, "group"));
  EXPECT_THAT(producer->BeginTransaction(*NewConsumer({.group = "g", .auto_commit = true})),
              FailsWith(Reason::kMisuse, "auto_commit"));
  EXPECT_OK(producer->AbortTransaction());

  const auto consumer = Subscribed({.group = "g"});
  ASSERT_OK(producer->BeginTransaction(*consumer));
  EXPECT_THAT(producer->BeginTransaction(), FailsWith(Reason::kMisuse, "commit or abort"));
  EXPECT_THAT(consumer->Commit(), FailsWith(Reason::kMisuse, "CommitTransaction"));
  Write(*producer, kT0, {"a"});
  EXPECT_THAT(producer->Send({.topic = "nowhere"}), FailsWith(Reason::kUnknownTopic, "nowhere"));
  EXPECT_THAT(producer->Send({.topic = "t"}),
              FailsWith(Reason::kTransactionAborted, "AbortTransaction"));
  EXPECT_THAT(producer->CommitTransaction(), FailsWith(Reason::kTransactionAborted, "nowhere"));
  Committed(*producer, kT0, {"b"});
  EXPECT_THAT(ReadAll(kT0), ElementsAre("b"));
}

TEST_P(Transactions, ANewProducerFencesTheOldAndAbortsWhatItLeft) {
  Create("t");
  const auto old = Transacting(engine());
  ASSERT_OK(old->BeginTransaction());
  Write(*old, kT0, {"zombie"});
  const auto heir = Transacting(engine());
  EXPECT_THAT(old->Append({.topic = "t"}), FailsWith(Reason::kFenced, "must stop"));
  EXPECT_THAT(old->CommitTransaction(), FailsWith(Reason::kFenced, "must stop"));
  EXPECT_THAT(old->BeginTransaction(), FailsWith(Reason::kFenced, "must stop"));
  Committed(*heir, kT0, {"a"});
  EXPECT_THAT(ReadAll(kT0), ElementsAre("a"));
}

TEST_P(Transactions, TheScopedFormAbortsUnlessCommitted) {
  Create("t");
  auto producer = Transacting(engine());
  {
    const Transaction dropped = Must(Transaction::Begin(*producer));
    Write(*producer, kT0, {"x"});
  }
  {
    Transaction kept = Must(Transaction::Begin(*producer));
    Write(*producer, kT0, {"a"});
    ASSERT_OK(kept.Commit());
    EXPECT_THAT(kept.Commit(), FailsWith(Reason::kMisuse, "ended"));
  }
  ASSERT_OK(producer->BeginTransaction());
  ASSERT_OK(producer->Send({.topic = "t", .value = "y"}));
  producer.reset();
  Append(kT0, {"b"});
  EXPECT_THAT(ReadAll(kT0), ElementsAre("a", "b"));
}

TEST_P(Transactions, ClosingAbortsWhatIsOpen) {
  Create("t");
  const auto producer = Transacting(engine());
  ASSERT_OK(producer->BeginTransaction());
  Write(*producer, kT0, {"x"});
  Append(kT0, {"a"});
  Reopen();
  EXPECT_THAT(ReadAll(kT0), ElementsAre("a"));
  EXPECT_THAT(engine().RecentEvents(), IsEmpty());
  EXPECT_THAT(producer->CommitTransaction(), FailsWith(Reason::kClosed, "closed"));
}

TEST_P(Transactions, AdminListsAndAborts) {
  Create("t", 2);
  const auto producer = Transacting(engine(), "job");
  Committed(*producer, kT0, {"a"});
  EXPECT_THAT(Must(admin().ListTransactions()), IsEmpty());
  EXPECT_THAT(admin().AbortTransaction("job"), FailsWith(Reason::kUnknownTransaction, "job"));
  ASSERT_OK(producer->BeginTransaction());
  Write(*producer, kT1, {"x"});
  Write(*producer, kT0, {"x"});
  Append(kT0, {"b"});
  const std::vector<TransactionDescription> open = Must(admin().ListTransactions());
  ASSERT_EQ(open.size(), 1);
  EXPECT_EQ(open[0].transactional_id, "job");
  EXPECT_EQ(open[0].state, TransactionState::kOpen);
  EXPECT_THAT(open[0].partitions, ElementsAre(kT0, kT1));
  EXPECT_EQ(Must(admin().DescribeTopic("t")).partitions[0].stable_offset, 2);

  const auto reader = Assigned({kT0});
  EXPECT_THAT(Drain(*reader), ElementsAre("a"));
  ASSERT_OK(admin().AbortTransaction("job"));
  EXPECT_THAT(Values(Must(reader->Poll(absl::Minutes(1)))), ElementsAre("b"));
  EXPECT_THAT(producer->CommitTransaction(),
              FailsWith(Reason::kTransactionAborted, "administrator"));
}

// Hazard: no rewind on abort (KAFKA-17582).
TEST_P(Transactions, AnAbortRewindsTheConsumer) {
  Create("t");
  Create("out");
  Append(kT0, Numbers(0, 12));
  const auto producer = Transacting(engine());
  const auto consumer = Subscribed({.group = "g", .max_poll_records = 5});
  const auto poll = [&] { return Values(Must(consumer->Poll(absl::Minutes(1)))); };
  EXPECT_EQ(poll(), Numbers(0, 5));
  ASSERT_OK(producer->BeginTransaction(*consumer));
  EXPECT_EQ(poll(), Numbers(5, 10));
  ASSERT_OK(consumer->Seek(kT0, 11));
  ASSERT_OK(producer->AbortTransaction());
  EXPECT_EQ(Must(consumer->Committed(kT0)), std::nullopt);

  EXPECT_EQ(poll(), Numbers(0, 5));
  ASSERT_OK(producer->BeginTransaction());
  ASSERT_OK(producer->AddOffsets(*consumer, {{{kT0, 3, "note"}}}));
  EXPECT_EQ(Must(consumer->Committed(kT0)), std::nullopt);
  ASSERT_OK(producer->CommitTransaction());
  EXPECT_EQ(Must(consumer->Committed(kT0)), (CommittedOffset{kT0, 3, "note"}));
  ASSERT_OK(producer->BeginTransaction(*consumer));
  ASSERT_OK(producer->AbortTransaction());
  EXPECT_EQ(poll(), Numbers(3, 8));
}

TEST_P(Transactions, AMemberThatLostAPartitionMidwayCannotCommitEvenIfItGetsItBack) {
  Create("t", 2);
  Create("out");
  Append(kT0, {"a"});
  Append(kT1, {"b"});
  const auto producer = Transacting(engine());
  const auto first = Subscribed({.group = "g"});
  ASSERT_OK(producer->BeginTransaction(*first));
  Write(*producer, kOut, Drain(*first));
  {
    const auto second = Subscribed({.group = "g"});
    EXPECT_THAT(Drain(*first), IsEmpty());
    EXPECT_EQ(Drain(*second).size(), 1);
  }
  EXPECT_EQ(Drain(*first).size(), 1);
  EXPECT_THAT(producer->CommitTransaction(), FailsWith(Reason::kNotAssigned, "lost t-"));
  EXPECT_THAT(ReadAll(kOut), IsEmpty());
  EXPECT_EQ(Drain(*first).size(), 2);
}

TEST_P(Transactions, TheLoopTransformsEachRecordOnceThroughErrorsAndExceptions) {
  Create("t");
  Create("out");
  Append(kT0, Numbers(0, 10));
  const auto producer = Transacting(engine());
  const auto consumer = Subscribed({.group = "g", .max_poll_records = 3});
  int calls = 0;
  const auto run = [&] {
    return ConsumeTransformProduce(
        *consumer, *producer,
        [&](const RecordView& record, Producer& out) {
          if (++calls == 5) return absl::InternalError("failed");
          if (calls == 10) throw std::runtime_error("thrown");
          return out.Send({.topic = "out", .value = record.value});
        },
        absl::ZeroDuration());
  };
  EXPECT_EQ(run().status(), absl::InternalError("failed"));
  EXPECT_THROW(run().IgnoreError(), std::runtime_error);
  EXPECT_EQ(Must(run()), 4);
  EXPECT_EQ(ReadAll(kOut), Numbers(0, 10));
  EXPECT_EQ(Must(consumer->Committed(kT0))->offset, 10);
}

TEST_P(Transactions, TheLoopSkipsNothingWhenItCannotBegin) {
  Create("t");
  Append(kT0, Numbers(0, 3));
  const auto producer = Transacting(engine());
  const auto consumer = Subscribed({.group = "g"});
  const auto run = [&] {
    return ConsumeTransformProduce(
        *consumer, *producer, [](const RecordView&, Producer&) { return absl::OkStatus(); },
        absl::ZeroDuration());
  };
  ASSERT_OK(producer->BeginTransaction());
  EXPECT_THAT(run(), FailsWith(Reason::kMisuse, "already open"));
  ASSERT_OK(producer->AbortTransaction());
  EXPECT_EQ(Must(run()), 3);
}

// Hazard: the abort filter slips on compressed batches.
TEST_P(Transactions, AbortedBatchesStayHiddenInEveryCodec) {
  Create("t");
  const std::string kept(10'000, 'a');
  for (const Compression codec :
       {Compression::kGzip, Compression::kSnappy, Compression::kLz4, Compression::kZstd}) {
    const auto producer = Transacting(engine(), "id", {.compression = codec});
    Aborted(*producer, kT0, {std::string(10'000, 'x')});
    Committed(*producer, kT0, {kept});
  }
  EXPECT_LT(Must(admin().DescribeTopic("t")).partitions[0].size_bytes, kept.size());
  EXPECT_EQ(Visible(engine(), kT0), Strings(4, kept));
  EXPECT_EQ(Visible(engine(), kT0, Isolation::kReadUncommitted).size(), 8);
}

// Hazard: the abort filter slips on a transaction that wrote nothing.
TEST_P(Transactions, TheAbortFilterHoldsForEmptyCompressedAndInterleavedTransactions) {
  Create("t");
  const auto producer = Transacting(engine(), "a", {.compression = Compression::kLz4});
  const auto slow = Transacting(engine(), "b");
  ASSERT_OK(producer->BeginTransaction());
  EXPECT_THAT(producer->Append({.topic = "t"}, {.expected_end = 7}),
              FailsWith(Reason::kUnexpectedEnd, "7"));
  ASSERT_OK(producer->AbortTransaction());
  ASSERT_OK(admin().AlterTopic("t", {{"durability", "process-crash"}}));
  Strings expected;
  for (int i = 0; i < 900; ++i) {
    if (i % 400 == 0) ASSERT_OK(slow->BeginTransaction());
    Write(*slow, kT0, {"slow"});
    if (i % 400 == 399 || i == 899) ASSERT_OK(slow->AbortTransaction());
    if (i % 50 == 0) expected.push_back(std::to_string(i));
    (i % 50 == 0 ? Committed : Aborted)(*producer, kT0, {std::to_string(i)});
  }
  EXPECT_EQ(ReadAll(kT0), expected);
  Reopen();
  EXPECT_EQ(Drain(*Assigned({kT0}, {.max_poll_records = 1})), expected);
}

}  // namespace
}  // namespace inlog::test
