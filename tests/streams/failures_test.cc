// Records that fail, handlers that are slow, and processes that die.
#include "inlog/listener.h"
#include "inlog/testing/read_topic.h"
#include "streams/fixture.h"

namespace inlog::test {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;

INLOG_STREAMS_SUITE(StreamsFailure);

// Writes and counts each record, and only then does what its value says.
Topology Fragile(Runtime& runtime) {
  Topology topology;
  const auto in = topology.ReadStream(kIn);
  in.GroupByKey().Count({"counts"}).MapValues([](int64_t n) { return std::to_string(n); }).To(kOut);
  in.Peek([&runtime](const std::string& /*key*/, const std::string& value) {
    if (value == "throw") throw std::runtime_error("no\nluck");
    if (value == "fail") return absl::UnavailableError("no luck");
    return value == "slow" ? runtime.Sleep(absl::Minutes(2)) : absl::OkStatus();
  });
  return topology;
}

TEST_P(StreamsFailure, AFailedRecordStopsItsTaskAloneAndLeavesNoTrace) {
  Must(engine().admin().AddPartitions("in", 2));
  const int32_t own = PartitionForKey("a", 2);
  ASSERT_NE(PartitionForKey("d", 2), own);
  Feed(engine(), "in", {"a=", "a=throw", "a="});
  Strings heard;
  const auto on_failure = [&](const streams::Failure& failure) {
    heard.push_back(failure.ToString());
  };
  const auto application = Start(engine(), Fragile(engine().runtime()), {.on_failure = on_failure});
  const std::string words =
      absl::StrCat("a task stopped at offset 1 of in-", own, ": a function threw: no\\nluck");
  EXPECT_THAT(application->WaitUntilCaughtUp(kAWhile), FailsWith(Reason::kOther, words));
  EXPECT_THAT(application->Health(), FailsWith(Reason::kOther, words));
  EXPECT_EQ(Committed({"in", own}), 1);
  EXPECT_EQ(CountOf(*application, "a"), 1);

  Feed(engine(), "in", {"a=", "d="});
  ASSERT_OK(sim_.RunUntilIdle());
  EXPECT_THAT(Written(engine()), ElementsAre("a=1", "d=1"));
  EXPECT_THAT(heard, ElementsAre(words));
  ASSERT_OK(application->Stop(kAWhile));

  RunToEnd(engine(), Counting());
  EXPECT_THAT(Written(engine()), ElementsAre("a=1", "d=1", "a=2", "a=3", "a=4"));
}

TEST_P(StreamsFailure, OrBecomesADeadLetter) {
  Feed(engine(), "in", {"a=", "a=throw", "a", "b=fail", "a="});
  RunToEnd(engine(), Fragile(engine().runtime()), {.dead_letter_topic = "dead"});
  EXPECT_THAT(Written(engine()), ElementsAre("a=1", "a=2"));
  EXPECT_THAT(Written(engine(), "dead"), ElementsAre("a=throw", "a", "b=fail"));
  const Records letters = Must(testing::ReadTopic(engine(), "dead"));
  EXPECT_EQ(letters[1].headers.Find(kDeadLetterOffset)->value, "2");
  EXPECT_THAT(std::string(*letters[1].headers.Find(kDeadLetterError)->value),
              HasSubstr("cannot decode the value at offset 2 of in-0"));
}

TEST_P(StreamsFailure, SoDoesOneWithANegativeTimeOrAnOutputThatIsTooLarge) {
  Must(engine().admin().AlterTopic("out", {{"max.message.bytes", "5"}}));
  Topology topology;
  topology.ReadStream(kIn, [](const std::string& value) { return std::stoll(value); }).To(kOut);
  Feed(engine(), "in", {"a=1234", "a=-1", "a=12345", "a=1"});
  RunToEnd(engine(), topology, {.dead_letter_topic = "dead"});
  EXPECT_THAT(Written(engine()), ElementsAre("a=1234", "a=1"));
  EXPECT_THAT(Written(engine(), "dead"), ElementsAre("a=-1", "a=12345"));
}

TEST_P(StreamsFailure, AFinalResultThatFailsStopsTheTaskAndIsNotLost) {
  bool broken = true;
  Topology topology;
  topology.ReadStream(kIn)
      .GroupByKey()
      .WindowedBy(streams::TimeWindows{absl::Seconds(1)})
      .Count()
      .FinalResults()
      .Map([&](const streams::Windowed<std::string>& key, int64_t count) {
        if (broken) throw std::runtime_error("no luck");
        return std::pair(key.key, std::to_string(count));
      })
      .To(kOut);
  Feed(engine(), "in", {"a=@1", "a=@2", "b=@1000", "b=@1001"});
  EXPECT_THAT(Start(engine(), topology, {.dead_letter_topic = "dead"})->WaitUntilCaughtUp(kAWhile),
              FailsWith(Reason::kOther, "a task stopped at in-0"));
  broken = false;
  RunToEnd(engine(), topology);
  EXPECT_THAT(Written(engine()), ElementsAre("a=2"));
  EXPECT_THAT(Written(engine(), "dead"), IsEmpty());
}

TEST_P(StreamsFailure, AStoreThatWasNotNamedIsNoFaultOfTheRecord) {
  Topology topology;
  topology.ReadStream(kIn).ProcessValues<int>([](const std::string& key,
                                                 const std::string& /*value*/,
                                                 streams::ValueContext<int>& context) {
    context.Store<std::string, int>("typo").Put(key, 1);
  });
  Feed(engine(), "in", {"a="});
  EXPECT_THAT(Start(engine(), topology, {.dead_letter_topic = "dead"})->WaitUntilCaughtUp(kAWhile),
              FailsWith(Reason::kMisuse, "offset 0 of in-0: the store \"typo\" was not named"));
}

TEST_P(StreamsFailure, HandlersMayTakeLongerThanATransaction) {
  Feed(engine(), "in", {"a=slow", "a=slow", "a=slow"});
  int failures = 0;
  const auto application = Start(engine(), Fragile(engine().runtime()),
                                 {.on_failure = [&](const streams::Failure&) { ++failures; }});
  sim_.RunFor(absl::Minutes(3));
  EXPECT_THAT(Written(engine()), ElementsAre("a=1"));
  ASSERT_OK(application->WaitUntilCaughtUp(kAWhile));
  EXPECT_EQ(failures, 0);

  // Now a transaction is open when the slow one begins.
  Feed(engine(), "in", {"a=", "a=", "a=", "a=", "a=slow"});
  ASSERT_OK(application->WaitUntilCaughtUp(absl::Hours(1)));
  EXPECT_EQ(CountOf(*application, "a"), 8);
  EXPECT_EQ(Written(engine()).size(), 8U);

  Feed(engine(), "in", {"a=slow", "a=slow"});
  sim_.RunFor(absl::Seconds(1));
  EXPECT_THAT(application->Stop(absl::Seconds(1)), FailsWith(Reason::kTimedOut, "still stopping"));
  EXPECT_OK(application->Stop(kAWhile));
  EXPECT_EQ(Committed({"in", 0}), 9);
}

TEST_P(StreamsFailure, AHandlerCannotWaitForItsOwnApplication) {
  std::unique_ptr<Application> application;
  Topology topology;
  topology.ReadStream(kIn).Peek([&](const std::string& /*key*/, const std::string& /*value*/) {
    EXPECT_THAT(application->WaitUntilCaughtUp(kAWhile), FailsWith(Reason::kMisuse, "cannot wait"));
    EXPECT_THAT(application->Stop(kAWhile), FailsWith(Reason::kMisuse, "cannot wait"));
  });
  application = Start(engine(), topology);
  Feed(engine(), "in", {"a=", "b="});
  ASSERT_OK(sim_.RunUntilIdle());
  EXPECT_EQ(Committed({"in", 0}), 1);
}

TEST_P(StreamsFailure, RecordsThatWereDeletedUnreadAreReported) {
  Feed(engine(), "in", {"a="});
  RunToEnd(engine(), Counting());
  Feed(engine(), "in", {"a=", "a=", "a="});
  Must(engine().admin().DeleteRecords({"in", 0}, 3));
  const auto application = Start(engine(), Counting());
  ASSERT_OK(application->WaitUntilCaughtUp(kAWhile));
  EXPECT_THAT(application->Health(), FailsWith(Reason::kOffsetOutOfRange, "gone at offset 1"));
  EXPECT_EQ(CountOf(*application, "a"), 2);
}

TEST_P(StreamsFailure, AFullDiskIsReportedAndRiddenOut) {
  const auto application = Start(engine(), Counting());
  ASSERT_OK(application->WaitUntilCaughtUp(kAWhile));
  sim_.disk().Fill("stores");
  Feed(engine(), "in", {"a=", "a="});
  sim_.RunFor(absl::Seconds(10));
  EXPECT_THAT(application->WaitUntilCaughtUp(kAWhile), FailsWith(Reason::kDiskFull, "goes back"));
  sim_.disk().Heal();
  sim_.RunFor(absl::Seconds(10));
  ASSERT_OK(application->WaitUntilCaughtUp(kAWhile));
  EXPECT_OK(application->Health());
  EXPECT_EQ(CountOf(*application, "a"), 2);
  EXPECT_THAT(Written(engine()), ElementsAre("a=1", "a=2"));
}

// KAFKA-12508: a replayed update was dropped as unchanged, since the store already held it.
TEST(StreamsHazard, AnUpdateThatIsReplayedAfterACrashGoesDownstream) {
  Topology topology;
  topology.ReadTable(kIn).To(kOut);
  int replays = 0;
  for (int64_t skip = 0;; ++skip) {
    SCOPED_TRACE(skip);
    testing::Simulation sim;
    for (const char* topic : {"in", "out"}) Must(sim.engine().admin().CreateTopic({.name = topic}));
    Feed(sim.engine(), "in", {"k=same@1"});
    RunToEnd(sim.engine(), topology);
    Feed(sim.engine(), "in", {"k=same@1", "k=new@2"});

    sim.KillProcessAt({.op = testing::DiskOp::kChange, .skip = skip});
    const auto application = Application::Start(sim.engine(), topology, {.id = "app"});
    if (application.ok()) (*application)->WaitUntilCaughtUp(kAWhile).IgnoreError();
    if (sim.alive()) break;
    sim.Reopen();
    replays += Written(sim.engine()).size() < 3 ? 1 : 0;
    const auto again = Start(sim.engine(), topology);
    ASSERT_OK(again->WaitUntilCaughtUp(kAWhile));
    ASSERT_THAT(Written(sim.engine()), ElementsAre("k=same", "k=same", "k=new"));
    ASSERT_EQ(Must(Must(again->QueryStore<std::string, std::string>("in-table")).Get("k")), "new");
  }
  EXPECT_GT(replays, 2);
}

}  // namespace
}  // namespace inlog::test
