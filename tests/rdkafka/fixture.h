// Helpers for tests that call the drop-in as a program would, through librdkafka's C interface.
#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <librdkafka/rdkafka.h>

#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "inlog/testing/gtest.h"
#include "inlog/testing/kafka_address.h"
#include "inlog/testing/simulation.h"
#include "support/must.h"

namespace inlog::test {

using Strings = std::vector<std::string>;
using Properties = std::map<std::string, std::string>;
using List =
    std::unique_ptr<rd_kafka_topic_partition_list_t, void (*)(rd_kafka_topic_partition_list_t*)>;
using MessagePointer = std::unique_ptr<rd_kafka_message_t, void (*)(rd_kafka_message_t*)>;

// Each entry's offset goes into the list too.
List MakeList(const std::vector<CommittedOffset>& entries);
// The code of `error`, which this destroys.
rd_kafka_resp_err_t TakeCode(rd_kafka_error_t* error);

// An rd_kafka_t whose callbacks write down what they are told.
class Handle {
 public:
  // `configure` runs last, and can replace the callbacks.
  Handle(rd_kafka_type_t type, const Properties& properties,
         const std::function<void(rd_kafka_conf_t*)>& configure = nullptr);
  Handle(const Handle&) = delete;
  Handle& operator=(const Handle&) = delete;
  ~Handle() { rd_kafka_destroy(handle_); }

  // NOLINTNEXTLINE(google-explicit-constructor)
  operator rd_kafka_t*() const { return handle_; }

  rd_kafka_resp_err_t Produce(const std::string& topic, const std::string& value,
                              int32_t partition = RD_KAFKA_PARTITION_UA, const char* key = nullptr);
  void Subscribe(const Strings& topics);
  MessagePointer Poll(int timeout_ms = 1000);
  // Polls until a poll times out, or there are `limit`. Returns the values, and "!NAME" for errors.
  Strings Drain(size_t limit = SIZE_MAX, int timeout_ms = 1000);
  Offset Committed(const TopicPartition& partition);

  // "value@offset", or "value!NAME".
  Strings reports;
  // "+0 1" for an assignment and "-0 1" for a revocation, with " lost" after it if it was lost.
  Strings rebalances;
  Strings errors;
  // Only with log.queue, or in a simulation, may a test read this while the handle lives.
  Strings log;

 private:
  rd_kafka_t* handle_ = nullptr;
};

// A simulation, whose topics get four partitions on their first use.
class RdkafkaTest : public ::testing::Test {
 protected:
  explicit RdkafkaTest(int32_t brokers = 1) : sim_({.brokers = brokers}) {}

  Admin& admin() { return sim_.engine().admin(); }
  // Adds the address. A consumer is in the group "g", and starts at the earliest offset.
  std::unique_ptr<Handle> NewProducer(Properties properties = {});
  std::unique_ptr<Handle> NewConsumer(
      Properties properties = {}, const std::function<void(rd_kafka_conf_t*)>& configure = nullptr);
  // These two use inlog's own API.
  void Append(const TopicPartition& partition, const Strings& values);
  Strings Stored(const TopicPartition& partition);

  testing::Simulation sim_;
  testing::KafkaAddress address_{sim_, "num.partitions=4"};
};

}  // namespace inlog::test
