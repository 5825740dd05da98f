// A consumer or a producer that several threads use.
#include "client/latch.h"
#include "transactions/helpers.h"

namespace inlog::test {
namespace {

using ::testing::ElementsAre;

INLOG_TEST_IN_BOTH_WORLDS(TwoThreads);

TEST_P(TwoThreads, TheSecondOnAConsumerIsRefusedAndChangesNothing) {
  Create("t");
  Append(kT0, {"a", "b"});
  const auto consumer = NewConsumer({.group = "g"});
  const auto producer = Transacting(engine());
  const auto intrude = [&] {
    for (const absl::Status& status :
         {consumer->Poll(absl::ZeroDuration()).status(), consumer->SeekToEnd(kT0),
          consumer->Pause(kT0), consumer->Commit({{kT0, 2}}), consumer->CommitAsync(nullptr),
          consumer->Offsets(kT0).status(), consumer->Unsubscribe(), consumer->Close(),
          producer->BeginTransaction(*consumer)})
      EXPECT_THAT(status, FailsWith(Reason::kMisuse, "another thread"));
  };
  Must(consumer->Subscribe({"t"}, {.on_assigned = [&](const auto&) { Spawn(intrude)->Join(); }}));
  EXPECT_THAT(Values(Must(consumer->Poll(absl::Minutes(1)))), ElementsAre("a", "b"));
  EXPECT_EQ(Must(consumer->Committed(kT0)), std::nullopt);
  EXPECT_OK(producer->BeginTransaction(*consumer));
}

TEST_P(TwoThreads, ThatCompeteForAConsumerGetEachRecordOnce) {
  constexpr int kRecords = 300;
  Create("t", 1, {{"durability", "process-crash"}});
  Append(kT0, Numbers(0, kRecords));
  const auto consumer = Assigned({kT0}, {.max_poll_records = 1});
  std::array<std::atomic<int>, kRecords> seen{};
  const auto read = [&] {
    while (true) {
      const Result<Records> polled = consumer->Poll(absl::ZeroDuration());
      if (ReasonOf(polled.status()) == Reason::kMisuse) {
        Must(runtime().Yield("retry"));
        continue;
      }
      ASSERT_OK(polled);
      if (polled->empty()) return;
      ++seen.at(polled->front().offset);
    }
  };
  const std::shared_ptr<Task> other = Spawn(read);
  read();
  other->Join();
  EXPECT_EQ(std::count(seen.begin(), seen.end(), 1), kRecords);
}

TEST_P(TwoThreads, TheSecondMayWakeAConsumerAndSeeItsAssignment) {
  Create("t");
  const auto consumer = NewConsumer({.group = "g"});
  const Latch assigned;
  Must(consumer->Subscribe({"t"}, {.on_assigned = [&](const auto&) { assigned.Open(); }}));
  const auto polling = Spawn([&] { EXPECT_TRUE(Must(consumer->Poll(absl::Hours(1))).empty()); });
  assigned.Await(runtime());
  while (consumer->assignment().empty()) Must(runtime().Yield("look again"));
  EXPECT_THAT(consumer->assignment(), ElementsAre(kT0));
  consumer->Wake();
}

// Lose() makes a Send to kT0 that is accepted, and that the disk then refuses.
class ARefusedSend : public ::testing::Test {
 protected:
  ARefusedSend() {
    Must(sim_.engine().admin().CreateTopic({.name = "t", .partitions = 2}));
    sim_.disk().Fill("broker-1/t-0");
  }
  void Lose() {
    Must(producer_->Send({.topic = "t", .partition = 0, .value = std::string(100'000, 'x')}));
    sim_.RunFor(absl::Milliseconds(10));
    sim_.disk().Heal();
  }
  absl::Status Send(int32_t partition) {
    return producer_->Send({.topic = "t", .partition = partition, .value = "next"});
  }
  absl::Status SendOnNewThread(int32_t partition) {
    absl::Status sent;
    sim_.Spawn([&] { sent = Send(partition); })->Join();
    return sent;
  }

  testing::Simulation sim_;
  std::unique_ptr<Producer> producer_ = Must(sim_.engine().NewProducer());
};

TEST_F(ARefusedSend, FailsTheNextSendToItsPartitionOnAnyThread) {
  sim_.Spawn([&] { Lose(); })->Join();
  EXPECT_OK(SendOnNewThread(1));
  const absl::Status next = SendOnNewThread(0);
  EXPECT_THAT(next, FailsWith(Reason::kDiskFull, "an earlier Send to t-0"));
  EXPECT_FALSE(MayBeWritten(next));
  EXPECT_OK(SendOnNewThread(0));
}

TEST_F(ARefusedSend, IsToldToItsOwnThreadEvenIfAnotherHeardFirst) {
  Lose();
  EXPECT_EQ(ReasonOf(SendOnNewThread(0)), Reason::kDiskFull);
  EXPECT_EQ(ReasonOf(Send(0)), Reason::kDiskFull);
  EXPECT_OK(Send(0));
}

TEST_F(ARefusedSend, FailsNoSendAfterAFlushHasReportedIt) {
  sim_.Spawn([&] { Lose(); })->Join();
  EXPECT_EQ(ReasonOf(producer_->Flush()), Reason::kDiskFull);
  EXPECT_OK(SendOnNewThread(0));
}

}  // namespace
}  // namespace inlog::test
