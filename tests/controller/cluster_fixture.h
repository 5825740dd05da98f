// An engine with three brokers, on real files and in the simulator.
#pragma once

#include "absl/strings/str_cat.h"
#include "support/engine_fixture.h"

namespace inlog::test {

using Brokers = std::vector<BrokerId>;

class ClusterFixture : public EngineFixture {
 protected:
  ClusterFixture() : EngineFixture(3) {}

  // Topic "t", with one partition on these brokers.
  void CreateOn(const Brokers& brokers, Settings settings = {}) {
    Must(admin().CreateTopic(
        {.name = "t", .settings = std::move(settings), .replica_assignment = {brokers}}));
  }
  std::vector<PartitionDescription> Partitions() {
    return Must(admin().DescribeTopic("t")).partitions;
  }
  PartitionDescription First() { return Partitions().at(0); }
  void Settle() { Must(engine().AwaitInSync(absl::Minutes(1))); }

  // The segments of t-0 on one broker, end to end, without what is only reserved.
  std::string LogOn(BrokerId broker) {
    const std::string directory = absl::StrCat("broker-", broker, "/t-0/");
    std::string bytes;
    for (const std::string& name : FileNames(directory, ".log")) {
      bytes += ReadFile(directory + name);
      bytes.erase(bytes.find_last_not_of('\0') + 1);
    }
    return bytes;
  }
};

#define INLOG_TEST_CLUSTER_IN_BOTH_WORLDS(suite) \
  class suite : public ClusterFixture {};        \
  INSTANTIATE_TEST_SUITE_P(, suite, ::testing::Values(World::kReal, World::kSimulated))

}  // namespace inlog::test
