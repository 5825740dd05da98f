// A simulated service that allows attaching, and has the topic "t" with two partitions.
#pragma once

#include "client/latch.h"
#include "transactions/helpers.h"

namespace inlog::test {

class Attaching : public ::testing::Test {
 protected:
  static constexpr absl::Duration kLong = absl::Minutes(1);

  Attaching() { Must(sim_.engine().admin().CreateTopic({.name = "t", .partitions = 2})); }

  testing::Process& Attach(const AttachOptions& options = {}) {
    return *Must(sim_.OpenOrAttach(options));
  }
  static void Fill(Cluster& cluster, const TopicPartition& partition, const Strings& values) {
    Write(*Must(cluster.NewProducer()), partition, values);
  }
  static std::unique_ptr<Consumer> Member(Cluster& cluster, RebalanceCallbacks callbacks = {}) {
    auto consumer = Must(cluster.NewConsumer({.group = "g", .max_poll_records = 1}));
    Must(consumer->Subscribe({"t"}, std::move(callbacks)));
    return consumer;
  }
  static Strings Next(Consumer& consumer) { return Values(Must(consumer.Poll(kLong))); }

  testing::Simulation sim_{{.engine = {.allow_attaching = true}}};
};

}  // namespace inlog::test
