#include "nlohmann/json.hpp"
#include "rdkafka/fixture.h"

namespace inlog::test {
namespace {

using ::testing::ElementsAre;
using ::testing::IsEmpty;
using RdkafkaConsumer = RdkafkaTest;

const TopicPartition kFirst{"t", 0};

void AssignFirst(Handle& consumer, Offset offset = RD_KAFKA_OFFSET_INVALID) {
  EXPECT_EQ(rd_kafka_assign(consumer, MakeList({{kFirst, offset}}).get()), 0);
}

TEST_F(RdkafkaConsumer, TheTimerCommitsWhatWasHandedOverAndNotWhatWasFetched) {
  Append(kFirst, {"a", "b", "c"});
  const auto consumer = NewConsumer();
  AssignFirst(*consumer);
  EXPECT_THAT(consumer->Drain(1), ElementsAre("a"));
  EXPECT_EQ(consumer->Committed(kFirst), RD_KAFKA_OFFSET_INVALID);
  sim_.RunFor(absl::Seconds(6));
  EXPECT_EQ(consumer->Committed(kFirst), 1);
  EXPECT_EQ(rd_kafka_commit(*consumer, nullptr, 0), RD_KAFKA_RESP_ERR__NO_OFFSET);
}

TEST_F(RdkafkaConsumer, AnUnknownPartitionFailsACommitButTheOthersAreStored) {
  Append(kFirst, {"a"});
  const auto consumer = NewConsumer();
  EXPECT_EQ(rd_kafka_commit(*consumer, MakeList({{{"t", 9}, 1}, {kFirst, 42}}).get(), 0),
            RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART);
  EXPECT_EQ(consumer->Committed(kFirst), 42);
}

TEST_F(RdkafkaConsumer, AnOffsetOutsideTheLogFollowsAutoOffsetReset) {
  Append(kFirst, {"a", "b", "c"});
  Must(admin().DeleteRecords(kFirst, 1));
  const std::map<std::string, Strings> expected{
      {"earliest", {"b", "c"}}, {"latest", {}}, {"error", {"!_AUTO_OFFSET_RESET"}}};
  for (const auto& [policy, values] : expected) {
    for (const Offset offset : {0, 99}) {
      const auto consumer = NewConsumer({{"auto.offset.reset", policy}});
      AssignFirst(*consumer, offset);
      EXPECT_EQ(consumer->Drain(), values) << policy << " from " << offset;
    }
  }
}

TEST_F(RdkafkaConsumer, APauseOutlivesAnAssignmentAndLosesNothing) {
  Append(kFirst, {"a", "b", "c"});
  const auto consumer = NewConsumer();
  const List first = MakeList({{kFirst}});
  AssignFirst(*consumer);
  EXPECT_THAT(consumer->Drain(1), ElementsAre("a"));
  rd_kafka_pause_partitions(*consumer, first.get());
  EXPECT_THAT(consumer->Drain(), IsEmpty());
  rd_kafka_assign(*consumer, nullptr);
  AssignFirst(*consumer);
  EXPECT_THAT(consumer->Drain(), IsEmpty());
  rd_kafka_resume_partitions(*consumer, first.get());
  EXPECT_THAT(consumer->Drain(), ElementsAre("b", "c"));
}

TEST_F(RdkafkaConsumer, ASeekKeepsWhatWasStored) {
  Append(kFirst, {"a", "b"});
  const auto consumer = NewConsumer({{"enable.auto.offset.store", "false"}});
  AssignFirst(*consumer);
  consumer->Drain();
  EXPECT_EQ(rd_kafka_offsets_store(*consumer, MakeList({{kFirst, 1}}).get()), 0);
  EXPECT_EQ(TakeCode(rd_kafka_seek_partitions(*consumer, MakeList({{kFirst, 1}}).get(), -1)), 0);
  EXPECT_EQ(rd_kafka_commit(*consumer, nullptr, 0), 0);
  EXPECT_EQ(consumer->Committed(kFirst), 1);
  EXPECT_THAT(consumer->Drain(), ElementsAre("b"));
}

TEST_F(RdkafkaConsumer, AYieldLeavesNothingUnannouncedAndADestroyedQueueAnnouncesNothing) {
  Append(kFirst, {"a"});
  const auto consumer = NewConsumer();
  const List offsets = MakeList({{kFirst, 1}});
  int wakes = 0;
  rd_kafka_queue_t* const queue = rd_kafka_queue_new(*consumer);
  rd_kafka_queue_cb_event_enable(
      queue, [](rd_kafka_t*, void* count) { ++*static_cast<int*>(count); }, &wakes);
  rd_kafka_commit_queue(*consumer, offsets.get(), queue, nullptr, nullptr);
  sim_.RunFor(absl::Seconds(1));
  rd_kafka_queue_yield(queue);
  EXPECT_EQ(rd_kafka_queue_poll_callback(queue, 0), 1);
  sim_.Stop();
  rd_kafka_commit_queue(*consumer, offsets.get(), queue, nullptr, nullptr);
  rd_kafka_queue_destroy(queue);
  sim_.Reopen();
  sim_.RunFor(absl::Seconds(1));
  EXPECT_EQ(wakes, 1);
}

TEST_F(RdkafkaConsumer, ATransactionsMarkerMovesThePosition) {
  Append(kFirst, {});
  for (const char* reports_ends : {"true", "false"}) {
    const auto producer = Must(sim_.engine().NewProducer({.transactional_id = "x"}));
    Must(producer->BeginTransaction());
    const Offset offset =
        Must(producer->Append({.topic = "t", .partition = 0, .value = "a"})).offset;
    Must(producer->CommitTransaction());
    sim_.RunFor(absl::Seconds(5));
    const auto consumer =
        NewConsumer({{"enable.partition.eof", reports_ends}, {"group.id", reports_ends}});
    AssignFirst(*consumer, offset);
    EXPECT_EQ(consumer->Drain(),
              *reports_ends == 't' ? Strings({"a", "!_PARTITION_EOF"}) : Strings{"a"});
    EXPECT_EQ(rd_kafka_commit(*consumer, nullptr, 0), 0);
    EXPECT_EQ(consumer->Committed(kFirst), offset + 2);
  }
}

TEST_F(RdkafkaConsumer, APartitionsOwnFullQueueHoldsUpNoOtherPartition) {
  const Strings many(10, "x");
  Append(kFirst, many);
  const auto consumer =
      NewConsumer({{"queued.min.messages", "1"}, {"max.partition.fetch.bytes", "1"}});
  EXPECT_EQ(rd_kafka_assign(*consumer, MakeList({{kFirst, 0}, {{"t", 1}, 0}}).get()), 0);
  sim_.RunFor(absl::Seconds(1));
  // What was fetched before the queue is detached goes with it.
  rd_kafka_queue_t* const own = rd_kafka_queue_get_partition(*consumer, "t", 0);
  rd_kafka_queue_forward(own, nullptr);
  Append({"t", 1}, {"a", "b"});
  EXPECT_THAT(consumer->Drain(), ElementsAre("a", "b"));
  EXPECT_LT(rd_kafka_queue_length(own), many.size());
  for (Offset offset = 0; offset < std::ssize(many); ++offset) {
    const MessagePointer message(rd_kafka_consume_queue(own, 1000), rd_kafka_message_destroy);
    ASSERT_NE(message, nullptr);
    EXPECT_EQ(message->offset, offset);
  }
  rd_kafka_queue_destroy(own);
}

TEST_F(RdkafkaConsumer, ReadingGoesOnAfterAPowerCutAndInATopicThatIsCreatedAgain) {
  Append(kFirst, {"a", "b", "c"});
  const auto consumer = NewConsumer();
  AssignFirst(*consumer);
  EXPECT_THAT(consumer->Drain(1), ElementsAre("a"));
  sim_.PowerCut();
  sim_.RunFor(absl::Seconds(1));
  sim_.Reopen();
  EXPECT_THAT(consumer->Drain(), ElementsAre("b", "c"));
  Must(admin().DeleteTopic("t"));
  EXPECT_THAT(consumer->Drain(), ElementsAre("!UNKNOWN_TOPIC_OR_PART"));
  Append(kFirst, {"d", "e", "f", "g"});
  EXPECT_THAT(consumer->Drain(), ElementsAre("d", "e", "f", "g"));
}

TEST_F(RdkafkaConsumer, RecordsThatReuseTheOffsetsOfALostTailAreNotSkipped) {
  Must(admin().CreateTopic({.name = "t", .durability = Durability::kProcessCrash}));
  Append(kFirst, {"a"});
  sim_.RunFor(absl::Seconds(5));
  const auto consumer = NewConsumer({{"auto.offset.reset", "latest"}});
  AssignFirst(*consumer, 0);
  Append(kFirst, {"lost", "lost too"});
  EXPECT_THAT(consumer->Drain(3), ElementsAre("a", "lost", "lost too"));
  sim_.PowerCut(testing::Unsynced::kLost);
  sim_.Reopen();
  Append(kFirst, {"b", "c", "d"});
  EXPECT_THAT(consumer->Drain(), ElementsAre("b", "c", "d"));
}

TEST_F(RdkafkaConsumer, StatisticsHaveTheLag) {
  Append(kFirst, {"a", "b", "c"});
  const auto consumer = NewConsumer({{"statistics.interval.ms", "100"}}, [](rd_kafka_conf_t* conf) {
    rd_kafka_conf_set_events(conf, RD_KAFKA_EVENT_STATS);
  });
  AssignFirst(*consumer);
  consumer->Drain(1);
  sim_.RunFor(absl::Seconds(1));
  rd_kafka_queue_t* const queue = rd_kafka_queue_get_consumer(*consumer);
  rd_kafka_event_t* const event = rd_kafka_queue_poll(queue, 0);
  ASSERT_EQ(rd_kafka_event_type(event), RD_KAFKA_EVENT_STATS);
  const auto json = nlohmann::json::parse(rd_kafka_event_stats(event));
  EXPECT_EQ(json["topics"]["t"]["partitions"]["0"]["consumer_lag_stored"], 2);
  EXPECT_EQ(json["rxmsgs"], 1);
  rd_kafka_event_destroy(event);
  rd_kafka_queue_destroy(queue);
}

}  // namespace
}  // namespace inlog::test
