// An exactly-once program on librdkafka's interface, under drawn faults. Its output must have each
// input that was acknowledged, once and in order, and the same seed must give the same run.
#include "rdkafka/fixture.h"

namespace inlog::test {
namespace {

// Copies "in" to "out" in transactions. Returns when it is stopped, or when it must start afresh.
void CopyExactlyOnce(Handle& consumer, Handle& producer, const bool& stopping) {
  if (TakeCode(rd_kafka_init_transactions(producer, 5000)) != 0) return;
  consumer.Subscribe({"in"});
  while (!stopping) {
    const MessagePointer input = consumer.Poll(200);
    if (input == nullptr) continue;
    if (input->err != 0 || TakeCode(rd_kafka_begin_transaction(producer)) != 0) return;
    producer.Produce("out", std::string(static_cast<char*>(input->payload), input->len),
                     input->partition);
    rd_kafka_consumer_group_metadata_t* const member = rd_kafka_consumer_group_metadata(consumer);
    const List offsets = MakeList({{{"in", input->partition}, input->offset + 1}});
    const rd_kafka_resp_err_t added =
        TakeCode(rd_kafka_send_offsets_to_transaction(producer, offsets.get(), member, 5000));
    rd_kafka_consumer_group_metadata_destroy(member);
    if (added != 0 || TakeCode(rd_kafka_commit_transaction(producer, 5000)) != 0) return;
  }
}

class FaultyRun {
 public:
  explicit FaultyRun(uint64_t seed) : sim_({.seed = seed, .brokers = seed % 2 == 0 ? 3 : 1}) {
    for (const char* topic : {"in", "out"})
      Must(sim_.engine().admin().CreateTopic(
          {.name = topic, .partitions = 3, .replication_factor = seed % 2 == 0 ? 3 : 1}));
  }

  // Returns the hash of the trace.
  uint64_t Play() {
    std::vector<std::shared_ptr<Task>> copiers;
    for (const char* id : {"x", "y"})
      copiers.push_back(Must(outside_->Spawn(id, [this, id] { KeepCopying(id); })));
    Handle feeder(RD_KAFKA_PRODUCER,
                  {{"bootstrap.servers", address_.text()}, {"enable.idempotence", "true"}});
    for (int number = 100; number < 130; ++number) {
      feeder.Produce("in", std::to_string(number), number % 3);
      if (sim_.Random(6) == 0) InjectFault();
      sim_.RunFor(absl::Milliseconds(sim_.Random(20)));
      if (!sim_.alive() && sim_.Random(2) == 0) sim_.Reopen();
    }
    // This also ends the faults that have yet to strike.
    sim_.Reopen();
    EXPECT_EQ(rd_kafka_flush(feeder, -1), 0);
    for (int tries = 0; tries < 200 && Contents("out").size() < Contents("in").size(); ++tries)
      sim_.RunFor(absl::Seconds(1));
    sim_.RunFor(absl::Seconds(1));
    stopping_ = true;
    for (const std::shared_ptr<Task>& copier : copiers) copier->Join();

    const Strings input = Contents("in");
    EXPECT_EQ(Contents("out"), input);
    for (const std::string& report : feeder.reports) {
      const auto copies = std::ranges::count(input, report.substr(0, 3));
      EXPECT_TRUE(report[3] == '@' ? copies == 1 : copies <= 1)
          << report << " is stored " << copies << " times";
    }
    EXPECT_GT(input.size(), 10U);
    return sim_.trace_hash();
  }

 private:
  void KeepCopying(const char* id) {
    const char* const strategy = sim_.seed() % 4 < 2 ? "range" : "cooperative-sticky";
    while (!stopping_) {
      // Some lives of the program can be killed, and the others outlive the cluster.
      std::optional<testing::KafkaAddress> mortal;
      if (sim_.alive() && sim_.Random(2) == 0)
        mortal.emplace(sim_, *(victim_ = &sim_.NewClient(id)));
      const std::string address = (mortal ? *mortal : address_).text();
      Handle consumer(RD_KAFKA_CONSUMER, {{"bootstrap.servers", address},
                                          {"group.id", "copiers"},
                                          {"auto.offset.reset", "earliest"},
                                          {"enable.auto.commit", "false"},
                                          {"session.timeout.ms", "2000"},
                                          {"partition.assignment.strategy", strategy}});
      Handle producer(RD_KAFKA_PRODUCER,
                      {{"bootstrap.servers", address}, {"transactional.id", id}});
      CopyExactlyOnce(consumer, producer, stopping_);
      outside_->Sleep(absl::Milliseconds(20)).IgnoreError();
    }
  }

  void InjectFault() {
    if (!sim_.alive()) return;
    const auto skip = static_cast<int64_t>(sim_.Random(4));
    switch (sim_.Random(6)) {
      case 0:
        return sim_.PowerCut();
      case 1:
        return sim_.KillProcessAtStep({testing::kBeforeCommit, skip});
      case 2:
        return sim_.PowerCutAtStep({testing::kAfterCommit, skip});
      case 3:
        return sim_.LoseAcknowledgement(skip);
      case 4:
        return sim_.MoveLeader({skip % 2 == 0 ? "in" : "out", 0}).status().IgnoreError();
      default:
        return victim_ != nullptr ? victim_->KillAt({.skip = skip}) : void();
    }
  }

  Strings Contents(const std::string& topic) {
    const std::unique_ptr<Consumer> reader = Must(sim_.engine().NewConsumer());
    Strings values;
    for (int32_t partition = 0; partition < 3; ++partition) {
      const Records records = Must(reader->Read({topic, partition}, {0, INT64_MAX}));
      for (const RecordView& record : records) values.emplace_back(*record.value);
    }
    return values;
  }

  testing::Simulation sim_;
  const testing::KafkaAddress address_{sim_};
  const std::shared_ptr<Scheduler> outside_ = sim_.outside_scheduler();
  testing::Client* victim_ = nullptr;
  bool stopping_ = false;
};

TEST(RdkafkaFaults, ACopierIsExactlyOnce) {
  const char* const count = std::getenv("INLOG_RDKAFKA_SEEDS");
  testing::ForEachSeed({.count = count != nullptr ? std::stoul(count) : 24},
                       [](uint64_t seed) { FaultyRun(seed).Play(); });
}

TEST(RdkafkaFaults, ASeedReplaysExactly) {
  const uint64_t first = FaultyRun(1).Play();
  EXPECT_NE(FaultyRun(3).Play(), first);
  EXPECT_EQ(FaultyRun(1).Play(), first);
}

}  // namespace
}  // namespace inlog::test
