// The broker applies a request, and then nothing is heard of it for longer than the timeout.
#include "conformance/fixture.h"
#include "conformance/relay.h"
#include "inlog/kafka.h"
#include "transactions/helpers.h"

namespace inlog::test {
namespace {

using ::testing::ElementsAre;

class KafkaRelay : public ConformanceOnKafka {
 protected:
  // Every test waits this long once, and no other call may take as long.
  static constexpr absl::Duration kTimeout = absl::Seconds(10);

  void SetUp() override {
    ConformanceOnKafka::SetUp();
    if (IsSkipped()) return;
    Create(2);
    // A new broker creates its internal topics for the first transaction and the first commit.
    Committed(*Transacting(cluster(), Name("first")), At(1), {"input", "next"});
    Must(NewConsumer({.group = Name("first")})->Commit({{At(0), 0}}));
    relayed_ = Must(kafka::Connect(
        KafkaSettings({{"bootstrap.servers", relay_.emplace().address()}}), {.timeout = kTimeout}));
    producer_ = Transacting(*relayed_, Name("id"), {.transaction_timeout = absl::Minutes(10)});
  }

  std::optional<Relay> relay_;
  std::unique_ptr<Cluster> relayed_;
  std::unique_ptr<Producer> producer_;
};

TEST_F(KafkaRelay, ACommitThatWasAppliedIsNotReportedAsAbortedOnceTheIdIsTaken) {
  const auto consumer = Must(relayed_->NewConsumer({.group = group_, .max_poll_records = 1}));
  ASSERT_OK(consumer->Assign({At(1)}));
  ASSERT_OK(producer_->BeginTransaction(*consumer));
  Write(*producer_, At(0), Take(*consumer, 1));
  relay_->FallSilentAfter(Relay::Request::kEndTxn);
  EXPECT_TRUE(MayBeWritten(producer_->CommitTransaction()));
  EXPECT_THAT(Take(*Assigned({At(0)}), 1), ElementsAre("input"));
  const auto heir = Transacting(cluster(), Name("id"));
  relay_->Recover();

  absl::Status outcome;
  PollUntil(
      {}, [&] { return ReasonOf(outcome = producer_->CommitTransaction()) != Reason::kTimedOut; });
  EXPECT_EQ(ReasonOf(outcome), Reason::kFenced);
  EXPECT_TRUE(MayBeWritten(outcome)) << outcome;
  EXPECT_TRUE(MayBeWritten(producer_->AbortTransaction()));
  EXPECT_EQ(ReasonOf(producer_->BeginTransaction()), Reason::kFenced);
  EXPECT_THAT(Take(*consumer, 1), ElementsAre("next"));
}

TEST_F(KafkaRelay, TheNextBeginResumesACommitOrAnAbortThatTimedOut) {
  for (const bool commits : {true, false}) {
    ASSERT_OK(producer_->BeginTransaction());
    Write(*producer_, At(0), {commits ? "committed" : "aborted"});
    relay_->FallSilentAfter(Relay::Request::kEndTxn);
    const absl::Status ended =
        commits ? producer_->CommitTransaction() : producer_->AbortTransaction();
    EXPECT_EQ(ReasonOf(ended), Reason::kTimedOut);
    EXPECT_EQ(MayBeWritten(ended), commits);
    relay_->Recover();
    absl::Status begun;
    PollUntil({},
              [&] { return ReasonOf(begun = producer_->BeginTransaction()) != Reason::kTimedOut; });
    ASSERT_OK(begun);
    Write(*producer_, At(0), {"next"});
    ASSERT_OK(producer_->CommitTransaction());
  }
  EXPECT_THAT(Take(*Assigned({At(0)}), 3), ElementsAre("committed", "next", "next"));
}

TEST_F(KafkaRelay, CommitsOfOffsetsTimeOutTogether) {
  const auto consumer = Must(relayed_->NewConsumer({.group = group_}));
  ASSERT_OK(consumer->Subscribe({topic_}));
  Take(*consumer, 2);
  relay_->FallSilentAfter(Relay::Request::kOffsetCommit);
  const Instant start = cluster().runtime().Now();
  std::vector<absl::Status> outcomes;
  std::atomic<size_t> finished{0};
  for (int i = 0; i < 5; ++i) {
    ASSERT_OK(consumer->CommitAsync([&](const absl::Status& outcome) {
      outcomes.push_back(outcome);
      ++finished;
    }));
  }
  EXPECT_EQ(ReasonOf(consumer->Commit()), Reason::kTimedOut);
  EXPECT_LT(cluster().runtime().Now() - start, 4 * kTimeout);
  relay_->Recover();
  PollUntil({}, [&] { return finished == 5; });
  for (const absl::Status& outcome : outcomes) EXPECT_EQ(ReasonOf(outcome), Reason::kTimedOut);
  EXPECT_TRUE(MayBeWritten(outcomes.front()));
  EXPECT_EQ(Must(NewConsumer({.group = group_})->Committed(At(1)))->offset,
            Must(consumer->GetPosition(At(1))).offset);
}

}  // namespace
}  // namespace inlog::test
