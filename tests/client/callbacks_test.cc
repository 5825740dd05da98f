// Callbacks and threads that wait for each other, and the bounds on calls that do not wait.
#include "client/latch.h"
#include "transactions/helpers.h"

namespace inlog::test {
namespace {

using ::testing::ElementsAre;
using ::testing::IsEmpty;

INLOG_TEST_IN_BOTH_WORLDS(Callbacks);

// With this linger, only a flush or a commit writes the records. So a Send's callback runs while
// another thread is inside that call.
const ProducerOptions kLingering{.linger = absl::Hours(1)};

TEST_P(Callbacks, OneMayAbortTheTransactionThatAnotherThreadIsCommitting) {
  Create("t");
  const auto producer = Transacting(engine(), "id", kLingering);
  Must(producer->BeginTransaction());
  const Reply<> aborted;
  Must(producer->Send({.topic = "t", .value = "x"},
                      [&](const auto&) { aborted(producer->AbortTransaction()); }));
  EXPECT_THAT(producer->CommitTransaction(), FailsWith(Reason::kTransactionAborted, "begin again"));
  EXPECT_OK(aborted.Await(runtime()));
  Committed(*producer, kT0, {"a"});
  EXPECT_THAT(Visible(engine(), kT0), ElementsAre("a"));
}

TEST_P(Callbacks, ACommitDoesNotTakeOverTheTransactionThatOneBegan) {
  Create("t");
  const auto producer = Transacting(engine(), "id", kLingering);
  Must(producer->BeginTransaction());
  Must(producer->Send({.topic = "t", .value = "x"}, [&](const auto&) {
    EXPECT_OK(producer->AbortTransaction());
    EXPECT_OK(producer->BeginTransaction());
    Write(*producer, kT0, {"next"});
  }));
  EXPECT_EQ(ReasonOf(producer->CommitTransaction()), Reason::kTransactionAborted);
  EXPECT_THAT(Visible(engine(), kT0), IsEmpty());
  EXPECT_OK(producer->CommitTransaction());
  EXPECT_THAT(Visible(engine(), kT0), ElementsAre("next"));
}

TEST_P(Callbacks, OneMayStopAListenerWhoseHandlerWaitsForIt) {
  Create("t");
  Create("out");
  const auto producer = NewProducer(kLingering);
  std::unique_ptr<Listener> listener;
  const Reply<> stopped;
  const Reply<> flushed;
  const auto on_record = [&](const RecordView&) {
    Must(producer->Send({.topic = "out"},
                        [&](const auto&) { stopped(listener->Stop(absl::Minutes(1))); }));
    flushed(producer->Flush());
    return absl::OkStatus();
  };
  listener =
      Must(Listener::Start(engine(), {.group = "g", .topics = {"t"}, .on_record = on_record}));
  Append(kT0, {"a"});
  EXPECT_THAT(flushed.Await(runtime()), FailsWith(Reason::kMisuse, "waiting for this thread"));
  EXPECT_OK(stopped.Await(runtime()));
}

TEST_P(Callbacks, ARefusedCloseLeavesTheEngineOpen) {
  Create("t");
  const auto producer = NewProducer();
  const Reply<> closed;
  Must(
      producer->Send({.topic = "t", .value = "a"}, [&](const auto&) { closed(engine().Close()); }));
  EXPECT_THAT(closed.Await(runtime()), FailsWith(Reason::kMisuse, "let another thread close"));
  Append(kT0, {"b"});
  EXPECT_THAT(ReadAll(kT0), ElementsAre("a", "b"));
}

TEST(ClosingFromTwoThreads, ReturnsToEachOnlyOnceAllIsDone) {
  testing::Simulation sim;
  Must(sim.engine().admin().CreateTopic({.name = "t"}));
  const auto producer = Must(sim.engine().NewProducer());
  sim.disk().Slow(absl::Seconds(1));
  const Reply<absl::StatusOr<Receipt>> sent;
  Must(producer->Send({.topic = "t"}, sent));
  std::vector<Instant> returned;
  const auto close = [&] {
    EXPECT_OK(sim.engine().Close());
    EXPECT_TRUE(sent.arrived());
    returned.push_back(sim.Now());
  };
  const std::shared_ptr<Task> other = sim.Spawn(close);
  close();
  other->Join();
  ASSERT_EQ(returned.size(), 2U);
  EXPECT_LT(returned[1] - returned[0], absl::Seconds(1));
}

TEST_P(Callbacks, ASlowOneHoldsUpNoOtherClient) {
  Create("t");
  const Latch entered;
  const Latch released;
  const auto slow = NewProducer();
  Must(slow->Send({.topic = "t"}, [&](const auto&) {
    entered.Open();
    released.Await(runtime());
  }));
  entered.Await(runtime());

  const auto producer = NewProducer();
  const Reply<absl::StatusOr<Receipt>> sent;
  Must(producer->Send({.topic = "t"}, sent));
  EXPECT_OK(producer->Flush(absl::Seconds(30)));
  EXPECT_TRUE(sent.arrived());
  const auto consumer = Assigned({kT0}, {.group = "g"});
  const Reply<> committed;
  Must(consumer->CommitAsync(committed));
  EXPECT_OK(committed.Await(runtime()));

  EXPECT_EQ(ReasonOf(slow->Flush(absl::Milliseconds(1))), Reason::kTimedOut);
  released.Open();
  EXPECT_OK(slow->Flush());
}

// A simulation whose syncs hang until the disk is healed.
class StalledDisk : public ::testing::Test {
 protected:
  StalledDisk() {
    Must(sim_.engine().admin().CreateTopic({.name = "t"}));
    Must(producer_->Append({.topic = "t"}));
    Must(consumer_->Assign({kT0}));
    sim_.disk().Hang("", testing::DiskOp::kSync);
  }

  // Makes `call` until it is refused, and heals the disk. Returns how many calls were accepted.
  int64_t CountAccepted(const std::function<absl::Status(DoneCallback)>& call) {
    const auto done = [this](const absl::Status& status) { succeeded_ += status.ok() ? 1 : 0; };
    int64_t accepted = 0;
    absl::Status status;
    while (accepted < 1'000'000 && (status = call(done)).ok()) ++accepted;
    EXPECT_EQ(ReasonOf(status), Reason::kBufferFull) << status;
    EXPECT_EQ(succeeded_, 0);
    sim_.disk().Heal();
    EXPECT_OK(sim_.RunUntil([&] { return succeeded_ == accepted; }));
    EXPECT_OK(call(done));
    return accepted;
  }

  int64_t succeeded_ = 0;
  testing::Simulation sim_;
  std::unique_ptr<Producer> producer_ = Must(sim_.engine().NewProducer(
      {.buffer_bytes = 64'000, .when_full = WhenFull::kFail, .delivery_timeout = absl::Hours(24)}));
  std::unique_ptr<Consumer> consumer_ = Must(sim_.engine().NewConsumer({.group = "g"}));
};

TEST_F(StalledDisk, BoundsFlushAsync) {
  Must(producer_->Send({.topic = "t"}));
  EXPECT_EQ(
      CountAccepted([&](DoneCallback done) { return producer_->FlushAsync(std::move(done)); }),
      131'072);
}

TEST_F(StalledDisk, BoundsCommitAsyncByTheSizeOfTheCommits) {
  const std::vector<CommittedOffset> offsets = {{kT0, 1, std::string(4096, 'm')}};
  const int64_t accepted = CountAccepted(
      [&](DoneCallback done) { return consumer_->CommitAsync(offsets, std::move(done)); });
  EXPECT_GT(accepted, 1000);
  EXPECT_LE(accepted * 4096, 32 << 20);
}

TEST_F(StalledDisk, BoundsTheCallbacksOfEmptyRecords) {
  const int64_t accepted = CountAccepted([&](const DoneCallback& done) {
    return producer_->Send({.topic = "t"}, [done](const auto& sent) { done(sent.status()); });
  });
  EXPECT_GT(accepted, 100);
  EXPECT_LE(accepted, 1000);
}

}  // namespace
}  // namespace inlog::test
