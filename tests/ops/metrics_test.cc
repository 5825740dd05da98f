#include "support/directory_fixture.h"

namespace inlog::test {
namespace {

using ::testing::HasSubstr;

using Metrics = DirectoryTest;

TEST_F(Metrics, CountTrafficLagAndTrouble) {
  const auto engine = Open({.brokers = 3});
  Must(engine->admin().CreateTopic({.name = "t", .replica_assignment = {{1, 2, 3}}}));
  Must(engine->admin().CreateTopic({.name = "u", .replica_assignment = {{3}}}));
  AppendEach(*engine, t0_, Numbers(0, 9));
  const auto consumer = Must(engine->NewConsumer({.group = "g", .max_poll_records = 4}));
  Must(consumer->Subscribe({"t"}));
  Take(*consumer, 4);
  Must(consumer->Commit());
  EngineMetrics metrics = engine->Metrics();
  EXPECT_EQ(metrics.records_in, 9);
  EXPECT_EQ(metrics.bytes_in, 9 * kBatchBytes);
  EXPECT_EQ(metrics.records_out, 4);
  EXPECT_EQ(metrics.bytes_out, 4 * (kBatchBytes - 61));
  EXPECT_EQ(metrics.disk_bytes, 27 * kBatchBytes);
  EXPECT_EQ(metrics.lags.at(0).records, 5);
  EXPECT_GE(metrics.sync_latency.count, 27);
  EXPECT_GT(metrics.sync_latency.sum, absl::ZeroDuration());
  EXPECT_EQ(metrics.under_replicated_partitions + metrics.offline_partitions, 0);

  FlipByte(SegmentFile(0, ".log", 2), kBatchBytes + 30);
  Must(engine->Scrub());
  Must(engine->StopBroker(3));
  metrics = engine->Metrics();
  EXPECT_EQ(metrics.healed_batches, 1);
  EXPECT_EQ(metrics.under_replicated_partitions, 2);
  EXPECT_EQ(metrics.offline_partitions, 1);
  const std::string text = metrics.ToPrometheus();
  for (const char* line : {"# TYPE inlog_records_in_total counter",
                           R"(inlog_records_in_total{topic="t",partition="0"} 9)",
                           R"(inlog_group_lag{group="g",topic="t",partition="0"} 5)",
                           R"(inlog_broker_up{broker="3"} 0)", "inlog_healed_batches_total 1"}) {
    EXPECT_THAT(text, HasSubstr(std::string("\n") + line + "\n"));
  }
  EXPECT_THAT(text, HasSubstr(absl::StrFormat("{le=\"+Inf\"} %d\n", metrics.sync_latency.count)));
}

TEST_F(Metrics, SayNothingOfAnOfflinePartitionsEndAndLag) {
  const auto engine = Open({.brokers = 3});
  Must(engine->admin().CreateTopic({.name = "t", .replica_assignment = {{1}, {2}}}));
  Must(engine->admin().ResetOffsets("g", {.topic = "t"}));
  for (const TopicPartition& partition : {kT0, kT1}) AppendEach(*engine, partition, {"a"});
  Must(engine->StopBroker(2));
  const std::string text = engine->Metrics().ToPrometheus();
  for (const std::string family : {"end_offset{", "lag{group=\"g\","}) {
    EXPECT_THAT(text, HasSubstr(family + R"(topic="t",partition="0"} 1)"));
    EXPECT_THAT(text, ::testing::Not(HasSubstr(family + R"(topic="t",partition="1")")));
  }
  const GroupPartition offline = Must(engine->admin().DescribeGroup("g")).partitions.at(1);
  EXPECT_EQ(offline.committed, 0);
  EXPECT_FALSE(offline.end || offline.lag);
}

TEST(MetricsInSimulation, DoNotWaitForABrokerToStart) {
  testing::Simulation sim({.brokers = 3});
  Engine& engine = sim.engine();
  Must(engine.admin().CreateTopic({.name = "t", .replication_factor = 3}));
  Must(engine.StopBroker(3));
  sim.disk().Slow(absl::Seconds(5), "broker-3/synced-marks");
  sim.Spawn("starter", [&] { Must(engine.StartBroker(3)); });
  sim.RunFor(absl::Seconds(1));
  const Instant asked = sim.Now();
  EXPECT_FALSE(engine.Metrics().brokers.at(2).running);
  EXPECT_THAT(engine.DescribeBrokers().at(2).status, FailsWith(Reason::kClosed, "is starting"));
  EXPECT_EQ(sim.Now() - asked, absl::ZeroDuration());
  sim.RunFor(absl::Minutes(1));
  EXPECT_TRUE(engine.Metrics().brokers.at(2).running);
}

TEST(Prometheus, AGroupsNameStaysText) {
  const auto label = [](const std::string& group) {
    const std::string text = EngineMetrics{.lags = {{group, {"t", 0}, 1}}}.ToPrometheus();
    const size_t start = text.find("{group=") + 7;
    return text.substr(start, text.find(",topic=", start) - start);
  };
  EXPECT_EQ(label("a\"} 1\nb\\"), R"("a\"} 1\nb\\")");
  EXPECT_EQ(label("請求"), "\"請求\"");
  EXPECT_EQ(label("\xff\r"), R"("\\xff\\r")");
  EXPECT_EQ(label("\xed\xa0\x80"), R"("\\xed\\xa0\\x80")");
}

}  // namespace
}  // namespace inlog::test
