// The drop-in for librdkafka under many threads, for ThreadSanitizer.
#include <gtest/gtest.h>
#include <librdkafka/rdkafka.h>

#include <atomic>
#include <map>
#include <mutex>
#include <set>
#include <thread>
#include <vector>

#include "support/temp_directory.h"

namespace inlog::test {
namespace {

rd_kafka_t* NewKafkaHandle(rd_kafka_type_t type,
                           const std::map<std::string, std::string>& settings) {
  rd_kafka_conf_t* const conf = rd_kafka_conf_new();
  for (const auto& [name, value] : settings)
    EXPECT_EQ(rd_kafka_conf_set(conf, name.c_str(), value.c_str(), nullptr, 0), RD_KAFKA_CONF_OK);
  rd_kafka_conf_set_dr_msg_cb(conf, [](rd_kafka_t*, const rd_kafka_message_t* report, void*) {
    EXPECT_EQ(report->err, 0);
  });
  rd_kafka_conf_set_stats_cb(conf, [](rd_kafka_t*, char*, size_t, void*) { return 0; });
  return rd_kafka_new(type, conf, nullptr, 0);
}

// Two threads poll one member, which pauses, resumes and commits, until it has had `quota`
// messages.
void ConsumeOnTwoThreads(rd_kafka_t* member, int quota, const std::function<bool(int)>& note) {
  rd_kafka_poll_set_consumer(member);
  rd_kafka_topic_partition_list_t* const topics = rd_kafka_topic_partition_list_new(1);
  rd_kafka_topic_partition_list_add(topics, "t", -1);
  EXPECT_EQ(rd_kafka_subscribe(member, topics), 0);
  rd_kafka_topic_partition_list_destroy(topics);
  std::atomic<int> left = quota;
  const auto poll = [&] {
    while (left > 0 && note(-1)) {
      rd_kafka_message_t* const message = rd_kafka_consumer_poll(member, 10);
      if (message == nullptr) continue;
      if (message->err == 0) note(std::stoi(static_cast<const char*>(message->payload)));
      rd_kafka_message_destroy(message);
      if (--left % 100 != 0) continue;
      rd_kafka_topic_partition_list_t* held = nullptr;
      rd_kafka_assignment(member, &held);
      rd_kafka_pause_partitions(member, held);
      rd_kafka_commit(member, nullptr, left % 200);
      rd_kafka_resume_partitions(member, held);
      rd_kafka_topic_partition_list_destroy(held);
    }
  };
  const std::jthread second(poll);
  poll();
}

TEST(RdkafkaStress, NoMessageIsLostWhileMembersComeAndGo) {
  constexpr int kMessages = 6000;
  const TempDirectory temp;
  const std::string address = "inlog://" + (temp / "data") + "?num.partitions=4";
  rd_kafka_t* const producer =
      NewKafkaHandle(RD_KAFKA_PRODUCER, {{"bootstrap.servers", address},
                                         {"queue.buffering.max.messages", "200"},
                                         {"linger.ms", "0"},
                                         {"statistics.interval.ms", "5"}});
  for (const char* strategy : {"range", "cooperative-sticky"}) {
    std::mutex mutex;
    std::set<int> seen;
    const auto note = [&](int number) {
      const std::lock_guard lock(mutex);
      if (number >= 0) seen.insert(number);
      return seen.size() < kMessages;
    };
    std::vector<std::jthread> threads;
    for (int first = 0; first < 2 && *strategy == 'r'; ++first) {
      threads.emplace_back([=] {
        for (int number = first; number < kMessages; number += 2) {
          const std::string text = std::to_string(number);
          while (rd_kafka_producev(producer, RD_KAFKA_VTYPE_TOPIC, "t", RD_KAFKA_VTYPE_KEY,
                                   text.data(), text.size(), RD_KAFKA_VTYPE_VALUE, text.data(),
                                   text.size(), RD_KAFKA_VTYPE_MSGFLAGS, RD_KAFKA_MSG_F_COPY,
                                   RD_KAFKA_VTYPE_END) == RD_KAFKA_RESP_ERR__QUEUE_FULL)
            rd_kafka_poll(producer, 1);
        }
        EXPECT_EQ(rd_kafka_flush(producer, 60'000), 0);
      });
    }
    for (const int quota : {300, 700}) {
      threads.emplace_back([&, quota] {
        while (note(-1)) {
          rd_kafka_t* const member =
              NewKafkaHandle(RD_KAFKA_CONSUMER, {{"bootstrap.servers", address},
                                                 {"group.id", strategy},
                                                 {"auto.offset.reset", "earliest"},
                                                 {"partition.assignment.strategy", strategy},
                                                 {"queued.min.messages", "50"},
                                                 {"auto.commit.interval.ms", "3"},
                                                 {"statistics.interval.ms", "5"},
                                                 {"log_level", "3"}});
          ConsumeOnTwoThreads(member, quota, note);
          rd_kafka_destroy(member);
        }
      });
    }
    threads.clear();
    EXPECT_EQ(*seen.rbegin(), kMessages - 1);
  }
  rd_kafka_destroy(producer);
  EXPECT_EQ(rd_kafka_thread_cnt(), 0);
}

}  // namespace
}  // namespace inlog::test
