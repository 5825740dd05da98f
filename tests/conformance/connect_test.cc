// Sources and sinks work on any Cluster.
#include "conformance/fixture.h"
#include "connect/numbers.h"
#include "inlog/kafka.h"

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

TEST_F(ConformanceOnKafka, ASourceOutlastsItsTransactionsTimeoutButNotASecondSource) {
  Create();
  const auto hasty = Must(kafka::Connect(
      KafkaSettings({{"transaction.timeout.ms", "2000"}, {"message.timeout.ms", "2000"}})));
  const auto reader = NewConsumer();
  std::atomic<int64_t> end = 6;
  const auto stall_once = [&, stalled = false](int64_t number,
                                               connect::SourceBatch& /*batch*/) mutable {
    // The end moves when the broker aborts the transaction.
    if (number == 2 && !std::exchange(stalled, true))
      PollUntil({}, [&] { return Must(reader->Offsets(At(0))).end > 0; });
    return absl::OkStatus();
  };
  const auto first = Must(connect::StartSource(
      *hasty, std::make_unique<NumberSource>(topic_, end, stall_once), {.name = Name("in")}));
  ASSERT_OK(first->WaitUntilCaughtUp(kPatience));

  const auto second = Must(connect::StartSource(
      cluster(), std::make_unique<NumberSource>(topic_, end), {.name = Name("in")}));
  end = 9;
  EXPECT_THAT(first->WaitUntilCaughtUp(kPatience), FailsWith(Reason::kFenced, "a second time"));
  ASSERT_OK(second->WaitUntilCaughtUp(kPatience));
  EXPECT_EQ(Take(*Assigned({At(0)}), 9), Numbers(0, 9));
}

TEST_F(ConformanceOnKafka, ASinkSkipsNothingOfATopicThatWasCreatedAgain) {
  Create();
  SinkStore store;
  const auto copy = [&]() -> absl::Status {
    const auto sink = connect::StartSink(cluster(), std::make_unique<MemorySink>(store),
                                         {.name = group_, .topics = {topic_}});
    return sink.ok() ? (*sink)->WaitUntilCaughtUp(kPatience) : sink.status();
  };
  const std::string group = "connect-" + group_;
  Append(At(0), {"a"});
  ASSERT_OK(copy());
  // The advice of the error, for offsets that have only expired.
  ASSERT_OK(admin().DeleteGroup(group));
  EXPECT_THAT(copy(), FailsWith(Reason::kStalePosition, "--to-earliest"));
  ASSERT_OK(admin().ResetOffsets(group, {.topic = topic_}));
  Append(At(0), {"b"});
  ASSERT_OK(copy());

  ASSERT_OK(admin().DeleteTopic(topic_));
  Create();
  Append(At(0), {"c", "d", "e"});
  Eventually([&] { return !Must(NewConsumer({.group = group})->Committed(At(0))); });
  EXPECT_THAT(copy(), FailsWith(Reason::kStalePosition, "reset the connector"));
  EXPECT_THAT(store.values, ::testing::ElementsAre("a", "b"));
}

}  // namespace
}  // namespace inlog::test
