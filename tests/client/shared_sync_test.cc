#include <gmock/gmock.h>

#include "inlog/status.h"
#include "inlog/testing/simulation.h"
#include "support/status.h"

namespace inlog::test {
namespace {

TEST(SharedSync, WaitersAreServedWhenTheOneWhoWouldSyncNextTimesOut) {
  testing::Simulation sim({.engine = {.sync_interval = absl::Hours(1)}});
  ASSERT_OK(sim.engine().admin().CreateTopic({.name = "t"}));
  ASSERT_OK_AND_ASSIGN(const auto producer, sim.engine().NewProducer());
  ASSERT_OK(producer->Append({.topic = "t"}));
  sim.disk().Slow(absl::Seconds(10));

  std::vector<absl::StatusCode> outcomes;
  const absl::Duration patient = absl::InfiniteDuration();
  for (const absl::Duration timeout : {patient, absl::Seconds(5), patient, patient}) {
    sim.Spawn([&, timeout] {
      const absl::Status status = producer->Append({.topic = "t"}, {.timeout = timeout}).status();
      outcomes.push_back(status.code());
    });
    sim.RunFor(absl::Seconds(1));
  }
  sim.RunFor(absl::Seconds(17));
  using enum absl::StatusCode;
  EXPECT_THAT(outcomes, ::testing::ElementsAre(kDeadlineExceeded, kOk, kOk, kOk));
  sim.Stop();
}

}  // namespace
}  // namespace inlog::test
