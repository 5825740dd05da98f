// The metrics of clients: how long their calls take, and what their buffers hold.
#include "client/latch.h"
#include "transactions/helpers.h"

namespace inlog::test {
namespace {

using ::testing::HasSubstr;

class ClientMetrics : public ::testing::Test {
 protected:
  ClientMetrics() { Must(engine().admin().CreateTopic({.name = "t"})); }
  Engine& engine() { return sim_.engine(); }

  testing::Simulation sim_;
};

TEST_F(ClientMetrics, EachSuccessfulCallIsTimed) {
  constexpr absl::Duration kSync = absl::Milliseconds(20);
  const auto producer = Must(engine().NewProducer());
  const auto transacting = Transacting(engine());
  const auto consumer = Must(engine().NewConsumer({.group = "g"}));
  sim_.disk().Slow(kSync);
  Write(*producer, kT0, {"a", "b"});
  for (int i = 0; i < 2; ++i) {
    Must(producer->Send({.topic = "t"}));
    Must(producer->Flush());
  }
  const Reply<> offsets_committed;
  Must(consumer->Commit({{kT0, 1}}));
  Must(consumer->CommitAsync({{kT0, 2}}, offsets_committed));
  Must(offsets_committed.Await(engine().runtime()));
  const Reply<> committed;
  Committed(*transacting, kT0, {"c"});
  Must(transacting->BeginTransaction());
  Must(transacting->Send({.topic = "t"}));
  Must(transacting->CommitTransactionAsync(committed));
  Must(committed.Await(engine().runtime()));

  // None of these three is counted.
  EXPECT_FALSE(producer->Append({.topic = "t"}, {.expected_end = 0}).ok());
  EXPECT_FALSE(consumer->Commit({{kT0, 100}}).ok());
  Aborted(*transacting, kT0, {});

  const EngineMetrics metrics = engine().Metrics();
  const std::string page = metrics.ToPrometheus();
  for (const auto& [name, histogram, count] : {std::tuple{"append", metrics.append_latency, 3},
                                               {"send", metrics.send_latency, 3},
                                               {"commit", metrics.commit_latency, 2},
                                               {"transaction", metrics.transaction_latency, 2}}) {
    SCOPED_TRACE(name);
    EXPECT_EQ(histogram.count, count);
    EXPECT_GE(histogram.sum, count * kSync);
    EXPECT_LT(histogram.sum, count * 10 * kSync);
    for (const LatencyHistogram::Bucket& bucket : histogram.buckets) {
      if (bucket.at_most < kSync) EXPECT_EQ(bucket.count, 0U);
    }
    EXPECT_EQ(histogram.buckets.back().count, count);
    EXPECT_THAT(page, HasSubstr(absl::StrFormat("# TYPE inlog_%s_seconds histogram\n", name)));
    EXPECT_THAT(
        page, HasSubstr(absl::StrFormat("inlog_%s_seconds_bucket{le=\"+Inf\"} %d\n", name, count)));
    EXPECT_THAT(page, HasSubstr(absl::StrFormat("inlog_%s_seconds_count %d\n", name, count)));
  }
}

TEST_F(ClientMetrics, AppendsThatDoNotSyncAreSampled) {
  Must(engine().admin().CreateTopic({.name = "fast", .durability = Durability::kProcessCrash}));
  const auto producer = Must(engine().NewProducer());
  Write(*producer, {"fast", 0}, {"first"});
  EXPECT_EQ(engine().Metrics().append_latency.count, 1U);
  Write(*producer, {"fast", 0}, Numbers(0, 600));
  EXPECT_EQ(engine().Metrics().append_latency.count, 513U);
}

TEST_F(ClientMetrics, TheBuffersOfLivingProducersAreSummed) {
  const auto producer =
      Must(engine().NewProducer({.buffer_bytes = 50'000, .linger = absl::Hours(1)}));
  auto idle = Must(engine().NewProducer({.buffer_bytes = 7000}));
  Must(producer->Send({.topic = "t", .value = std::string(10'000, 'x')}));
  const EngineMetrics full = engine().Metrics();
  EXPECT_NEAR(static_cast<double>(full.producer_buffer_bytes), 10'500, 500);
  EXPECT_THAT(full.ToPrometheus(), HasSubstr("\ninlog_producer_buffer_limit_bytes 57000\n"));
  EXPECT_THAT(full.ToPrometheus(), HasSubstr(absl::StrFormat("\ninlog_producer_buffer_bytes %d\n",
                                                             full.producer_buffer_bytes)));
  Must(producer->Flush());
  idle.reset();
  EXPECT_EQ(engine().Metrics().producer_buffer_bytes, 0U);
  EXPECT_EQ(engine().Metrics().producer_buffer_limit_bytes, 50'000U);
}

}  // namespace
}  // namespace inlog::test
