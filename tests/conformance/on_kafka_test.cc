// What can go wrong only on Kafka, with a healthy broker.
#include "conformance/fixture.h"
#include "inlog/kafka.h"

namespace inlog::test {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;

TEST_F(ConformanceOnKafka, AProducerDoesNotBringBackATopicThatAnotherClientDeleted) {
  Create();
  const auto other = Must(kafka::Connect(KafkaSettings()));
  const auto producer = Must(other->NewProducer());
  ASSERT_OK(producer->Append({.topic = topic_}));
  ASSERT_OK(admin().DeleteTopic(topic_));
  // The first batch makes the producer ask for the topic's metadata, as it also does when idle.
  const std::vector<Record> batch(2, {.topic = topic_});
  EXPECT_FALSE(producer->AppendBatch(batch, {.timeout = absl::Seconds(1)}).ok());
  // The controller creates topics in order, so by then it would have created the other.
  ASSERT_OK(admin().CreateTopic({.name = Name("later")}));
  EXPECT_THAT(admin().DescribeTopic(topic_), FailsWith(Reason::kUnknownTopic, topic_));
}

// tests/conformance/broker sets the cluster's defaults from its number of nodes.
TEST_F(ConformanceOnKafka, ATopicGetsTheClustersDefaultReplication) {
  const TopicSpec spec{.name = topic_};
  ASSERT_OK(admin().CreateTopicIfAbsent(spec, IfDifferent::kFail));
  TopicDescription topic = Must(admin().DescribeTopic(topic_));
  EXPECT_EQ(topic.replication_factor, Brokers());
  EXPECT_FALSE(topic.settings.contains("min.insync.replicas"));
  EXPECT_EQ(topic.effective_settings["retention.ms"], "-1");
}

TEST_F(ConformanceOnKafka, NoSettingSplitsABatch) {
  Create(1, {{"cleanup.policy", "compact"}});
  const std::string value(1000, 'x');
  std::vector<Record> records(100, {.topic = topic_, .key = "k", .value = value});
  Offset end = 0;
  for (const Settings& settings : std::vector<Settings>{
           {{"batch.size", "16384"}},
           {{"batch.num.messages", "7"}, {"topic.delivery.timeout.ms", "50000"}},
           {{"queue.buffering.max.ms", "0"}, {"message.max.bytes", "20000"}},
           {{"queue.buffering.max.messages", "10"}, {"enable.idempotence", "false"}}}) {
    SCOPED_TRACE(settings.begin()->first);
    const auto producer = Must(Must(kafka::Connect(KafkaSettings(settings)))->NewProducer());
    records[50].key = std::nullopt;
    const absl::Status refused = producer->AppendBatch(records).status();
    EXPECT_EQ(ReasonOf(refused), Reason::kInvalidArgument);
    EXPECT_FALSE(MayBeWritten(refused));
    records[50].key = "k";
    EXPECT_EQ(Must(producer->AppendBatch(records)).offset, std::exchange(end, end + 100));
  }
}

TEST_F(ConformanceOnKafka, AFlushDoesNotWaitForALingerFromTheSettings) {
  Create();
  const auto producer =
      Must(Must(kafka::Connect(KafkaSettings({{"linger.ms", "100000"}})))->NewProducer());
  ASSERT_OK(producer->Send({.topic = topic_}));
  EXPECT_OK(producer->Flush(kPatience));
}

TEST_F(ConformanceOnKafka, FailuresThatNoCallCanReturnBecomeEvents) {
  Create(1, {{"cleanup.policy", "compact"}});
  std::vector<Event> events;
  {
    const auto other = Must(kafka::Connect(
        KafkaSettings(), {.on_event = [&](const Event& event) { events.push_back(event); }}));
    auto producer = Must(other->NewProducer());
    ASSERT_OK(producer->Send({.topic = topic_, .key = "k"},
                             [](const auto& /*result*/) { throw std::runtime_error("thrown"); }));
    ASSERT_OK(producer->Flush());
    // This failure is reported by the Flush, and the next one by nothing.
    ASSERT_OK(producer->Send({.topic = topic_}));
    EXPECT_FALSE(producer->Flush().ok());
    producer = Must(other->NewProducer());
    ASSERT_OK(producer->Send({.topic = topic_}));
    producer.reset();
  }
  ASSERT_EQ(events.size(), 2U);
  EXPECT_EQ(events[0].kind, Event::Kind::kCallbackFailed);
  EXPECT_THAT(events[0].message, HasSubstr("thrown"));
  EXPECT_EQ(events[1].kind, Event::Kind::kSendFailed);
  EXPECT_THAT(events[1].message, HasSubstr(topic_));
}

TEST_F(ConformanceOnKafka, AfterAFailedSendTheNextToThatPartitionFailsToo) {
  Create(2, {{"cleanup.policy", "compact"}});
  const auto producer = NewProducer();
  std::atomic<bool> failed{false};
  ASSERT_OK(producer->Send({.topic = topic_, .partition = 0},
                           [&](const absl::StatusOr<Receipt>& result) { failed = !result.ok(); }));
  PollUntil({}, [&] { return failed.load(); });
  EXPECT_OK(producer->Send({.topic = topic_, .partition = 1, .key = "k"}));
  const Record next{.topic = topic_, .partition = 0, .key = "k", .value = "next"};
  EXPECT_THAT(producer->Send(next), FailsWith(Reason::kInvalidArgument, "earlier Send"));
  EXPECT_FALSE(producer->Flush().ok());
  EXPECT_OK(producer->Send(next));
  EXPECT_OK(producer->Flush());
  EXPECT_THAT(Values(ReadAll(At(0))), ElementsAre("next"));
}

TEST_F(ConformanceOnKafka, WhatWouldComeBackAlteredIsRefused) {
  Create();
  const std::string with_zero("a\0b", 3);
  EXPECT_THAT(NewProducer()->Append({.topic = topic_, .headers = {{with_zero, "v"}}}),
              FailsWith(Reason::kUnsupported, "zero byte"));
  EXPECT_THAT(ReadAll(At(0)), IsEmpty());
  const auto consumer = NewConsumer({.group = group_});
  for (const std::string& metadata : {with_zero, std::string("\xff")})
    EXPECT_THAT(consumer->Commit({{At(0), 0, metadata}}), FailsWith(Reason::kUnsupported, "UTF-8"));
}

TEST_F(ConformanceOnKafka, DeletingOnlySomeOffsetsSaysSo) {
  Create();
  const TopicPartition old{Name("old"), 0};
  Must(admin().CreateTopic({.name = old.topic}));
  Must(NewConsumer({.group = group_})->Commit({{At(0), 0}, {old, 0}}));
  const auto member = Member();
  PollUntil({member.get()}, [&] { return !member->assignment().empty(); });
  const absl::Status deleted = admin().DeleteOffsets(group_, {At(0), old});
  EXPECT_EQ(ReasonOf(deleted), Reason::kGroupNotEmpty);
  EXPECT_TRUE(MayBeWritten(deleted));
}

}  // namespace
}  // namespace inlog::test
