// Backlogs, refused records, related tables and lost offsets: where a result could be silently
// wrong, or a thread stuck.
#include "streams/fixture.h"
#include "streams/state_store.h"
#include "streams/writer.h"

namespace inlog::test {
namespace {

using std::string;
using ::testing::ElementsAre;
using ::testing::IsEmpty;

INLOG_STREAMS_SUITE(StreamsHardCase);

int64_t CountInWindows(const Application& application) {
  int64_t sum = 0;
  for (const auto& row : Must(Must(application.QueryWindows<string, int64_t>("c")).Fetch("page")))
    sum += row.second;
  return sum;
}

TEST_P(StreamsHardCase, AnOrderedBacklogStaysInOrderThroughRepartitioning) {
  // More than one poll holds.
  constexpr int kRecords = 5000;
  Must(engine().admin().AddPartitions("in", 4));
  Strings records;
  for (int i = 0; i < kRecords; ++i) records.push_back(absl::StrCat(i % 97, "=page@", i * 1000));
  Feed(engine(), "in", records);
  Topology topology;
  const auto in = topology.ReadStream(kIn);
  (GetParam() == 1 ? in.Repartition() : in)
      .GroupBy([](const string& /*user*/, const string& page) { return page; })
      .WindowedBy(streams::TimeWindows{.size = absl::Minutes(1), .retention = absl::Hours(9)})
      .Count({"c"});
  const auto application = Start(engine(), topology);
  ASSERT_OK(application->WaitUntilCaughtUp(kAWhile));
  EXPECT_EQ(CountInWindows(*application), kRecords);
  EXPECT_EQ(application->LateRecords(), 0);

  Feed(engine(), "in", {"1=page@5"});
  ASSERT_OK(application->WaitUntilCaughtUp(kAWhile));
  EXPECT_EQ(CountInWindows(*application), kRecords);
  EXPECT_EQ(application->LateRecords(), 1);
}

TEST_P(StreamsHardCase, SessionsAndJoinsCountLateRecords) {
  Topology topology;
  const auto in = topology.ReadStream(kIn);
  in.GroupByKey().WindowedBy(streams::SessionWindows{.gap = absl::Seconds(1)}).Count();
  in.Join(
      topology.ReadStream(kOut), [](const string& a, const string& b) { return a + b; },
      streams::JoinWindow{.before = absl::Seconds(1), .after = absl::Seconds(1)});
  Feed(engine(), "in", {"a=@9000", "a=@8000", "a=@1"});
  const auto application = Start(engine(), topology);
  ASSERT_OK(application->WaitUntilCaughtUp(kAWhile));
  EXPECT_EQ(application->LateRecords(), 2);
}

TEST_P(StreamsHardCase, ANullKeyForACompactedTopicFailsItsRecord) {
  Must(engine().admin().CreateTopic({.name = "kept", .settings = {{"cleanup.policy", "compact"}}}));
  Must(engine().admin().CreateTopic({.name = "also", .settings = {{"cleanup.policy", "compact"}}}));
  Feed(engine(), "in", {"a=1"});
  Must(Must(engine().NewProducer())->Append({.topic = "in", .value = "2"}));
  Feed(engine(), "in", {"b=3"});
  Topology topology;
  topology.ReadStream(TypedTopic<Text, string>("in")).To(TypedTopic<Text, string>("kept"));
  EXPECT_THAT(Start(engine(), topology)->WaitUntilCaughtUp(kAWhile),
              FailsWith(Reason::kInvalidArgument, "a task stopped at offset 1 of in-0"));
  EXPECT_THAT(Start(engine(), topology, {.dead_letter_topic = "also"})->WaitUntilCaughtUp(kAWhile),
              FailsWith(Reason::kInvalidArgument, "and as a dead letter, the topic \"also\""));
  RunToEnd(engine(), topology, {.dead_letter_topic = "dead"});
  EXPECT_THAT(Written(engine(), "kept"), ElementsAre("a=1", "b=3"));
  EXPECT_THAT(Written(engine(), "dead"), ElementsAre("(null)=2"));
}

TEST_P(StreamsHardCase, SoDoesWhatOnlyKafkaRefuses) {
  namespace core = streams::internal;
  const core::StepOutput::Destination to{
      "t",
      {.record_bytes = 20, .header_bytes = 10, .first_ms = 1, .behind_ms = 5, .ahead_ms = 5},
      false};
  core::StepOutput outbox(engine().runtime());
  const auto add = [&](int64_t timestamp_ms, size_t headers) {
    return core::Catch(
        [&] { outbox.Add(to, "k", "v", std::vector<Header>(headers, {"h", ""}), timestamp_ms); });
  };
  const int64_t now_ms = engine().runtime().WallTimeMs();
  EXPECT_OK(add(now_ms, 1));
  EXPECT_THAT(add(now_ms, 2), FailsWith(Reason::kRecordTooLarge, "24 bytes"));
  EXPECT_THAT(add(0, 0), FailsWith(Reason::kInvalidArgument, "no timestamp of 0"));
  EXPECT_THAT(add(now_ms + 6, 0), FailsWith(Reason::kInvalidArgument, "after.max.ms"));
  EXPECT_THAT(add(now_ms - 6, 0), FailsWith(Reason::kInvalidArgument, "before.max.ms"));
}

TEST_P(StreamsHardCase, AJoinOfTwoViewsOfATableSeesBothChangeAtOnce) {
  Must(engine().admin().CreateTopic({.name = "outer"}));
  Topology topology;
  const auto table = topology.ReadTable(kIn);
  const auto only = [&](const char* wanted) {
    return table.Filter(
        [=](const string& /*key*/, const string& value) { return value == wanted; });
  };
  const auto twos = only("2");
  const auto ones = only("1");
  twos.Join(ones, [](const string& a, const string& b) { return a + b; }).To(kOut);
  twos.OuterJoin(ones,
                 [](const Text& a, const Text& b) { return a.value_or("-") + b.value_or("-"); })
      .To(TextTopic("outer"));
  Feed(engine(), "in", {"k=1", "k=2", "k=1", "k=3", "k=3", "k"});
  RunToEnd(engine(), topology);
  EXPECT_THAT(Written(engine()), IsEmpty());
  EXPECT_THAT(Written(engine(), "outer"), ElementsAre("k=-1", "k=2-", "k=-1", "k"));
}

TEST_P(StreamsHardCase, StateWithoutOffsetsStopsItsTask) {
  Feed(engine(), "in", {"a=", "a="});
  RunToEnd(engine(), Counting());
  Must(engine().admin().DeleteGroup("app"));
  EXPECT_THAT(Start(engine(), Counting())->WaitUntilCaughtUp(kAWhile),
              FailsWith(Reason::kNoCommittedOffset, "inlog streams --reset --application-id app"));
  EXPECT_THAT(Written(engine()), ElementsAre("a=1", "a=2"));

  Must(engine().admin().DeleteTopic("app-counts-changelog"));
  RunToEnd(engine(), Counting());
  EXPECT_THAT(Written(engine()), ElementsAre("a=1", "a=2", "a=1", "a=2"));
}

// Writes from Init, and takes as many seconds as a value says.
struct Greeter {
  using Context = streams::Context<string, string>;

  void Init(Context& context) const {
    context.Forward("hello", "");
    if (!ticks) return;
    context.Schedule(absl::Seconds(1), streams::Clock::kWallClock,
                     [](int64_t /*now_ms*/, Context& tick) { tick.Forward("tick", ""); });
  }
  absl::Status operator()(const string& key, const string& value, Context& context) const {
    context.Forward(key, value);
    return context.runtime().Sleep(absl::Seconds(std::stoi(value)));
  }

  bool ticks = false;
};

TEST_P(StreamsHardCase, OutputFromInitOrAPunctuationDoesNotHoldUpASlowHandler) {
  Topology topology;
  topology.ReadStream(kIn).Process<string, string>(Greeter{.ticks = GetParam() == 1}).To(kOut);
  Feed(engine(), "in", {"k=70", "k=0", "k=70", "k=5", "k=0", "k=70"});
  const auto application = Start(engine(), topology);
  // Not WaitUntilCaughtUp, which would itself have what Init wrote committed.
  sim_.RunFor(absl::Minutes(15));
  Strings written = Written(engine());
  std::erase_if(written, [](const string& record) { return !record.starts_with("k="); });
  EXPECT_THAT(written, ElementsAre("k=70", "k=0", "k=70", "k=5", "k=0", "k=70"));
}

TEST(StreamsBudget, ASlowThreadPollsNoFurtherAheadThanItsBudget) {
  testing::Simulation sim;
  Must(sim.engine().admin().CreateTopic({.name = "in", .partitions = 2}));
  const auto producer = Must(sim.engine().NewProducer());
  const string value(size_t{512} << 10, 'v');
  constexpr int32_t kEach = 40;
  for (int32_t i = 0; i < 2 * kEach; ++i)
    Must(producer->Append({.topic = "in", .partition = i % 2, .key = "k", .value = value}));
  int handled = 0;
  Topology topology;
  topology.ReadStream(kIn).Peek([&](const string& /*key*/, const string& /*value*/) {
    ++handled;
    return sim.engine().runtime().Sleep(absl::Seconds(1));
  });
  const auto application = Start(sim.engine(), topology, {.cache_bytes = 1});
  sim.RunFor(absl::Seconds(15));
  // What it handles after this, it had in hand.
  for (const int32_t partition : {0, 1})
    Must(sim.engine().admin().DeleteRecords({"in", partition}, kEach));
  const int before = handled;
  sim.RunFor(kAWhile);
  EXPECT_GT(handled, before);
  // 8 MiB, and a poll of 4 MiB for each partition.
  EXPECT_LE(handled - before, 32);
}

// As a session on a busy key does. Passing all the deleted rows each time would take many minutes.
TEST(StreamsStateStore, ScansDoNotPassDeletedRowsAgain) {
  size_t bytes = 0;
  streams::internal::StateStore store("s", streams::internal::NewMemoryStore(), /*is_empty=*/true,
                                      1000, bytes);
  for (int i = 0; i < 100'000; ++i) {
    store.Put(std::to_string(i), {});
    store.Delete(std::to_string(i - 1));
    store.Keep();
    ASSERT_EQ(store.Read({}).size(), 1U);
  }
}

}  // namespace
}  // namespace inlog::test
