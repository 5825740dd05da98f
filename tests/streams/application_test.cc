// Tasks, threads, time and queries. tests/conformance holds each operator against Kafka's.
#include "inlog/testing/read_topic.h"
#include "streams/fixture.h"

namespace inlog::test {
namespace {

using streams::Clock;
using streams::Window;
using ::testing::ElementsAre;
using ::testing::IsEmpty;
using ::testing::Pair;
using ::testing::UnorderedElementsAre;
using TextContext = streams::Context<std::string, std::string>;

INLOG_TEST_IN_BOTH_WORLDS(StreamsInBothWorlds);
INLOG_STREAMS_SUITE(StreamsApplication);

TEST_P(StreamsInBothWorlds, ThreadsCountThroughARepartitionTopicThatDropsWhatIsCommitted) {
  Create("in", 4);
  Topology topology;
  topology.ReadStream(kIn)
      .GroupBy([](const std::string& /*key*/, const std::string& value) { return value; })
      .Count({"counts"});
  Strings records;
  for (int i = 0; i < 600; ++i) records.push_back(absl::StrCat(i, "=v", i % 6));
  Feed(engine(), "in", records);

  // The cache holds only a few rows.
  const auto application = Start(engine(), topology, {.threads = 3, .cache_bytes = 1000});
  ASSERT_OK(application->WaitUntilCaughtUp(kAWhile));
  const auto counts = Must(application->QueryStore<std::string, int64_t>("counts"));
  EXPECT_EQ(Must(counts.Get("v5")), 100);
  EXPECT_EQ(Must(counts.Get("v6")), std::nullopt);
  EXPECT_THAT(Must(counts.Range("v1", "v3")),
              ElementsAre(Pair("v1", 100), Pair("v2", 100), Pair("v3", 100)));
  EXPECT_THAT(Must(counts.Range({}, {}, 2)), ElementsAre(Pair("v0", 100), Pair("v1", 100)));
  EXPECT_THAT(Must(counts.Range({}, {}, 0)), IsEmpty());
  const GroupDescription group = Must(admin().DescribeGroup("app"));
  for (const MemberDescription& member : group.members) EXPECT_GE(member.assignment.size(), 2U);

  EXPECT_OK(application->Health());
  ASSERT_OK(application->Stop(kAWhile));
  EXPECT_THAT(counts.Get("v5"), FailsWith(Reason::kNotAssigned, "counts"));
  EXPECT_THAT(application->Health(), FailsWith(Reason::kClosed, "stopped"));
  EXPECT_THAT(Written(engine(), "app-rekeyed-1-repartition"), IsEmpty());
}

TEST_P(StreamsInBothWorlds, AnApplicationOutlivesItsEngine) {
  Create("in");
  Create("out");
  const auto application = Start(engine(), Counting());
  Reopen();
  EXPECT_FALSE(application->Health().ok());
  EXPECT_TRUE(absl::IsCancelled(application->WaitUntilCaughtUp(kAWhile)));
  EXPECT_TRUE(absl::IsCancelled(application->Stop(kAWhile)));
}

TEST_P(StreamsApplication, TasksMoveBetweenInstancesWithTheirState) {
  Must(engine().admin().AddPartitions("in", 4));
  const Strings round = {"a=", "b=", "c=", "d=", "e=", "f=", "g=", "h="};
  auto first = Start(engine(), Counting(streams::Storage::kMemory));
  Feed(engine(), "in", round);
  const auto second = Start(engine(), Counting(streams::Storage::kMemory), {.threads = 2});
  Feed(engine(), "in", round);
  ASSERT_OK(second->WaitUntilCaughtUp(kAWhile));
  EXPECT_THAT(Must(second->QueryStore<std::string, int64_t>("counts")).Range({}, {}),
              FailsWith(Reason::kNotAssigned, "not running partition"));
  Feed(engine(), "in", round);
  first.reset();
  ASSERT_OK(second->WaitUntilCaughtUp(kAWhile));
  for (const char* key : {"a", "b", "c", "d", "e", "f", "g", "h"})
    EXPECT_EQ(CountOf(*second, key), 3);
  EXPECT_EQ(Written(engine()).size(), 24U);
}

TEST_P(StreamsApplication, ATaskTakesItsTopicsInTheOrderOfEventTime) {
  Must(engine().admin().CreateTopic({.name = "table"}));
  Strings table;
  // More than a poll gives, so that the stream's records must wait.
  for (int i = 0; i < 5000; ++i) table.push_back(absl::StrCat("k=", i));
  Feed(engine(), "table", table);
  Feed(engine(), "in", {"k=7", "k=4500"});
  Topology topology;
  topology.ReadStream(kIn, [](const std::string& value) { return std::stoll(value); })
      .Join(topology.ReadTable(TextTopic("table"), {},
                               [](const RecordView& record) { return record.offset; }),
            [](const std::string& a, const std::string& b) { return a + "/" + b; })
      .To(kOut);
  RunToEnd(engine(), topology);
  EXPECT_THAT(Written(engine()), ElementsAre("k=7/7", "k=4500/4500"));
}

TEST_P(StreamsApplication, OutputsKeepHeadersAndQueriesSeeOnlyWhatIsCommitted) {
  const auto application = Start(engine(), Counting(), {.commit_interval = absl::Seconds(30)});
  ASSERT_OK(application->WaitUntilCaughtUp(kAWhile));
  Must(Must(engine().NewProducer())->Append({"in", {}, "a", "", {{"trace", "7"}}, 1234}));
  sim_.RunFor(absl::Seconds(5));
  EXPECT_EQ(CountOf(*application, "a"), 0);
  EXPECT_THAT(Written(engine()), IsEmpty());
  sim_.RunFor(absl::Seconds(30));
  EXPECT_EQ(CountOf(*application, "a"), 1);
  const Records out = Must(testing::ReadTopic(engine(), "out"));
  ASSERT_EQ(out.size(), 1U);
  EXPECT_EQ(out[0].timestamp_ms, 1234);
  EXPECT_THAT(out[0].headers.ToVector(), ElementsAre(Header{"trace", "7"}));
  EXPECT_OK(sim_.RunUntilIdle());

  EXPECT_THAT((application->QueryStore<std::string, int64_t>("absent")),
              FailsWith(Reason::kInvalidArgument, "absent"));
  EXPECT_THAT((application->QueryStore<std::string, int32_t>("counts")),
              FailsWith(Reason::kInvalidArgument, "other types"));
  EXPECT_THAT((application->QueryWindows<std::string, int64_t>("counts")),
              FailsWith(Reason::kInvalidArgument, "no windows"));
  EXPECT_THAT((application->QueryStore<std::string, int64_t>("counts", 1)),
              FailsWith(Reason::kInvalidArgument, "no such partition"));
}

TEST_P(StreamsApplication, WaitingForABacklogDoesNotCommitAfterEachPoll) {
  Strings backlog;
  for (int i = 0; i < 20'000; ++i) backlog.push_back(absl::StrCat("k=v@", i + 1));
  Feed(engine(), "in", backlog);
  Topology topology;
  topology.ReadStream(kIn)
      .GroupBy([](const std::string& /*key*/, const std::string& value) { return value; })
      .WindowedBy(streams::TimeWindows{absl::Seconds(1)})
      .Count();
  const auto application = Start(engine(), topology, {.commit_interval = absl::Seconds(30)});
  ASSERT_OK(application->WaitUntilCaughtUp(kAWhile));
  EXPECT_LT(application->Metrics().commits, 6U);
}

TEST_P(StreamsApplication, AtLeastOnceShowsOutputsBeforeTheCommit) {
  const auto application =
      Start(engine(), Counting(),
            {.guarantee = streams::Guarantee::kAtLeastOnce, .commit_interval = absl::Seconds(30)});
  Feed(engine(), "in", {"a=", "a="});
  sim_.RunFor(absl::Seconds(1));
  EXPECT_THAT(Written(engine()), ElementsAre("a=1", "a=2"));
  sim_.KillProcess();
  sim_.Reopen();
  RunToEnd(engine(), Counting());
  EXPECT_THAT(Written(engine()), ElementsAre("a=1", "a=2", "a=1", "a=2"));
}

// Holds records in a store, and gives them out at each punctuation.
struct Batcher {
  void Init(TextContext& context) const {
    context.Schedule(absl::Seconds(1), clock, [](int64_t now_ms, TextContext& tick) {
      const auto held = tick.Store<std::string, std::string>("held");
      std::string keys;
      for (const auto& [key, value] : held.Range({}, {})) {
        keys += key;
        held.Delete(key);
      }
      tick.Forward(std::to_string(now_ms % 100000), keys);
    });
  }
  void operator()(const std::string& key, const std::string& value, TextContext& context) const {
    context.Store<std::string, std::string>("held").Put(key, value);
  }

  Clock clock;
};

Topology Batching(Clock clock) {
  Topology topology;
  topology.AddStore<std::string, std::string>({"held"});
  topology.ReadStream(kIn).Process<std::string, std::string>(Batcher{clock}, {"held"}).To(kOut);
  return topology;
}

TEST_P(StreamsApplication, StreamTimePunctuatesOnceAcrossRestarts) {
  Feed(engine(), "in", {"a=@500", "c=@900", "b=@1000", "d=@1200"});
  RunToEnd(engine(), Batching(Clock::kStreamTime));
  Feed(engine(), "in", {"e=@1100", "f=@1999", "g=@5500"});
  RunToEnd(engine(), Batching(Clock::kStreamTime));
  EXPECT_THAT(Written(engine()), ElementsAre("500=a", "1000=bc", "5500=defg"));
}

TEST_P(StreamsApplication, TheWallClockPunctuatesWithoutRecords) {
  Feed(engine(), "in", {"a=", "b="});
  const auto application = Start(engine(), Batching(Clock::kWallClock));
  sim_.RunFor(absl::Milliseconds(3500));
  EXPECT_THAT(Written(engine()),
              ElementsAre(::testing::MatchesRegex("1...=ab"), ::testing::MatchesRegex("2...="),
                          ::testing::MatchesRegex("3...=")));
}

size_t RowsIn(Runtime& runtime, const std::string& store) {
  size_t rows = 0;
  Must(Must(runtime.OpenStore(store))->Scan("", [&](std::string_view, std::string_view) {
    return ++rows > 0;
  }));
  return rows;
}

TEST_P(StreamsApplication, WindowsCanBeQueriedUntilTheyExpireAndAreThenFreed) {
  const absl::Duration ms = absl::Milliseconds(1);
  Topology topology;
  const auto in = topology.ReadStream(kIn);
  const auto hops = in.GroupByKey()
                        .WindowedBy(streams::TimeWindows{20 * ms, 10 * ms, {}, 100 * ms})
                        .Count({"hops"});
  hops.FinalResults().To(TypedTopic<streams::Windowed<std::string>, int64_t>("out"));
  in.GroupByKey().WindowedBy(streams::SessionWindows{5 * ms, {}, 100 * ms}).Count({"sessions"});
  in.OuterJoin(in, [](const Text& /*a*/, const Text& /*b*/) { return 0; }, {ms, ms}, {"pairs"});
  Strings records = {"a=@1", "a=@4", "a=@15"};
  // More than one chore can close.
  for (int i = 0; i < 600; ++i) records.push_back(absl::StrCat(i, "=@45"));
  Feed(engine(), "in", records);

  const auto application = Start(engine(), topology);
  ASSERT_OK(application->WaitUntilCaughtUp(kAWhile));
  const auto windows = Must(application->QueryWindows<std::string, int64_t>("hops"));
  const auto sessions = Must(application->QueryWindows<std::string, int64_t>("sessions"));
  EXPECT_THAT(Must(windows.Fetch("a")),
              ElementsAre(Pair(Window{0, 20}, 3), Pair(Window{10, 30}, 1)));
  EXPECT_THAT(Must(windows.Fetch("a", 20, 99)), ElementsAre(Pair(Window{10, 30}, 1)));
  EXPECT_THAT(Must(windows.Fetch("7", 0, 39)), ElementsAre(Pair(Window{30, 50}, 1)));
  EXPECT_THAT(Must(sessions.Fetch("a")),
              ElementsAre(Pair(Window{1, 4}, 2), Pair(Window{15, 15}, 1)));
  EXPECT_THAT(Must(sessions.Fetch("a", 4, 14)), ElementsAre(Pair(Window{1, 4}, 2)));

  Feed(engine(), "in", {"z=@1000"});
  ASSERT_OK(application->WaitUntilCaughtUp(kAWhile));
  EXPECT_THAT(Must(windows.Fetch("a")), IsEmpty());
  EXPECT_THAT(Must(sessions.Fetch("a")), IsEmpty());
  const Records finals = Must(testing::ReadTopic(engine(), "out"));
  ASSERT_EQ(finals.size(), 1202U);
  EXPECT_EQ(Must(streams::WindowedSerde(StringSerde()).decode(finals[1].key)),
            (streams::Windowed<std::string>{"a", {10, 30}}));
  ASSERT_OK(application->Stop(kAWhile));
  // The checkpoint, the times, the closing boundary, and what is known of "z".
  EXPECT_EQ(RowsIn(engine().runtime(), "app-hops-0"), 5U);
  EXPECT_EQ(RowsIn(engine().runtime(), "app-sessions-0"), 5U);
  EXPECT_EQ(RowsIn(engine().runtime(), "app-pairs-0"), 10U);
}

TEST_P(StreamsApplication, CatchingUpFollowsALoopAndPassesAbortedRecords) {
  Topology topology;
  const auto [done, more] = topology.ReadStream(kIn).Branch(
      [](const std::string& /*key*/, const std::string& value) { return value.size() == 9; });
  more.MapValues([](const std::string& value) { return value + "."; }).To(kIn);
  done.To(kOut);
  Feed(engine(), "in", {"a=", "b=...."});
  const auto application = Start(engine(), topology);
  ASSERT_OK(application->WaitUntilCaughtUp(kAWhile));
  EXPECT_THAT(Written(engine()), UnorderedElementsAre("a=.........", "b=........."));

  const auto producer = Must(engine().NewProducer({.transactional_id = "other"}));
  Must(producer->BeginTransaction());
  for (int i = 0; i < 100; ++i) Must(producer->Send({"in", {}, "c", ""}));
  Must(producer->Flush());
  EXPECT_THAT(application->WaitUntilCaughtUp(absl::Seconds(1)),
              FailsWith(Reason::kTimedOut, "the end of in-0"));
  Must(producer->AbortTransaction());
  EXPECT_OK(application->WaitUntilCaughtUp(kAWhile));
}

}  // namespace
}  // namespace inlog::test
