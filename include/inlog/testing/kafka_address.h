// Runs a program that is written on librdkafka inside a Simulation or a TestCluster. Link
// inlog::rdkafka in place of librdkafka. docs/librdkafka.md is the guide.
#pragma once

#include <string>
#include <string_view>

#include "inlog/testing/harness.h"

namespace inlog::testing {

// A value for bootstrap.servers. A handle that is configured with it before rd_kafka_new() takes
// its clocks, threads and random numbers from the harness. Destroy such handles before the harness.
//
// `settings` are those of a broker, such as "num.partitions=4&auto.create.topics.enable=false". One
// that is not valid stops the process with a message.
class KafkaAddress {
 public:
  // The program is on another machine. It survives every kill and power cut, finds the cluster
  // down, and connects again after Harness::Reopen().
  explicit KafkaAddress(Harness& harness, std::string_view settings = "");
  // The program dies with `client`, and so also with the process. From then on nothing is written
  // or committed, and its handles report a fatal error. The program must then return.
  KafkaAddress(Harness& harness, Client& client, std::string_view settings = "");
  KafkaAddress(const KafkaAddress&) = delete;
  KafkaAddress& operator=(const KafkaAddress&) = delete;
  // Handles that exist keep working.
  ~KafkaAddress();

  const std::string& text() const { return text_; }

 private:
  std::string text_;
};

}  // namespace inlog::testing
