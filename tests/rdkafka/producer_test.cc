#include "rdkafka/fixture.h"

namespace inlog::test {
namespace {

using ::testing::ElementsAre;
using ::testing::IsEmpty;
using RdkafkaProducer = RdkafkaTest;

TEST_F(RdkafkaProducer, KeysGoWhereLibrdkafkaSendsThem) {
  const std::map<std::string, std::vector<int32_t>> expected{{"consistent_random", {3, 2, 10}},
                                                             {"murmur2_random", {4, 6, 9}},
                                                             {"fnv1a_random", {0, 0, 3}}};
  for (const auto& [partitioner, partitions] : expected) {
    Must(admin().CreateTopic({.name = partitioner, .partitions = 12}));
    const auto producer =
        NewProducer(partitioner == "consistent_random" ? Properties()
                                                       : Properties{{"partitioner", partitioner}});
    const Strings keys{"a", "o-1", "hello"};
    for (const std::string& key : keys)
      producer->Produce(partitioner, key, RD_KAFKA_PARTITION_UA, key.c_str());
    EXPECT_EQ(rd_kafka_flush(*producer, -1), 0);
    for (size_t i = 0; i < keys.size(); ++i)
      EXPECT_THAT(Stored({partitioner, partitions[i]}), ::testing::Contains(keys[i]))
          << partitioner;
  }
}

TEST_F(RdkafkaProducer, AMessageCountsAgainstTheQueueUntilItsReportIsServed) {
  const auto producer = NewProducer({{"queue.buffering.max.messages", "2"}});
  EXPECT_EQ(producer->Produce("t", "a", 0), 0);
  EXPECT_EQ(producer->Produce("t", "b", 0), 0);
  sim_.RunFor(absl::Seconds(1));
  EXPECT_THAT(Stored({"t", 0}), ElementsAre("a", "b"));
  EXPECT_THAT(producer->reports, IsEmpty());
  EXPECT_EQ(producer->Produce("t", "c", 0), RD_KAFKA_RESP_ERR__QUEUE_FULL);
  rd_kafka_poll(*producer, 0);
  EXPECT_THAT(producer->reports, ElementsAre("a@0", "b@1"));
  EXPECT_EQ(rd_kafka_outq_len(*producer), 0);
}

TEST_F(RdkafkaProducer, OneFailureDoesNotFailTheNextMessage) {
  Must(admin().CreateTopic({.name = "t", .settings = {{"max.message.bytes", "4"}}}));
  const auto producer = NewProducer();
  for (const char* value : {"a", "too long", "b"}) producer->Produce("t", value, 0);
  producer->Produce("t", "c", 7);
  producer->Produce("bad name", "d");
  rd_kafka_flush(*producer, -1);
  EXPECT_THAT(producer->reports, ElementsAre("a@0", "too long!MSG_SIZE_TOO_LARGE", "b@1",
                                             "c!_UNKNOWN_PARTITION", "d!TOPIC_EXCEPTION"));
  EXPECT_EQ(producer->Produce("t", "e", 7), RD_KAFKA_RESP_ERR__UNKNOWN_PARTITION);
  Must(admin().AddPartitions("t", 8));
  sim_.RunFor(absl::Seconds(2));
  EXPECT_EQ(producer->Produce("t", "e", 7), 0);
  rd_kafka_flush(*producer, -1);
  EXPECT_EQ(producer->reports.back(), "e@0");
}

TEST_F(RdkafkaProducer, MessagesThatAreFlushedAsOneBatchAreRefusedTogether) {
  Must(admin().CreateTopic({.name = "t", .settings = {{"cleanup.policy", "compact"}}}));
  const auto producer = NewProducer({{"linger.ms", "1000"}});
  for (const char* key : {static_cast<const char*>(nullptr), "k"}) {
    producer->Produce("t", "a", 0, "k");
    producer->Produce("t", "b", 0, key);
    rd_kafka_flush(*producer, -1);
  }
  EXPECT_THAT(producer->reports, ElementsAre("a!INVALID_RECORD", "b!INVALID_RECORD", "a@0", "b@1"));
}

TEST_F(RdkafkaProducer, MessagesWaitInOrderThroughAnOutageOrTimeOut) {
  const auto patient = NewProducer();
  const auto hasty = NewProducer({{"message.timeout.ms", "2000"}});
  patient->Produce("t", "a", 0);
  rd_kafka_flush(*patient, -1);
  sim_.PowerCut();
  for (const char* value : {"b", "c"}) {
    patient->Produce("t", value, 0);
    sim_.RunFor(absl::Milliseconds(130));
  }
  hasty->Produce("t", "late", 0);
  EXPECT_EQ(rd_kafka_flush(*hasty, 5000), 0);
  EXPECT_THAT(hasty->reports, ElementsAre("late!_MSG_TIMED_OUT"));
  sim_.Reopen();
  patient->Produce("t", "d", 0);
  EXPECT_EQ(rd_kafka_flush(*patient, 5000), 0);
  EXPECT_THAT(Stored({"t", 0}), ElementsAre("a", "b", "c", "d"));
  EXPECT_THAT(patient->errors, ElementsAre("_ALL_BROKERS_DOWN"));
}

TEST_F(RdkafkaProducer, AnIdempotentProducerNeverWritesAMessageTwice) {
  for (const char* is_idempotent : {"true", "false"}) {
    const auto producer = NewProducer({{"enable.idempotence", is_idempotent}});
    sim_.LoseAcknowledgement();
    producer->Produce(is_idempotent, "a", 0);
    rd_kafka_flush(*producer, -1);
    EXPECT_THAT(producer->reports,
                ElementsAre(*is_idempotent == 't' ? "a!REQUEST_TIMED_OUT" : "a@1"));
  }
  EXPECT_THAT(Stored({"true", 0}), ElementsAre("a"));
}

TEST_F(RdkafkaProducer, AGaplessProducerStopsAtAMessageThatHasFailed) {
  const auto producer =
      NewProducer({{"enable.idempotence", "true"}, {"enable.gapless.guarantee", "true"}});
  sim_.LoseAcknowledgement();
  producer->Produce("t", "a", 0);
  rd_kafka_flush(*producer, -1);
  EXPECT_EQ(producer->Produce("t", "b", 0), RD_KAFKA_RESP_ERR__FATAL);
  EXPECT_EQ(rd_kafka_fatal_error(*producer, nullptr, 0), RD_KAFKA_RESP_ERR__GAPLESS_GUARANTEE);
}

TEST_F(RdkafkaProducer, PurgeReportsWhatIsUnsent) {
  const auto producer = NewProducer({{"linger.ms", "60000"}});
  producer->Produce("t", "a");
  EXPECT_EQ(rd_kafka_purge(*producer, RD_KAFKA_PURGE_F_QUEUE), 0);
  rd_kafka_poll(*producer, 0);
  EXPECT_THAT(producer->reports, ElementsAre("a!_PURGE_QUEUE"));
}

TEST_F(RdkafkaProducer, TheTransactionsTimeoutStartsWithItsFirstMessage) {
  const auto producer = NewProducer({{"transactional.id", "x"}});
  EXPECT_EQ(producer->Produce("t", "early", 0), RD_KAFKA_RESP_ERR__STATE);
  EXPECT_EQ(TakeCode(rd_kafka_init_transactions(*producer, -1)), 0);
  EXPECT_EQ(TakeCode(rd_kafka_begin_transaction(*producer)), 0);
  sim_.RunFor(absl::Minutes(5));
  producer->Produce("t", "a", 0);
  EXPECT_EQ(TakeCode(rd_kafka_commit_transaction(*producer, -1)), 0);
  EXPECT_THAT(Stored({"t", 0}), ElementsAre("a"));
}

TEST_F(RdkafkaProducer, AFailedMessageMakesItsTransactionAbortable) {
  const auto producer = NewProducer({{"transactional.id", "x"}});
  EXPECT_EQ(TakeCode(rd_kafka_init_transactions(*producer, -1)), 0);
  for (const int32_t partition : {9, 0}) {
    EXPECT_EQ(TakeCode(rd_kafka_begin_transaction(*producer)), 0);
    producer->Produce("t", std::to_string(partition), 0);
    producer->Produce("t", "second", partition);
    rd_kafka_error_t* const error = rd_kafka_commit_transaction(*producer, -1);
    EXPECT_EQ(rd_kafka_error_txn_requires_abort(error), partition == 9);
    if (TakeCode(error) != 0) {
      EXPECT_EQ(TakeCode(rd_kafka_abort_transaction(*producer, -1)), 0);
    }
  }
  EXPECT_THAT(Stored({"t", 0}), ElementsAre("0", "second"));
}

TEST_F(RdkafkaProducer, AFencedProducerStaysFencedInTheNextEngine) {
  const auto zombie = NewProducer({{"transactional.id", "x"}});
  const auto heir = NewProducer({{"transactional.id", "x"}});
  for (const Handle* producer : {zombie.get(), heir.get()})
    EXPECT_EQ(TakeCode(rd_kafka_init_transactions(*producer, -1)), 0);
  sim_.KillProcess();
  sim_.Reopen();
  for (Handle* producer : {zombie.get(), heir.get()}) {
    EXPECT_EQ(TakeCode(rd_kafka_begin_transaction(*producer)), 0);
    producer->Produce("t", producer == heir.get() ? "heir" : "zombie", 0);
    EXPECT_EQ(TakeCode(rd_kafka_commit_transaction(*producer, -1)),
              producer == heir.get() ? 0 : RD_KAFKA_RESP_ERR__FENCED);
  }
  EXPECT_THAT(Stored({"t", 0}), ElementsAre("heir"));
}

TEST_F(RdkafkaProducer, AFencedProducerIsFatal) {
  const auto zombie = NewProducer({{"transactional.id", "x"}});
  const auto heir = NewProducer({{"transactional.id", "x"}});
  for (const Handle* producer : {zombie.get(), heir.get()})
    EXPECT_EQ(TakeCode(rd_kafka_init_transactions(*producer, -1)), 0);
  EXPECT_EQ(TakeCode(rd_kafka_begin_transaction(*zombie)), 0);
  zombie->Produce("t", "a", 0);
  rd_kafka_error_t* const error = rd_kafka_commit_transaction(*zombie, -1);
  EXPECT_TRUE(rd_kafka_error_is_fatal(error));
  EXPECT_EQ(TakeCode(error), RD_KAFKA_RESP_ERR__FENCED);
  EXPECT_THAT(zombie->errors, ElementsAre("_FATAL"));
  EXPECT_EQ(zombie->Produce("t", "b", 0), RD_KAFKA_RESP_ERR__FATAL);
}

}  // namespace
}  // namespace inlog::test
