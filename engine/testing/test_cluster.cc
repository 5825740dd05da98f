#include "inlog/testing/test_cluster.h"

#include "env/env.h"
#include "testing/world.h"

namespace inlog::testing {

TestCluster::TestCluster(TestClusterOptions options)
    : Harness(std::make_unique<internal::World>(internal::World::Options{
          .seed = options.seed,
          .brokers = options.brokers,
          .engine = std::move(options.engine),
          .shared = std::make_shared<internal::SharedState>(
              internal::NewPosixScheduler(),
              internal::Failures(std::nullopt, std::move(options.on_failure)), options.patience),
          .trace = std::make_shared<internal::Trace>(),
          .baton = nullptr,
      })) {}

}  // namespace inlog::testing
