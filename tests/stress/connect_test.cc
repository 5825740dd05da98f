// A source and a sink work, fail and are restarted on real threads, while other threads steer them.
#include <gtest/gtest.h>

#include <set>
#include <thread>

#include "connect/numbers.h"
#include "core/open.h"
#include "stress/journal_disk.h"
#include "support/must.h"
#include "support/temp_directory.h"

namespace inlog::test {
namespace {

TEST(ConnectOnThreads, EachNumberArrivesOnce) {
  constexpr absl::Duration kLongEnough = absl::Minutes(5);
  const TempDirectory data;
  const std::shared_ptr<Scheduler> scheduler = internal::NewPosixScheduler();
  const auto engine = Must(internal::OpenEngine(
      {.directory = data.path()}, {.scheduler = scheduler,
                                   .disk = std::make_shared<JournalDisk>(scheduler),
                                   .changes = std::make_shared<internal::Changes>()}));
  Must(engine->admin().CreateTopic({.name = "t", .partitions = 3}));
  const RetryPolicy retry{.initial_backoff = absl::Microseconds(100)};
  const auto fail_now_and_then = [calls = 0](const auto&... /*arguments*/) mutable {
    return ++calls % 23 == 0 ? absl::UnavailableError("a hiccup") : absl::OkStatus();
  };
  std::atomic<int64_t> end = 0;
  SinkStore store;
  for (int life = 0; life < 4; ++life) {
    const auto source = Must(
        connect::StartSource(*engine, std::make_unique<NumberSource>("t", end, fail_now_and_then),
                             {.name = "in",
                              .retry = retry,
                              .poll_interval = absl::Milliseconds(1),
                              .commit_interval = absl::ZeroDuration()}));
    const auto sink =
        Must(connect::StartSink(*engine, std::make_unique<MemorySink>(store, fail_now_and_then),
                                {.name = "out", .topics = {"t"}, .retry = retry}));
    const auto steer = [&](connect::Connector& connector) {
      for (int round = 0; round < 5; ++round) {
        end.fetch_add(4, std::memory_order_relaxed);
        connector.Pause();
        EXPECT_TRUE(connector.Metrics().healthy);
        connector.Resume();
        EXPECT_EQ(connector.WaitUntilCaughtUp(kLongEnough), absl::OkStatus());
      }
    };
    {
      const std::jthread threads[] = {std::jthread([&] { steer(*source); }),
                                      std::jthread([&] { steer(*source); }),
                                      std::jthread([&] { steer(*sink); })};
    }
    if (life == 3) Must(source->WaitUntilCaughtUp(kLongEnough));
    if (life == 3) Must(sink->WaitUntilCaughtUp(kLongEnough));
    const std::jthread other([&] { EXPECT_EQ(sink->Stop(kLongEnough), absl::OkStatus()); });
    Must(sink->Stop(kLongEnough));
  }
  std::multiset<std::string> expected;
  for (int64_t number = 0; number < end; ++number) expected.insert(std::to_string(number));
  EXPECT_EQ(std::multiset<std::string>(store.values.begin(), store.values.end()), expected);
}

}  // namespace
}  // namespace inlog::test
