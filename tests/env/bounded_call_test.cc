#include "env/posix/bounded_call.h"

#include <gtest/gtest.h>

#include <future>

namespace inlog::internal {
namespace {

TEST(BoundedCall, WaitsForACallThatReturns) {
  int calls = 0;
  const auto count = [](void* counter) -> void* {
    ++*static_cast<int*>(counter);
    return nullptr;
  };
  EXPECT_TRUE(CallOrAbandon(count, &calls, absl::Minutes(1)));
  EXPECT_EQ(calls, 1);
}

TEST(BoundedCall, ACallThatHangsGoesOnAlone) {
  std::promise<void> release;
  auto job = std::make_unique<std::packaged_task<void()>>(
      [released = release.get_future()] { released.wait(); });
  const std::future<void> finished = job->get_future();
  const auto run = [](void* given) -> void* {
    using Job = std::packaged_task<void()>;
    (*std::unique_ptr<Job>(static_cast<Job*>(given)))();
    return nullptr;
  };
  EXPECT_FALSE(CallOrAbandon(run, job.release(), absl::Milliseconds(1)));
  release.set_value();
  finished.wait();
}

}  // namespace
}  // namespace inlog::internal
