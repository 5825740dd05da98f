// Producer::Close, and the destructor that does the same.
#include "client/latch.h"
#include "transactions/helpers.h"

namespace inlog::test {
namespace {

using ::testing::ElementsAre;
using ::testing::IsEmpty;

INLOG_TEST_IN_BOTH_WORLDS(ClosingAProducer);

TEST_P(ClosingAProducer, FinishesItsSendsAndRefusesMore) {
  Create("t");
  const auto producer = NewProducer({.linger = absl::Hours(1)});
  Must(producer->Append({.topic = "t", .value = "a"}));
  const Reply<absl::StatusOr<Receipt>> sent;
  Must(producer->Send({.topic = "t", .value = "b"}, sent));
  EXPECT_OK(producer->Close());
  EXPECT_TRUE(sent.arrived());
  for (const absl::Status& status :
       {producer->Append({.topic = "t"}).status(), producer->Send({.topic = "t"}),
        producer->FlushAsync([](const auto&) { ADD_FAILURE(); })})
    EXPECT_THAT(status, FailsWith(Reason::kClosed, "producer"));
  EXPECT_OK(producer->Close());
  EXPECT_THAT(ReadAll(kT0), ElementsAre("a", "b"));
}

TEST_P(ClosingAProducer, ReturnsTheFailureOfASendOnce) {
  Create("t");
  const auto producer = NewProducer({.linger = absl::Hours(1)});
  Must(producer->Send({.topic = "t"}));
  Must(admin().DeleteTopic("t"));
  EXPECT_EQ(ReasonOf(producer->Close()), Reason::kUnknownTopic);
  EXPECT_OK(producer->Close());
  EXPECT_OK(engine().Close());
}

TEST_P(ClosingAProducer, AbortsItsOpenTransactionAndRewindsTheConsumer) {
  Create("t", 2);
  Append(kT0, {"in"});
  const auto consumer = Assigned({kT0}, {.group = "g"});
  const auto producer = Transacting(engine());
  Must(producer->BeginTransaction(*consumer));
  EXPECT_THAT(Drain(*consumer), ElementsAre("in"));
  Write(*producer, kT1, {"x"});
  EXPECT_OK(producer->Close());
  EXPECT_EQ(ReasonOf(producer->CommitTransaction()), Reason::kClosed);
  EXPECT_EQ(ReasonOf(producer->BeginTransaction()), Reason::kClosed);
  Append(kT1, {"after"});
  EXPECT_THAT(Visible(engine(), kT1), ElementsAre("after"));
  EXPECT_THAT(Drain(*consumer), ElementsAre("in"));
}

// What a callback uses is often destroyed right after the producer.
TEST_P(ClosingAProducer, LeavesNoCallbackToRunLater) {
  Create("t");
  for (const bool destroy : {false, true}) {
    auto producer = Transacting(engine());
    Must(producer->BeginTransaction());
    Must(producer->Send({.topic = "t", .value = "a"}));
    const Reply<> flushed;
    const Reply<> committed;
    Must(producer->FlushAsync(flushed));
    Must(producer->CommitTransactionAsync([this, committed](const absl::Status& status) {
      EXPECT_OK(runtime().Sleep(absl::Milliseconds(5)));  // A callback that takes its time.
      committed(status);
    }));
    destroy ? producer.reset() : Must(producer->Close());
    EXPECT_TRUE(flushed.arrived() && committed.arrived());
    EXPECT_OK(committed.Await(runtime()));
  }
  EXPECT_THAT(Visible(engine(), kT0), ElementsAre("a", "a"));
}

TEST_P(ClosingAProducer, InACallbackLetsItsSendsFinishLater) {
  Create("t");
  auto producer = NewProducer({.linger = absl::Hours(1)});
  const Latch returned;
  const Reply<absl::StatusOr<Receipt>> sent;
  Must(producer->FlushAsync([&](const auto&) {
    returned.Await(runtime());
    EXPECT_OK(producer->Send({.topic = "t", .value = "a"}, sent));
    producer.reset();
  }));
  returned.Open();
  EXPECT_OK(sent.Await(runtime()));
  EXPECT_THAT(ReadAll(kT0), ElementsAre("a"));
}

TEST_P(ClosingAProducer, WorksAfterItsEngineHasClosed) {
  Create("t");
  const auto producer = Transacting(engine());
  Must(producer->BeginTransaction());
  Write(*producer, kT0, {"x"});
  Close();
  EXPECT_OK(producer->Close());
  Reopen();
  EXPECT_THAT(Visible(engine(), kT0), IsEmpty());
}

}  // namespace
}  // namespace inlog::test
