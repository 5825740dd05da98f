#include <gmock/gmock.h>

#include "inlog/status.h"
#include "inlog/testing/simulation.h"
#include "support/status.h"

namespace inlog::test {
namespace {

using ::testing::AllOf;
using ::testing::Contains;
using ::testing::ElementsAre;
using ::testing::Not;
using ::testing::SizeIs;
using enum absl::StatusCode;

class SharedSync : public ::testing::Test {
 protected:
  // Four appends, a second apart, while each sync takes ten. The second would lead the next sync.
  void StartAppends(absl::Duration timeout_of_second) {
    ASSERT_OK(sim.engine().admin().CreateTopic({.name = "t"}));
    ASSERT_OK_AND_ASSIGN(producer, sim.engine().NewProducer());
    ASSERT_OK(producer->Append({.topic = "t"}));
    sim.disk().Slow(absl::Seconds(10));
    const absl::Duration patient = absl::InfiniteDuration();
    for (const absl::Duration timeout : {patient, timeout_of_second, patient, patient}) {
      sim.Spawn([this, timeout] {
        const absl::Status status = producer->Append({.topic = "t"}, {.timeout = timeout}).status();
        outcomes.push_back(status.code());
      });
      sim.RunFor(absl::Seconds(1));
    }
  }

  std::vector<absl::StatusCode> outcomes;
  std::unique_ptr<Producer> producer;
  testing::Simulation sim{{.engine = {.sync_interval = absl::Hours(1)}}};
};

TEST_F(SharedSync, WaitersAreServedWhenTheOneWhoWouldSyncNextTimesOut) {
  StartAppends(absl::Seconds(5));
  sim.RunFor(absl::Seconds(17));
  EXPECT_THAT(outcomes, ElementsAre(kDeadlineExceeded, kOk, kOk, kOk));
}

TEST_F(SharedSync, EveryWaiterHearsOfAFailedSync) {
  StartAppends(absl::InfiniteDuration());
  sim.disk().Fail({.op = testing::DiskOp::kSync});
  sim.RunFor(absl::Seconds(7));
  EXPECT_THAT(outcomes, AllOf(SizeIs(4), Not(Contains(kOk))));
}

}  // namespace
}  // namespace inlog::test
