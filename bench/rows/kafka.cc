// The connector against bare librdkafka, and the mirror against its two sides. These rows exist
// only under `tools/conformance inlog_bench_suite`, which starts a broker.
#include "inlog/kafka.h"

#include <librdkafka/rdkafka.h>

#include <cstdlib>

#include "absl/strings/str_cat.h"
#include "fixtures.h"
#include "row.h"

namespace inlog::bench {
namespace {

constexpr size_t kRecords = 2'000'000;
constexpr const char* kProduced = "produced, M/s";
constexpr const char* kConsumed = "consumed, M/s";
constexpr const char* kThere = "to Kafka, M/s";
constexpr const char* kBack = "from Kafka, M/s";

const char* Broker() { return std::getenv("INLOG_KAFKA"); }

template <typename Body>
double RateOf(Body body) {
  return kRecords / TimeMicroseconds(body);
}

// The topic kTopic on the broker, for as long as this lives.
struct Remote {
  Remote() {
    Must(cluster->admin().CreateTopic({.name = kTopic, .durability = Durability::kProcessCrash}));
  }
  ~Remote() { cluster->admin().DeleteTopic(kTopic).IgnoreError(); }

  const std::unique_ptr<Cluster> cluster = Must(kafka::Connect({{"bootstrap.servers", Broker()}}));
};

double Produce(Cluster& cluster) {
  const std::unique_ptr<Producer> producer = Must(cluster.NewProducer());
  RecordSource source({});
  Must(producer->AppendBatch(source.Next()));
  return RateOf([&] {
    for (size_t i = 1; i < kRecords; ++i) Must(producer->Send(source.Next().front()));
    Must(producer->Flush());
  });
}

double Consume(Cluster& cluster) {
  const std::unique_ptr<Consumer> consumer = NewReader(cluster);
  return RateOf([&] { PollRecords(*consumer, kRecords, absl::Minutes(1)); });
}

// Or whoever ran first would meet a broker whose code has yet to be compiled.
void WarmBroker() {
  static int runs_left = 2;
  for (; runs_left > 0; --runs_left) {
    const Remote remote;
    Produce(*remote.cluster);
    Consume(*remote.cluster);
  }
}

void Connector(benchmark::State& state) {
  WarmBroker();
  const Remote remote;
  for (auto _ : state) {
    state.counters[kProduced] = Produce(*remote.cluster);
    state.counters[kConsumed] = Consume(*remote.cluster);
  }
}

// With the connector's settings, where they bear on speed.
auto BareClient(rd_kafka_type_t type) {
  rd_kafka_conf_t* const conf = rd_kafka_conf_new();
  const Settings settings{{"bootstrap.servers", Broker()},
                          {"socket.nagle.disable", "true"},
                          {"log_level", "3"},
                          {"enable.idempotence", "true"},
                          {"linger.ms", "0"},
                          {"batch.size", "262144"},
                          {"batch.num.messages", "1000000"},
                          {"queue.buffering.max.messages", "262145"},
                          {"queue.buffering.max.kbytes", "32769"},
                          {"group.id", "bare"},
                          {"enable.auto.commit", "false"},
                          {"check.crcs", "true"},
                          {"fetch.wait.max.ms", "100"},
                          {"queued.min.messages", "1000000"},
                          {"queued.max.messages.kbytes", "131072"}};
  for (const auto& [name, value] : settings)
    Require(rd_kafka_conf_set(conf, name.c_str(), value.c_str(), nullptr, 0) == RD_KAFKA_CONF_OK,
            "a valid setting");
  rd_kafka_conf_set_dr_msg_cb(conf, [](rd_kafka_t*, const rd_kafka_message_t* message, void*) {
    Require(message->err == 0, "delivery");
  });
  return std::unique_ptr<rd_kafka_t, decltype(&rd_kafka_destroy)>(
      rd_kafka_new(type, conf, nullptr, 0), rd_kafka_destroy);
}

void Bare(benchmark::State& state) {
  const Remote remote;
  const auto producer = BareClient(RD_KAFKA_PRODUCER);
  const auto consumer = BareClient(RD_KAFKA_CONSUMER);
  const std::unique_ptr<rd_kafka_topic_t, decltype(&rd_kafka_topic_destroy)> topic(
      rd_kafka_topic_new(producer.get(), kTopic, nullptr), rd_kafka_topic_destroy);
  Payloads payloads;
  const auto send = [&](size_t count) {
    for (size_t i = 0; i < count; ++i) {
      char* const value = const_cast<char*>(payloads.Next(100).data());
      while (rd_kafka_produce(topic.get(), 0, RD_KAFKA_MSG_F_COPY, value, 100, nullptr, 0,
                              nullptr) != 0)
        rd_kafka_poll(producer.get(), 10);
      if (i % 1000 == 0) rd_kafka_poll(producer.get(), 0);
    }
    Require(rd_kafka_flush(producer.get(), 60'000) == 0, "a flush");
  };
  send(1);
  for (auto _ : state) {
    state.counters[kProduced] = RateOf([&] { send(kRecords - 1); });
    rd_kafka_topic_partition_list_t* const partitions = rd_kafka_topic_partition_list_new(1);
    rd_kafka_topic_partition_list_add(partitions, kTopic, 0)->offset = 0;
    rd_kafka_assign(consumer.get(), partitions);
    rd_kafka_topic_partition_list_destroy(partitions);
    state.counters[kConsumed] = RateOf([&] {
      for (size_t i = 0; i < kRecords; ++i) {
        rd_kafka_message_t* const message = rd_kafka_consumer_poll(consumer.get(), 60'000);
        Require(message != nullptr && message->err == 0, "all records to arrive");
        rd_kafka_message_destroy(message);
      }
    });
  }
}

double Copy(Cluster& from, Cluster& to) {
  Mirror mirror(from, to, {.topic = kTopic, .once = true});
  const double rate = RateOf([&] { Must(mirror.Run()); });
  Require(mirror.records_copied() == kRecords, "all records to be copied");
  return rate;
}

void Mirroring(benchmark::State& state) {
  WarmBroker();
  const Remote remote;
  Bed first(Durability::kPowerLoss);
  Bed second(Durability::kPowerLoss);
  Produce(first.engine());
  WarmMemory(kRecords * 220);
  for (auto _ : state) {
    state.counters[kThere] = Copy(first.engine(), *remote.cluster);
    state.counters[kBack] = Copy(*remote.cluster, second.engine());
  }
}

void SlowerSide(benchmark::State& state) {
  const Remote remote;
  Bed bed(Durability::kPowerLoss);
  WarmMemory(kRecords * 220);
  for (auto _ : state) {
    const double written = Produce(bed.engine());
    state.counters[kThere] = std::min(Consume(bed.engine()), Produce(*remote.cluster));
    state.counters[kBack] = std::min(Consume(*remote.cluster), written);
  }
}

const bool registered = [] {
  if (Broker() == nullptr) return false;
  const Registration connector({
      .name = "kafka/connector",
      .title = "Send and Poll on a Kafka broker on loopback, 100 B",
      .contenders = {{"inlog", 1, Connector}, {"librdkafka", 1, Bare}},
      .comparisons = {{kProduced, "inlog", "librdkafka", AtLeast(0.85)},
                      {kConsumed, "inlog", "librdkafka", AtLeast(0.85)}},
  });
  const Registration mirror({
      .name = "kafka/mirror",
      .title = "A mirror between a kPowerLoss topic and that broker, 100 B",
      .contenders = {{"inlog", 1, Mirroring}, {"slower side", 1, SlowerSide}},
      .comparisons = {{kThere, "inlog", "slower side", AtLeast(0.7)},
                      {kBack, "inlog", "slower side", AtLeast(0.7)}},
  });
  return true;
}();

}  // namespace
}  // namespace inlog::bench
