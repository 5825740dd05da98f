// Listing, describing and resetting applications.
#include "inlog/streams/admin.h"

#include "env/store_rows.h"
#include "streams/fixture.h"

namespace inlog::test {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;

Topology CountingByValue(const std::string& store = "counts") {
  Topology topology;
  topology.ReadStream(kIn)
      .GroupBy([](const std::string& /*key*/, const std::string& value) { return value; })
      .Count({store});
  return topology;
}

class StreamsAdmin : public EngineFixture {
 protected:
  void SetUp() override {
    EngineFixture::SetUp();
    Create("in");
    Create("out");
    Feed(engine(), "in", {"a=x@10", "b=x@20"});
  }
};
INSTANTIATE_TEST_SUITE_P(, StreamsAdmin, ::testing::Values(World::kReal, World::kSimulated));

TEST_P(StreamsAdmin, ListsOnlyApplications) {
  Create("mine-streams-topology");
  for (const char* id : {"app-2", "app"}) RunToEnd(engine(), Counting(), {.id = id});
  EXPECT_THAT(Must(streams::ListApplications(engine())), ElementsAre("app", "app-2"));
  EXPECT_THAT(streams::ResetApplication(engine(), "../x"),
              FailsWith(Reason::kInvalidTopicName, "../x"));
  for (const char* id : {"mine", ""}) {
    EXPECT_THAT(streams::DescribeApplication(engine(), id),
                FailsWith(Reason::kUnknownGroup, "no streams application"));
    EXPECT_THAT(streams::ResetApplication(engine(), id),
                FailsWith(Reason::kUnknownGroup, "no streams application"));
  }
}

TEST_P(StreamsAdmin, DescribesTheTopologyStateAndProgress) {
  RunToEnd(engine(), CountingByValue("old"));
  auto running = Start(engine(), Counting());
  Feed(engine(), "in", {"a=x@30"});
  Must(running->WaitUntilCaughtUp(kAWhile));
  EXPECT_EQ(Must(streams::DescribeApplication(engine(), "app")).members.size(), 1U);
  running.reset();
  Feed(engine(), "in", {"a=x@40"});

  const auto application = Must(streams::DescribeApplication(engine(), "app"));
  EXPECT_EQ(application.topology, Counting().Describe());
  EXPECT_THAT(application.members, IsEmpty());
  ASSERT_EQ(application.stores.size(), 2U);
  const streams::StoreDescription& store = application.stores[0];
  EXPECT_THAT((Strings{store.name, store.holds, store.key_type, store.value_type, store.upstream,
                       store.changelog}),
              ElementsAre("counts", "count", "std::string", "int64_t", "topic \"in\"",
                          "app-counts-changelog"));
  EXPECT_TRUE(store.in_use);
  EXPECT_GT(store.partitions.at(0).size_bytes, 0U);
  EXPECT_FALSE(application.stores[1].in_use);
  const streams::InputDescription& input = application.inputs.back();
  EXPECT_EQ(input.progress.partition, (TopicPartition{"in", 0}));
  EXPECT_EQ(input.progress.committed, 3);
  EXPECT_EQ(input.progress.lag, 1);
  EXPECT_EQ(input.stream_time_ms, 30);
}

TEST_P(StreamsAdmin, AResetDeletesAllThatAnyOfItsTopologiesMade) {
  RunToEnd(engine(), CountingByValue("old"));
  Feed(engine(), "in", {"a=x@30"});
  auto running = Start(engine(), Counting());
  Must(running->WaitUntilCaughtUp(kAWhile));
  const Strings before = Must(admin().ListTopics());
  for (const bool dry_run : {true, false}) {
    EXPECT_THAT(streams::ResetApplication(engine(), "app", {dry_run}),
                FailsWith(Reason::kGroupNotEmpty, "stop every instance"));
  }
  running.reset();
  for (const bool dry_run : {true, false}) {
    EXPECT_EQ(Must(admin().ListTopics()), before);
    const auto result = Must(streams::ResetApplication(engine(), "app", {dry_run}));
    EXPECT_TRUE(result.group);
    EXPECT_THAT(result.topics, ElementsAre("app-rekeyed-1-repartition", "app-counts-changelog",
                                           "app-old-changelog", "app-streams-topology"));
    EXPECT_THAT(result.local_stores, ElementsAre("app-counts-0", "app-old-0"));
    EXPECT_EQ(Must(internal::ReadAllRows(*Must(runtime().OpenStore("app-old-0")))).empty(),
              !dry_run);
  }
  EXPECT_THAT(Must(admin().ListTopics()), ElementsAre("in", "out"));
  EXPECT_THAT(Must(admin().ListGroups()), IsEmpty());
  running = Start(engine(), CountingByValue());
  Must(running->WaitUntilCaughtUp(kAWhile));
  EXPECT_EQ(CountOf(*running, "x"), 3);
}

TEST_P(StreamsAdmin, AGlobalTableIsDescribedGuardedAndReset) {
  Create("names");
  Feed(engine(), "names", {"x=name"});
  Topology joined;
  joined.ReadStream(kIn)
      .Join(
          joined.ReadGlobalTable(TextTopic("names"), "g"),
          [](const std::string& key) { return key; },
          [](const std::string& /*key*/, const std::string& name) { return name; })
      .GroupByKey()
      .Count({"counts"});
  EXPECT_THAT(joined.Describe(), ::testing::AllOf(HasSubstr("global-join-1 [g]"),
                                                  HasSubstr("\nglobal table g reads names\n")));
  EXPECT_THAT(joined.ToMermaid(), HasSubstr("\"names\""));
  {
    const auto first = Start(engine(), joined);
    Must(first->WaitUntilCaughtUp(kAWhile));
    RunToEnd(engine(), joined);
  }
  const streams::StoreDescription table =
      Must(streams::DescribeApplication(engine(), "app")).stores.at(1);
  EXPECT_THAT((Strings{table.name, table.holds, table.upstream, table.changelog}),
              ElementsAre("g", "global-table", "topic \"names\"", ""));
  EXPECT_THAT(Application::Start(engine(), Counting(), {.id = "app"}),
              FailsWith(Reason::kInvalidArgument, "came from global join"));

  RunToEnd(engine(), Counting(), {.compatible_stores = {"counts"}});
  EXPECT_THAT(Must(streams::ResetApplication(engine(), "app")).local_stores,
              ElementsAre("app-counts-0", "app-g-global-1", "app-g-global-0"));
  for (const char* store : {"app-g-global-0", "app-g-global-1"})
    EXPECT_THAT(Must(internal::ReadAllRows(*Must(runtime().OpenStore(store)))), IsEmpty());
}

TEST_P(StreamsAdmin, ALocalStoreThatAResetCannotReachDoesNoHarm) {
  RunToEnd(engine(), Counting());
  {
    const auto open = Must(runtime().OpenStore("app-counts-0"));
    EXPECT_THAT(Must(streams::ResetApplication(engine(), "app")).local_stores, IsEmpty());
  }
  RunToEnd(engine(), Counting());
  EXPECT_THAT(Written(engine()), ElementsAre("a=1", "b=1", "a=1", "b=1"));
}

TEST_P(StreamsAdmin, AResetSparesAnApplicationWithALongerId) {
  RunToEnd(engine(), CountingByValue(), {.id = "app-2"});
  const Strings topics = Must(admin().ListTopics());
  RunToEnd(engine(), CountingByValue());
  // This store has the changelog of the other application's store.
  Start(engine(), CountingByValue("2-counts"));
  EXPECT_THAT(Must(streams::ResetApplication(engine(), "app")).local_stores,
              ElementsAre("app-counts-0"));
  EXPECT_EQ(Must(admin().ListTopics()), topics);
  EXPECT_THAT(Must(admin().ListGroups()), ElementsAre("app-2"));
}

TEST(StreamsReset, ThatACrashCutsShortCanBeFinished) {
  int cut_short = 0;
  for (int skip = 0;; ++skip) {
    SCOPED_TRACE(skip);
    testing::Simulation sim;
    Must(sim.engine().admin().CreateTopic({.name = "in"}));
    Feed(sim.engine(), "in", {"a=x", "b=x"});
    RunToEnd(sim.engine(), CountingByValue());
    sim.KillProcessAt({.op = testing::DiskOp::kChange, .skip = skip});
    streams::ResetApplication(sim.engine(), "app").IgnoreError();
    if (sim.alive()) break;
    sim.Reopen();
    cut_short += streams::ResetApplication(sim.engine(), "app").ok() ? 1 : 0;
    ASSERT_THAT(Must(sim.engine().admin().ListTopics()), ElementsAre("in"));
    const auto application = Start(sim.engine(), CountingByValue());
    ASSERT_OK(application->WaitUntilCaughtUp(kAWhile));
    ASSERT_EQ(CountOf(*application, "x"), 2);
  }
  EXPECT_GT(cut_short, 3);
}

}  // namespace
}  // namespace inlog::test
