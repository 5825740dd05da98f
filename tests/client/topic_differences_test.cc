// CreateTopicIfAbsent with IfDifferent::kFail.
#include "support/engine_fixture.h"

namespace inlog::test {
namespace {

TEST(CreatingATopicThatExists, FailsOnlyForARealDifference) {
  testing::Simulation sim({.brokers = 2});
  Admin& admin = sim.engine().admin();
  Must(admin.CreateTopicIfAbsent({.name = "t", .settings = {{"cleanup.policy", "compact,delete"}}},
                                 IfDifferent::kFail));
  const TopicDescription before = Must(admin.DescribeTopic("t"));
  // An empty text means that the specification matches.
  for (auto [spec, difference] : std::vector<std::pair<TopicSpec, std::string>>{
           {{}, ""},
           {{.durability = Durability::kPowerLoss}, ""},
           {{.settings = {{"cleanup.policy", "delete,compact"}}}, ""},
           {{.settings = {{"segment.ms", before.effective_settings.at("segment.ms")}}}, ""},
           {{.replica_assignment = {{2}}}, ""},
           {{.partitions = 2}, "the number of partitions is 1, not 2"},
           {{.replication_factor = 2}, "the replication factor is 1, not 2"},
           {{.replica_assignment = {{1, 2}, {2, 1}}}, "not 2; the replication factor"},
           {{.durability = Durability::kProcessCrash},
            "durability is power-loss, not process-crash"},
           {{.settings = {{"cleanup.policy", "delete"}}}, "cleanup.policy is"},
       }) {
    spec.name = "t";
    const absl::Status status = admin.CreateTopicIfAbsent(spec, IfDifferent::kFail);
    EXPECT_THAT(status,
                FailsWith(difference.empty() ? Reason::kNone : Reason::kTopicExists, difference));
  }
  EXPECT_EQ(Must(admin.DescribeTopic("t")).effective_settings, before.effective_settings);
}

}  // namespace
}  // namespace inlog::test
