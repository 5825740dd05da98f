// A crash while compaction replaces a segment is no damage, so verify has nothing to report.
#include "support/directory_fixture.h"

namespace inlog::test {
namespace {

using ::testing::IsEmpty;

// With a power cut, or only a kill.
using InterruptedCompaction = ::testing::TestWithParam<bool>;
INSTANTIATE_TEST_SUITE_P(, InterruptedCompaction, ::testing::Bool(),
                         [](const auto& row) { return row.param ? "PowerCut" : "Kill"; });

TEST_P(InterruptedCompaction, LeavesNothingForVerifyToFind) {
  bool finished = false;
  for (int64_t skip = 0; !finished && !HasFailure(); ++skip) {
    SCOPED_TRACE(skip);
    testing::Simulation sim({.seed = static_cast<uint64_t>(skip)});
    Must(sim.engine().admin().CreateTopic(
        {.name = "t", .settings = {{"segment.bytes", "300"}, {"index.interval.bytes", "1"}}}));
    const auto producer = Must(sim.engine().NewProducer());
    for (int i = 0; i < 16; ++i) {
      const std::string value = std::to_string(i);
      Must(producer->Append({.topic = "t", .key = i % 3 == 0 ? value : "same", .value = value}));
    }
    // Larger segments from now on, so that compaction merges some.
    Must(sim.engine().admin().AlterTopic("t", {{"segment.bytes", "700"}}));
    sim.Reopen();
    const testing::DiskPoint point{
        .path = "broker-1/t-0", .op = testing::DiskOp::kChange, .skip = skip};
    GetParam() ? sim.PowerCutAt(point) : sim.KillProcessAt(point);
    finished = sim.engine().admin().AlterTopic("t", {{"cleanup.policy", "compact"}}).ok() &&
               sim.engine().Clean("t").ok() && sim.alive();
    sim.disk().Heal();
    sim.KillProcess();

    for (const bool read_only : {true, false}) {
      sim.engine_options().read_only = read_only;
      sim.Reopen();
      EXPECT_THAT(Must(sim.engine().Verify()).findings, IsEmpty());
      EXPECT_THAT(sim.engine().RecentEvents(),
                  ::testing::Each(::testing::Field(&Event::kind, Event::Kind::kRecovered)));
      EXPECT_THAT(ValuesIn(sim.engine(), kT0),
                  ::testing::IsSupersetOf({"0", "3", "6", "9", "12", "14", "15"}));
    }
    Must(sim.engine().Clean("t"));
    EXPECT_THAT(sim.disk().Files("broker-1/t-0", ".replacing"), IsEmpty());
  }
}

}  // namespace
}  // namespace inlog::test
