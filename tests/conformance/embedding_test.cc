// Closing, calls that do not block, callbacks and threads: what a host program relies on.
#include <thread>

#include "client/latch.h"
#include "conformance/fixture.h"
#include "transactions/helpers.h"

namespace inlog::test {
namespace {

using ::testing::ElementsAre;

class ConformanceOfEmbedding : public Conformance {
 protected:
  void SetUp() override {
    Conformance::SetUp();
    Create(2);
  }
  Runtime& runtime() { return cluster().runtime(); }
  // A producer whose open transaction has sent "a" to partition 0.
  std::unique_ptr<Producer> Sending(SendCallback done = nullptr, ProducerOptions options = {}) {
    std::unique_ptr<Producer> producer = Transacting(cluster(), Name("id"), std::move(options));
    Must(producer->BeginTransaction());
    Must(producer->Send({.topic = topic_, .partition = 0, .value = "a"}, std::move(done)));
    return producer;
  }
  // The committed values of partition 0, once no transaction is open there.
  Strings Settled() {
    Append(At(0), {"end"});
    const auto consumer = Assigned({At(0)});
    Strings values;
    while (values.empty() || values.back() != "end")
      std::ranges::move(Take(*consumer, 1), std::back_inserter(values));
    values.pop_back();
    return values;
  }

  // With this linger, a Send's callback runs only while another thread flushes or commits.
  const ProducerOptions lingering_{.linger = absl::Seconds(30)};
};

TEST_F(ConformanceOfEmbedding, CloseFinishesTheSendsAndRefusesMore) {
  const auto producer = NewProducer(lingering_);
  const Reply<> in_callback;
  Must(producer->Send({.topic = topic_, .partition = 0, .value = "a"},
                      [&](const auto&) { in_callback(producer->Close()); }));
  EXPECT_OK(producer->Close());
  ASSERT_TRUE(in_callback.arrived());
  EXPECT_EQ(ReasonOf(in_callback.Await(runtime())), Reason::kMisuse);
  for (const absl::Status& status :
       {producer->Append({.topic = topic_}).status(), producer->Send({.topic = topic_}),
        producer->FlushAsync([](const auto&) { ADD_FAILURE(); })})
    EXPECT_EQ(ReasonOf(status), Reason::kClosed) << status;
  EXPECT_OK(producer->Close());
  EXPECT_THAT(Settled(), ElementsAre("a"));
}

TEST_F(ConformanceOfEmbedding, CloseAbortsTheOpenTransaction) {
  const auto producer = Sending();
  EXPECT_OK(producer->Close());
  EXPECT_EQ(ReasonOf(producer->CommitTransaction()), Reason::kClosed);
  EXPECT_EQ(ReasonOf(producer->BeginTransaction()), Reason::kClosed);
  EXPECT_THAT(Settled(), ElementsAre());
}

TEST_F(ConformanceOfEmbedding, AnAsyncCommitStoresRecordsAndOffsets) {
  Append(At(1), {"in"});
  const auto consumer = Assigned({At(1)}, {.group = group_});
  Take(*consumer, 1);
  const Latch released;
  const auto producer = Sending([&](const auto&) { released.Await(runtime()); });
  Must(producer->AddOffsets(*consumer));
  const Reply<> committed;
  ASSERT_OK(producer->CommitTransactionAsync(committed));
  EXPECT_EQ(ReasonOf(producer->Send({.topic = topic_, .partition = 0})), Reason::kMisuse);
  EXPECT_EQ(ReasonOf(consumer->Poll(absl::ZeroDuration()).status()), Reason::kMisuse);
  EXPECT_FALSE(committed.arrived());
  released.Open();
  EXPECT_OK(committed.Await(runtime()));
  EXPECT_EQ(Must(consumer->Committed(At(1)))->offset, 1);
  EXPECT_OK(consumer->Poll(absl::ZeroDuration()));
  EXPECT_THAT(Settled(), ElementsAre("a"));
}

TEST_F(ConformanceOfEmbedding, AnAsyncCommitOrFlushDoesNotWaitForTheLinger) {
  const auto producer = Sending(nullptr, lingering_);
  const Instant start = runtime().Now();
  const Reply<> flushed;
  Must(producer->FlushAsync(flushed));
  EXPECT_OK(flushed.Await(runtime()));
  Must(producer->Send({.topic = topic_, .partition = 0, .value = "b"}));
  const Reply<> committed;
  Must(producer->CommitTransactionAsync(committed));
  EXPECT_OK(committed.Await(runtime()));
  EXPECT_LT(runtime().Now() - start, lingering_.linger);
}

TEST_F(ConformanceOfEmbedding, AnAsyncCommitOfAFencedProducerFails) {
  const auto producer = Sending();
  Must(producer->Flush());
  const auto successor = Transacting(cluster(), Name("id"));
  const Reply<> committed;
  ASSERT_OK(producer->CommitTransactionAsync(committed));
  EXPECT_EQ(ReasonOf(committed.Await(runtime())), Reason::kFenced);
  EXPECT_THAT(Settled(), ElementsAre());
}

TEST_F(ConformanceOfEmbedding, TheDestructorFinishesAnAsyncCommit) {
  auto producer = Sending();
  const Reply<> committed;
  ASSERT_OK(producer->CommitTransactionAsync(committed));
  producer.reset();
  EXPECT_TRUE(committed.arrived());
  EXPECT_OK(committed.Await(runtime()));
  EXPECT_THAT(Settled(), ElementsAre("a"));
}

TEST_F(ConformanceOfEmbedding, ACallbackMayDestroyItsProducerDuringAnAsyncCommit) {
  const Latch started;
  std::unique_ptr<Producer> producer;
  producer = Sending([&](const auto&) {
    started.Await(runtime());
    producer.reset();
  });
  const Reply<> committed;
  Must(producer->CommitTransactionAsync(committed));
  started.Open();
  EXPECT_OK(committed.Await(runtime()));
  EXPECT_THAT(Settled(), ElementsAre("a"));
}

TEST_F(ConformanceOfEmbedding, ACallbackMayAbortWhileAnotherThreadCommits) {
  const Reply<> aborted;
  std::unique_ptr<Producer> producer;
  producer = Sending([&](const auto&) { aborted(producer->AbortTransaction()); }, lingering_);
  EXPECT_EQ(ReasonOf(producer->CommitTransaction()), Reason::kTransactionAborted);
  EXPECT_OK(aborted.Await(runtime()));
  Committed(*producer, At(0), {"b"});
  EXPECT_THAT(Settled(), ElementsAre("b"));
}

TEST_F(ConformanceOfEmbedding, ACallbackMayCommitWhileAnotherThreadCommits) {
  const Reply<> committed;
  std::unique_ptr<Producer> producer;
  producer = Sending([&](const auto&) { EXPECT_OK(producer->CommitTransactionAsync(committed)); },
                     lingering_);
  EXPECT_OK(producer->CommitTransaction());
  EXPECT_OK(committed.Await(runtime()));
  EXPECT_THAT(Settled(), ElementsAre("a"));
}

TEST_F(ConformanceOfEmbedding, CallbacksBehindASlowOneFillTheBuffer) {
  const auto producer = NewProducer({.buffer_bytes = 4096, .when_full = WhenFull::kFail});
  const Latch released;
  const auto slow = [&](const auto&) { released.Await(runtime()); };
  const Record record{.topic = topic_, .partition = 0};
  absl::Status sent;
  // Each Append waits for the Send before it, so only callbacks are left in the buffer.
  for (int i = 0; i < 100 && (sent = producer->Send(record, slow)).ok(); ++i)
    EXPECT_OK(producer->Append(record));
  EXPECT_EQ(ReasonOf(sent), Reason::kBufferFull);
  released.Open();
  EXPECT_OK(producer->Flush());
  EXPECT_OK(producer->Send(record, [](const auto&) {}));
}

TEST_F(ConformanceOfEmbedding, ASecondThreadOnAConsumerIsRefused) {
  Append(At(0), {"a", "b"});
  std::unique_ptr<Consumer> consumer;
  std::vector<Reason> reasons;
  const auto intrude = [&] {
    for (const absl::Status& status : {consumer->Poll(absl::ZeroDuration()).status(),
                                       consumer->SeekToEnd(At(0)), consumer->Close()})
      reasons.push_back(ReasonOf(status));
  };
  consumer = Member({}, {.on_assigned = [&](const auto&) { std::jthread(intrude).join(); }});
  EXPECT_THAT(Take(*consumer, 2), ElementsAre("a", "b"));
  EXPECT_THAT(reasons, ElementsAre(Reason::kMisuse, Reason::kMisuse, Reason::kMisuse));
}

TEST_F(ConformanceOfEmbedding, CreatingATopicIfAbsentCanReportEachDifference) {
  const TopicSpec spec{
      .name = Name("new"), .partitions = 2, .settings = {{"retention.ms", "5000"}}};
  ASSERT_OK(admin().CreateTopicIfAbsent(spec, IfDifferent::kFail));
  EXPECT_OK(admin().CreateTopicIfAbsent(spec, IfDifferent::kFail));
  EXPECT_OK(admin().CreateTopicIfAbsent({.name = spec.name, .partitions = 2}, IfDifferent::kFail));
  const TopicSpec other{.name = spec.name, .partitions = 3, .settings = {{"retention.ms", "6000"}}};
  EXPECT_THAT(admin().CreateTopicIfAbsent(other, IfDifferent::kFail),
              FailsWith(Reason::kTopicExists,
                        "the number of partitions is 2, not 3; retention.ms is 5000, not 6000"));
  EXPECT_OK(admin().CreateTopicIfAbsent(other, IfDifferent::kIgnore));
  EXPECT_EQ(Must(admin().DescribeTopic(spec.name)).partitions.size(), 2U);
}

}  // namespace
}  // namespace inlog::test
