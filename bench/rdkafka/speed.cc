// A plain librdkafka program with default settings. `compare` runs it on the real library and on
// the drop-in. Prints millions of messages a second, produced and consumed, and the milliseconds
// from creating a group's consumer to its first message. Usage: inlog_rdkafka_speed ADDRESS TOPIC
// MESSAGES BYTES
#include <librdkafka/rdkafka.h>

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <map>
#include <memory>
#include <random>
#include <string>
#include <vector>

namespace {

using Client = std::unique_ptr<rd_kafka_t, decltype(&rd_kafka_destroy)>;
using Clock = std::chrono::steady_clock;

void Require(bool holds, const char* what) {
  if (holds) return;
  std::fprintf(stderr, "inlog_rdkafka_speed: %s failed\n", what);
  std::exit(1);
}

double SecondsSince(Clock::time_point start) {
  return std::chrono::duration<double>(Clock::now() - start).count();
}

Client NewClient(rd_kafka_type_t type, const std::map<std::string, std::string>& settings) {
  rd_kafka_conf_t* const conf = rd_kafka_conf_new();
  for (const auto& [name, value] : settings)
    Require(rd_kafka_conf_set(conf, name.c_str(), value.c_str(), nullptr, 0) == RD_KAFKA_CONF_OK,
            "a setting");
  if (type == RD_KAFKA_PRODUCER) {
    rd_kafka_conf_set_dr_msg_cb(conf, [](rd_kafka_t*, const rd_kafka_message_t* report, void*) {
      Require(report->err == RD_KAFKA_RESP_ERR_NO_ERROR, "a delivery");
    });
  }
  return {rd_kafka_new(type, conf, nullptr, 0), rd_kafka_destroy};
}

// Returns the seconds taken. The keys spread the messages over the partitions.
double Produce(rd_kafka_t* producer, const std::string& topic, size_t messages, size_t bytes) {
  std::string values(bytes + 65536, '\0');
  std::ranges::generate(
      values, [random = std::mt19937(1)]() mutable { return static_cast<char>(random()); });
  rd_kafka_topic_t* const handle = rd_kafka_topic_new(producer, topic.c_str(), nullptr);
  const Clock::time_point start = Clock::now();
  for (size_t key = 0; key < messages; ++key) {
    while (rd_kafka_produce(handle, RD_KAFKA_PARTITION_UA, RD_KAFKA_MSG_F_COPY,
                            &values[key % 65536], bytes, &key, sizeof key, nullptr) != 0) {
      Require(rd_kafka_last_error() == RD_KAFKA_RESP_ERR__QUEUE_FULL, "producing");
      rd_kafka_poll(producer, 10);
    }
    rd_kafka_poll(producer, 0);
  }
  Require(rd_kafka_flush(producer, 120'000) == RD_KAFKA_RESP_ERR_NO_ERROR, "flushing");
  rd_kafka_topic_destroy(handle);
  return SecondsSince(start);
}

struct Consumed {
  double first_seconds = 0;
  double rest_seconds = 0;
};

Consumed Consume(const std::string& address, const std::string& topic, const std::string& group,
                 size_t messages) {
  Clock::time_point start = Clock::now();
  // With the default limit, the real library rests for a second whenever its queue is full.
  const Client consumer = NewClient(RD_KAFKA_CONSUMER, {{"bootstrap.servers", address},
                                                        {"group.id", group},
                                                        {"auto.offset.reset", "earliest"},
                                                        {"queued.min.messages", "10000000"},
                                                        {"queued.max.messages.kbytes", "2097151"}});
  rd_kafka_topic_partition_list_t* const topics = rd_kafka_topic_partition_list_new(1);
  rd_kafka_topic_partition_list_add(topics, topic.c_str(), RD_KAFKA_PARTITION_UA);
  Require(rd_kafka_subscribe(consumer.get(), topics) == RD_KAFKA_RESP_ERR_NO_ERROR, "subscribing");
  rd_kafka_topic_partition_list_destroy(topics);
  Consumed consumed;
  for (size_t count = 0; count < messages; ++count) {
    rd_kafka_message_t* const message = rd_kafka_consumer_poll(consumer.get(), 60'000);
    Require(message != nullptr && message->err == RD_KAFKA_RESP_ERR_NO_ERROR, "consuming");
    rd_kafka_message_destroy(message);
    if (count != 0) continue;
    consumed.first_seconds = SecondsSince(start);
    start = Clock::now();
  }
  consumed.rest_seconds = SecondsSince(start);
  return consumed;
}

}  // namespace

int main(int count, char** arguments) {
  Require(count == 5, "reading ADDRESS TOPIC MESSAGES BYTES");
  const std::string address = arguments[1];
  const std::string topic = arguments[2];
  const size_t messages = std::stoul(arguments[3]);
  const size_t bytes = std::stoul(arguments[4]);
  const Client producer = NewClient(RD_KAFKA_PRODUCER, {{"bootstrap.servers", address}});
  // The first message connects, or opens the directory.
  Produce(producer.get(), topic, 1, bytes);
  const double produced = Produce(producer.get(), topic, messages, bytes);
  const Consumed consumed = Consume(address, topic, topic, messages + 1);
  const double millions = static_cast<double>(messages) / 1e6;
  std::printf("%.3f %.3f %.2f\n", millions / produced, millions / consumed.rest_seconds,
              1e3 * consumed.first_seconds);
}
