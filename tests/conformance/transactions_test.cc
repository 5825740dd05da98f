#include "conformance/fixture.h"
#include "transactions/helpers.h"

namespace inlog::test {
namespace {

using ::testing::ElementsAre;
using ::testing::IsEmpty;
using ::testing::UnorderedElementsAre;

class ConformanceOfTransactions : public Conformance {
 protected:
  void SetUp() override {
    Conformance::SetUp();
    Create(2);
    out_ = {Name("out"), 0};
    Must(admin().CreateTopic({.name = out_.topic}));
    producer_ = Transacting(cluster(), Name("id"));
  }

  TopicPartition out_;
  std::unique_ptr<Producer> producer_;
};

TEST_F(ConformanceOfTransactions, ACommitShowsInEveryPartition) {
  ASSERT_OK(producer_->BeginTransaction());
  Write(*producer_, At(0), {"a"});
  ASSERT_OK(producer_->Send({.topic = topic_, .partition = 1, .value = "b"}));
  EXPECT_THAT(ReadAll(At(0)), IsEmpty());
  ASSERT_OK(producer_->CommitTransaction());
  EXPECT_THAT(Take(*Assigned({At(0), At(1)}), 2), UnorderedElementsAre("a", "b"));
}

TEST_F(ConformanceOfTransactions, AnAbortShowsOnlyToReadUncommitted) {
  Aborted(*producer_, At(0), {"x"});
  Committed(*producer_, At(0), {"a"});
  EXPECT_THAT(Take(*Assigned({At(0)}), 1), ElementsAre("a"));
  EXPECT_THAT(Values(ReadAll(At(0), Isolation::kReadUncommitted)), ElementsAre("x", "a"));
}

TEST_F(ConformanceOfTransactions, AMarkerTakesAnOffsetAndAPositionPassesIt) {
  Committed(*producer_, At(0), {"a"});
  Committed(*producer_, At(0), {"b"});
  const auto consumer = Assigned({At(0)});
  EXPECT_THAT(
      PollUntil({consumer.get()}, [&] { return Must(consumer->GetPosition(At(0))).offset == 4; }),
      ElementsAre("a", "b"));
  EXPECT_EQ(ReadAll(At(0)).back().offset, 2);
}

TEST_F(ConformanceOfTransactions, AnOpenOneHoldsBackLaterPlainRecords) {
  Append(At(0), {"before"});
  ASSERT_OK(producer_->BeginTransaction());
  Write(*producer_, At(0), {"x"});
  Append(At(0), {"after"});
  EXPECT_EQ(Must(NewConsumer()->Offsets(At(0))).end, 1);
  EXPECT_EQ(Must(NewConsumer({.isolation = Isolation::kReadUncommitted})->Offsets(At(0))).end, 3);
  EXPECT_EQ(Must(admin().DescribeTopic(topic_)).partitions[0].stable_offset, 1);
  ASSERT_OK(producer_->AbortTransaction());
  EXPECT_THAT(Take(*Assigned({At(0)}), 2), ElementsAre("before", "after"));
}

TEST_F(ConformanceOfTransactions, InterleavedOnesAreToldApart) {
  const auto rival = Transacting(cluster(), Name("rival"));
  ASSERT_OK(producer_->BeginTransaction());
  ASSERT_OK(rival->BeginTransaction());
  for (const std::string& value : Numbers(0, 3)) {
    Write(*rival, At(0), {"x"});
    Write(*producer_, At(0), {value});
  }
  ASSERT_OK(producer_->CommitTransaction());
  ASSERT_OK(rival->AbortTransaction());
  EXPECT_EQ(Take(*Assigned({At(0)}), 3), Numbers(0, 3));
}

TEST_F(ConformanceOfTransactions, ANewProducerFencesTheOld) {
  ASSERT_OK(producer_->BeginTransaction());
  Write(*producer_, At(0), {"x"});
  const auto heir = Transacting(cluster(), Name("id"));
  EXPECT_EQ(ReasonOf(producer_->CommitTransaction()), Reason::kFenced);
  Committed(*heir, At(0), {"a"});
  EXPECT_THAT(Take(*Assigned({At(0)}), 1), ElementsAre("a"));
}

TEST_F(ConformanceOfTransactions, AnAbandonedOneTimesOut) {
  const auto slow = Transacting(cluster(), Name("slow"), {.transaction_timeout = absl::Seconds(2)});
  ASSERT_OK(slow->BeginTransaction());
  Write(*slow, At(0), {"x"});
  Append(At(0), {"a"});
  EXPECT_THAT(Take(*Assigned({At(0)}), 1), ElementsAre("a"));
  EXPECT_EQ(ReasonOf(slow->CommitTransaction()),
            on_kafka() && !on_drop_in() ? Reason::kFenced : Reason::kTransactionAborted);
}

TEST_F(ConformanceOfTransactions, MisuseIsRefused) {
  EXPECT_THAT(producer_->Send({.topic = topic_}), FailsWith(Reason::kMisuse, "BeginTransaction"));
  EXPECT_THAT(producer_->CommitTransaction(), FailsWith(Reason::kMisuse, "BeginTransaction"));
  EXPECT_THAT(NewProducer()->BeginTransaction(), FailsWith(Reason::kMisuse, "transactional_id"));
  ASSERT_OK(producer_->BeginTransaction());
  EXPECT_THAT(producer_->BeginTransaction(), FailsWith(Reason::kMisuse, "commit or abort"));
  EXPECT_OK(producer_->CommitTransaction());
}

TEST_F(ConformanceOfTransactions, AFailedWriteFailsTheCommit) {
  ASSERT_OK(producer_->BeginTransaction());
  Write(*producer_, At(0), {"x"});
  EXPECT_FALSE(producer_->Send({.topic = topic_, .partition = 9}).ok());
  EXPECT_THAT(producer_->CommitTransaction(), FailsWith(Reason::kTransactionAborted, "9"));
  Committed(*producer_, At(0), {"a"});
  EXPECT_THAT(Take(*Assigned({At(0)}), 1), ElementsAre("a"));
}

TEST_F(ConformanceOfTransactions, OffsetsCommitWithItAndAnAbortRewinds) {
  Append(At(0), Numbers(0, 3));
  const auto consumer = Member({.max_poll_records = 1});
  Take(*consumer, 1);
  ASSERT_OK(producer_->BeginTransaction(*consumer));
  ASSERT_OK(producer_->CommitTransaction());
  EXPECT_EQ(Must(consumer->Committed(At(0)))->offset, 1);
  ASSERT_OK(producer_->BeginTransaction(*consumer));
  Write(*producer_, out_, Take(*consumer, 2));
  ASSERT_OK(producer_->AbortTransaction());
  EXPECT_EQ(Take(*consumer, 2), Numbers(1, 3));
}

// A topology reads its own watermarks in this way, and looks only once after each commit.
TEST_F(ConformanceOfTransactions, AGroupIsDescribedWithTheOffsetsThatWereJustCommitted) {
  const auto consumer = NewConsumer({.group = group_});
  for (const std::string& metadata : Numbers(0, 40)) {
    ASSERT_OK(producer_->BeginTransaction());
    ASSERT_OK(producer_->AddOffsets(*consumer, std::vector<CommittedOffset>{{At(0), 0, metadata}}));
    ASSERT_OK(producer_->CommitTransaction());
    ASSERT_EQ(Must(admin().DescribeGroup(group_)).partitions.at(0).metadata, metadata);
  }
}

TEST_F(ConformanceOfTransactions, TheLoopHandlesEachRecordOnceThroughAFailure) {
  Append(At(0), Numbers(0, 20));
  const auto consumer = Member({.max_poll_records = 7});
  int calls = 0;
  const Transformer copy = [&](const RecordView& record, Producer& out) {
    if (record.offset == 19) consumer->Wake();
    return ++calls == 10 ? absl::InternalError("once")
                         : out.Send({.topic = out_.topic, .value = record.value});
  };
  EXPECT_EQ(ConsumeTransformProduce(*consumer, *producer_, copy, kPatience).status(),
            absl::InternalError("once"));
  ASSERT_OK(ConsumeTransformProduce(*consumer, *producer_, copy, kPatience));
  EXPECT_EQ(Take(*Assigned({out_}), 20), Numbers(0, 20));
}

}  // namespace
}  // namespace inlog::test
