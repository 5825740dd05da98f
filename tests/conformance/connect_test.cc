// Sources and sinks work on any Cluster.
#include "conformance/fixture.h"
#include "connect/numbers.h"

namespace inlog::test {
namespace {

using ConformanceConnect = Conformance;

TEST_F(ConformanceConnect, ASourceAndASinkResumeAtTheirPositionsUntilTheyAreReset) {
  Create();
  std::atomic<int64_t> end = 0;
  SinkStore store;
  const auto copy_up_to = [&](int64_t count) {
    end = count;
    // The failure comes between two positions, so a transaction is aborted.
    const auto fail_once = [failed = false](int64_t number,
                                            connect::SourceBatch& /*batch*/) mutable {
      return number == 4 && !std::exchange(failed, true) ? absl::UnavailableError("once")
                                                         : absl::OkStatus();
    };
    const auto source = Must(connect::StartSource(
        cluster(), std::make_unique<NumberSource>(topic_, end, fail_once),
        {.name = Name("in"), .retry = {.initial_backoff = absl::Milliseconds(1)}}));
    Must(source->WaitUntilCaughtUp(kPatience));
    const auto sink = Must(connect::StartSink(cluster(), std::make_unique<MemorySink>(store),
                                              {.name = Name("out"), .topics = {topic_}}));
    Must(sink->WaitUntilCaughtUp(kPatience));
    Must(sink->Stop(kPatience));
  };
  copy_up_to(7);
  const SinkStore backup = store;
  copy_up_to(10);
  EXPECT_EQ(store.values, Numbers(0, 10));
  store = backup;
  copy_up_to(12);
  EXPECT_EQ(store.values, Numbers(0, 12));
  Eventually([&] { return Must(connect::DescribeSource(cluster(), Name("in")))["next"] == "12"; });

  MemorySink sink(store);
  ASSERT_OK(connect::ResetSource(cluster(), Name("in")));
  ASSERT_OK(connect::ResetSink(cluster(), sink, Name("out")));
  store.values.clear();
  copy_up_to(1);
  Strings expected = Numbers(0, 12);
  expected.emplace_back("0");
  EXPECT_EQ(store.values, expected);
}

}  // namespace
}  // namespace inlog::test
