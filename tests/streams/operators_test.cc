// What the comparison with Kafka Streams does not show of the operators: many partitions and
// instances, topics that come and go, and mistakes.
#include "streams/fixture.h"

namespace inlog::test {
namespace {

using std::string;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::UnorderedElementsAre;

string Itself(const string& value) { return value; }
string AndRow(const string& value, const Text& row) { return value + "+" + row.value_or("none"); }

class StreamsOperators : public EngineFixture {
 protected:
  void SetUp() override {
    EngineFixture::SetUp();
    Create("in", 2);
    Create("other", 3);
    Create("out");
    Create("dead");
  }

  void ExpectRefused(const string& words) {
    EXPECT_THAT(Application::Start(engine(), topology_, {.id = "app"}),
                FailsWith(Reason::kInvalidArgument, words));
    topology_ = Topology();
  }

  const TextTopic other_{"other"};
  Topology topology_;
};
INSTANTIATE_TEST_SUITE_P(, StreamsOperators, ::testing::Values(World::kReal, World::kSimulated));

TEST_P(StreamsOperators, AForeignKeyJoinTakesAnyPartitioningOfItsLeftTable) {
  Feed(engine(), "other", {"x=1@1", "y=2@2", "z=3@3", "y=4@20", "z@21"});
  int64_t time_ms = 10;
  for (const auto& [key, value] : {std::pair("a", "x"), {"b", "y"}, {"c", "z"}, {"a", "y"}})
    Must(NewProducer()->Append({"in", 1 - PartitionForKey(key, 2), key, value, {}, ++time_ms}));
  topology_.ReadTable(kIn).Join(topology_.ReadTable(other_), Itself, AndRow, {"j"}).To(kOut);
  RunToEnd(engine(), topology_, {.threads = 2});
  EXPECT_THAT(Written(engine()),
              UnorderedElementsAre("a=x+1", "b=y+2", "c=z+3", "a=y+2", "a=y+4", "b=y+4", "c"));
}

TEST_P(StreamsOperators, AJoinWithADerivedTableSeesARowLeaveBothSides) {
  Feed(engine(), "in", {"a=a@1", "a@2"});
  const auto rows = topology_.ReadTable(kIn);
  rows.Join(rows, Itself, AndRow).Join(rows, AndRow).To(kOut);
  RunToEnd(engine(), topology_);
  EXPECT_EQ(Written(engine()).back(), "a");
}

TEST_P(StreamsOperators, EveryInstanceHasAllOfAGlobalTable) {
  Feed(engine(), "other", {"x=1", "y=2", "z=3", "z"});
  Feed(engine(), "in", {"a=x", "b=y", "c=z", "d=x"});
  topology_.ReadStream(kIn)
      .LeftJoin(topology_.ReadGlobalTable(other_, "g"), Itself, AndRow)
      .To(kOut);
  const auto first = Start(engine(), topology_);
  const auto second = Start(engine(), topology_, {.threads = 2});
  ASSERT_OK(first->WaitUntilCaughtUp(kAWhile));
  Feed(engine(), "other", {"z=4"});
  Feed(engine(), "in", {"a=z", "d=z"});
  for (Application* instance : {first.get(), second.get()}) {
    ASSERT_OK(instance->WaitUntilCaughtUp(kAWhile));
    EXPECT_EQ(Must(Must(instance->QueryStore<string, string>("g")).Range({}, {})).size(), 3U);
  }
  EXPECT_THAT(Written(engine()),
              UnorderedElementsAre("a=x+1", "b=y+2", "c=z+none", "d=x+1", "a=z+4", "d=z+4"));
  EXPECT_OK(second->Stop(kAWhile));
}

TEST_P(StreamsOperators, AGlobalTableCanBeAllThatATopologyHas) {
  topology_.ReadGlobalTable(other_);
  for (const char* value : {"1", "2"}) {
    Feed(engine(), "other", {absl::StrCat("x=", value)});
    const auto application = Start(engine(), topology_);
    ASSERT_OK(application->WaitUntilRestored(kAWhile));
    EXPECT_EQ(Must(Must(application->QueryStore<string, string>("other-table")).Get("x")), value);
    Reopen();
  }
}

TEST_P(StreamsOperators, APatternFollowsTheTopicsThatMatch) {
  // It also matches the application's own topics and its output.
  topology_.ReadMatching(TextTopic("new-.*|app-.*|out"))
      .GroupByKey()
      .Count({"counts"})
      .MapValues([](int64_t count) { return std::to_string(count); })
      .To(kOut);
  const auto application = Start(engine(), topology_, {.threads = 2});
  ASSERT_OK(application->WaitUntilCaughtUp(kAWhile));
  int64_t expected = 0;
  for (const int32_t partitions : {1, 3, 2}) {
    const string topic = absl::StrCat("new-", partitions);
    Create(topic, partitions);
    Feed(engine(), topic, {"a=", "b=", "c="});
    ASSERT_OK(application->WaitUntilCaughtUp(kAWhile));
    EXPECT_EQ(CountOf(*application, "c"), ++expected);
  }
  Must(admin().DeleteTopic("new-3"));
  Feed(engine(), "new-1", {"c="});
  ASSERT_OK(application->WaitUntilCaughtUp(kAWhile));
  EXPECT_EQ(CountOf(*application, "c"), 4);
}

TEST_P(StreamsOperators, TopicsOfAListMayDifferInTheirPartitions) {
  Feed(engine(), "in", {"a=1@1", "b=3@3", "a=5@5"});
  Feed(engine(), "other", {"a=2@2", "b=4@4"});
  topology_.ReadStreams(std::vector{kIn, other_}).GroupByKey().Reduce(std::plus()).To(kOut);
  RunToEnd(engine(), topology_, {.threads = 3});
  EXPECT_THAT(Written(engine()), UnorderedElementsAre("a=1", "a=12", "a=125", "b=3", "b=34"));
}

TEST_P(StreamsOperators, ARecordThatChoosesABadTopicFails) {
  Feed(engine(), "in", {"k=out", "k=absent", "k=in", "k=../up", "k=app-streams-topology", "k=out"});
  topology_.ReadStream(kIn).ToChosen(Itself);
  RunToEnd(engine(), topology_, {.dead_letter_topic = "dead"});
  EXPECT_THAT(Written(engine()), ElementsAre("k=out", "k=out"));
  EXPECT_THAT(Written(engine(), "dead"),
              ElementsAre("k=absent", "k=in", "k=../up", "k=app-streams-topology"));
}

TEST_P(StreamsOperators, MistakesAreRefused) {
  const auto ignore = [](const string& /*key*/, const string& /*value*/,
                         streams::ValueContext<string>& /*context*/) {};
  topology_.ReadMatching(TextTopic("("));
  ExpectRefused("is not valid");
  topology_.AddStore<string, string>({"s"});
  topology_.ReadMatching(TextTopic("i.")).ProcessValues<string>(ignore, {"s"});
  ExpectRefused("call Repartition first");
  topology_.ReadStreams(std::vector<TextTopic>());
  ExpectRefused("at least one topic");
  topology_.ReadGlobalTable(other_, "g");
  topology_.ReadStream(kIn).ProcessValues<string>(ignore, {"g"});
  ExpectRefused("a global table's");
  topology_.ReadStream(kIn).Join(Topology().ReadGlobalTable(other_), Itself, AndRow);
  ExpectRefused("two topologies");
  topology_.ReadTable(kIn).Suppress(absl::Seconds(-1));
  ExpectRefused("time limit");
  topology_.ReadStream(kIn).GroupByKey().WindowedBy(streams::SlidingWindows{}).Count();
  ExpectRefused("size is 0");
}

TEST_P(StreamsOperators, QueriesWorkOnceTheStoresAreRestored) {
  Feed(engine(), "in", {"a=@5", "a=@6", "b=@7"});
  RunToEnd(engine(), Counting(streams::Storage::kMemory));
  const auto application = Start(engine(), Counting(streams::Storage::kMemory), {.threads = 2});
  ASSERT_OK(application->WaitUntilRestored(kAWhile));
  EXPECT_EQ(CountOf(*application, "a"), 2);
  EXPECT_GE(application->Metrics().restored_records, 2U);
  EXPECT_THAT(application->Metrics().restoring, IsEmpty());
}

TEST_P(StreamsOperators, MetricsCountTheWork) {
  Feed(engine(), "in", {"a=@5", "a@6", "a=@7"});
  topology_.ReadStream(kIn).Repartition("r", 1).To(kOut);
  const auto application = Start(engine(), topology_, {.dead_letter_topic = "dead"});
  ASSERT_OK(application->WaitUntilCaughtUp(kAWhile));
  const string text = application->Metrics().ToPrometheus();
  for (
      const char* line :
      {R"(inlog_streams_healthy{application="app"} 1)",
       R"(inlog_streams_records_in_total{application="app"} 3)",
       R"(inlog_streams_records_out_total{application="app"} 2)",
       R"(inlog_streams_dead_letters_total{application="app"} 1)",
       R"(inlog_streams_watermark_milliseconds{application="app",topic="app-r-repartition",partition="0"} 7)",
       "# TYPE inlog_streams_late_records_total counter"})
    EXPECT_THAT(text, HasSubstr(absl::StrCat("\n", line, "\n")));
}

}  // namespace
}  // namespace inlog::test
