// A simulation with three brokers and the partition t-0, for tests that are told as scripts.
#pragma once

#include <string>
#include <vector>

#include "inlog/testing/gtest.h"
#include "inlog/testing/read_topic.h"
#include "inlog/testing/simulation.h"
#include "simulation/replica_files.h"
#include "support/status.h"

namespace inlog::testing {

inline const TopicPartition kT0{"t", 0};

class ReplicaScript : public Simulation {
 public:
  explicit ReplicaScript(const std::vector<BrokerId>& replicas, Settings settings = {},
                         uint64_t seed = 1)
      : Simulation({.seed = seed, .brokers = 3}) {
    EXPECT_OK(admin().CreateTopic(
        {.name = "t", .settings = std::move(settings), .replica_assignment = {replicas}}));
  }

  Admin& admin() { return engine().admin(); }
  PartitionDescription State() { return admin().DescribeTopic("t").value().partitions.at(0); }
  absl::StatusOr<Receipt> Append(std::string_view value, Acks acks = Acks::kAll,
                                 const AppendOptions& options = {}) {
    const auto producer = engine().NewProducer({.acks = acks}).value();
    return producer->Append({.topic = "t", .value = value}, options);
  }
  absl::StatusOr<Records> Read() { return ReadTopic(engine(), "t"); }

  void Isolate(BrokerId broker) {
    for (const BrokerId other : {1, 2, 3}) CutLink(broker, other);
  }
  // Mends the links and starts every broker. All replicas must then rejoin, and be the same.
  void Settle() {
    MendLinks();
    for (const BrokerId broker : {1, 2, 3}) EXPECT_OK(engine().StartBroker(broker));
    EXPECT_OK(engine().AwaitInSync(absl::Minutes(1)));
    EXPECT_OK(RunUntilIdle());
    EXPECT_EQ(State().in_sync, State().replicas);
    EXPECT_EQ(scenario::FindDisagreement(disk(), "t", State()).value_or(""), "");
  }

  static std::string Log(BrokerId broker) {
    return scenario::ReplicaDirectory(broker, kT0) + "/00000000000000000000.log";
  }
};

}  // namespace inlog::testing
