#include "inlog/testing/test_cluster.h"

#include "testing/advancing_scheduler.h"
#include "testing/world.h"

namespace inlog::testing {

TestCluster::TestCluster(TestClusterOptions options)
    : Harness(std::make_unique<internal::World>(internal::World::Options{
          .seed = options.seed,
          .brokers = options.brokers,
          .engine = std::move(options.engine),
          .shared = std::make_shared<internal::SharedState>(
              std::make_shared<internal::AdvancingScheduler>(),
              internal::Failures(std::nullopt, std::move(options.on_failure)), options.patience),
          .trace = std::make_shared<internal::Trace>(),
          .baton = nullptr,
      })) {}

void TestCluster::AdvanceClock(absl::Duration by) {
  // The limit keeps the clock's nanoseconds far from overflowing.
  if (by < absl::ZeroDuration() || by > absl::Hours(24 * 3650))
    return world().shared().failures.Report("AdvanceClock needs a duration from 0 to 10 years");
  dynamic_cast<internal::AdvancingScheduler&>(*world().shared().scheduler).Advance(by);
}

}  // namespace inlog::testing
