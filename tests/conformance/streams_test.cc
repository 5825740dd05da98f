// A topology runs on any Cluster.
#include "conformance/fixture.h"
#include "streams/fixture.h"

namespace inlog::test {
namespace {

using ConformanceStreams = Conformance;

TEST_F(ConformanceStreams, JoinsRepartitionsAndCountsExactlyThroughRebalancesAndRestarts) {
  const TextTopic visits(Name("visits"));
  const TextTopic homes(Name("homes"));
  const TextTopic totals(Name("totals"));
  for (const TextTopic* topic : {&visits, &homes, &totals})
    Must(admin().CreateTopic({.name = topic->name(), .partitions = 2}));
  const auto start = [&](streams::Storage storage) {
    Topology topology;
    topology.ReadStream(visits)
        .Join(topology.ReadTable(homes),
              [](const std::string& /*page*/, const std::string& home) { return home; })
        .GroupBy([](const std::string& /*user*/, const std::string& home) { return home; })
        .Count({"counts", storage})
        .MapValues([](int64_t count) { return std::to_string(count); })
        .To(totals);
    return Start(cluster(), topology, {.id = group_});
  };
  const Strings round = {"a=", "b=", "c=", "d=", "stranger="};
  Feed(cluster(), homes.name(), {"a=north@1", "b=north@1", "c=north@1", "d=south@1"});
  Feed(cluster(), visits.name(), round);

  auto first = start(streams::Storage::kRocksDb);
  ASSERT_OK(first->WaitUntilCaughtUp(kPatience));
  EXPECT_EQ(CountOf(*first, "north"), 3);
  auto second = start(streams::Storage::kMemory);
  Feed(cluster(), visits.name(), round);
  ASSERT_OK(second->WaitUntilCaughtUp(kPatience));
  Feed(cluster(), visits.name(), round);
  first.reset();
  second.reset();
  first = start(streams::Storage::kRocksDb);
  ASSERT_OK(first->WaitUntilCaughtUp(kPatience));
  EXPECT_EQ(CountOf(*first, "north"), 9);
  EXPECT_EQ(CountOf(*first, "south"), 3);
  EXPECT_OK(first->Stop(kPatience));

  Strings expected = {"south=1", "south=2", "south=3"};
  for (int count = 1; count <= 9; ++count) expected.push_back(absl::StrCat("north=", count));
  Eventually([&] { return Written(cluster(), totals.name()).size() >= expected.size(); });
  EXPECT_THAT(Written(cluster(), totals.name()), ::testing::UnorderedElementsAreArray(expected));
  EXPECT_THAT(Written(cluster(), group_ + "-rekeyed-1-repartition"), ::testing::IsEmpty());
}

// A rebalance alone does not end a poll, so the thread must not wait for a record to start a task.
TEST_F(ConformanceStreams, AnIdleInstanceStartsTheTasksThatItTakesOver) {
  const TextTopic visits(Name("visits"));
  Must(admin().CreateTopic({.name = visits.name()}));
  const auto start = [&] {
    Topology topology;
    topology.ReadStream(visits).GroupByKey().Count({"counts", streams::Storage::kMemory});
    return Start(cluster(), topology, {.id = group_});
  };
  Feed(cluster(), visits.name(), {"a=", "a="});
  std::array instances{start(), start()};
  for (const auto& instance : instances) ASSERT_OK(instance->WaitUntilCaughtUp(kPatience));
  const auto has_the_count = [](const std::unique_ptr<streams::Application>& instance) {
    return Must(instance->QueryStore<std::string, int64_t>("counts")).Get("a").value_or(0) == 2;
  };
  PollUntil({}, [&] { return std::ranges::any_of(instances, has_the_count); });
  if (has_the_count(instances[0])) std::swap(instances[0], instances[1]);
  instances[1].reset();
  PollUntil({}, [&] { return has_the_count(instances[0]); });
  EXPECT_EQ(CountOf(*instances[0], "a"), 2);
}

// The repartition topic is written in transactions. So a window closes only if the reader's
// position passes their markers, and the writers' watermarks arrive with their offsets.
TEST_F(ConformanceStreams, AWindowAfterRekeyingGivesTheResultsOfABatch) {
  const TextTopic visits(Name("visits"));
  const TextTopic totals(Name("totals"));
  Must(admin().CreateTopic({.name = visits.name(), .partitions = 3}));
  Must(admin().CreateTopic({.name = totals.name()}));
  Topology topology;
  topology.ReadStream(visits)
      .GroupBy([](const std::string& /*user*/, const std::string& page) { return page; })
      .WindowedBy(streams::TimeWindows{absl::Seconds(1)})
      .Count({"counts", streams::Storage::kMemory})
      .FinalResults()
      .Map([](const streams::Windowed<std::string>& at, int64_t count) {
        return std::pair(absl::StrCat(at.key, "/", at.window.start_ms), std::to_string(count));
      })
      .To(totals);
  // Each page gets 50 visits a second, from users in all partitions.
  Strings records;
  Strings expected;
  for (int i = 100; i < 600; ++i) {
    records.push_back(absl::StrCat("user", i % 17, "=page", i % 2, "@", i * 10));
    if (i % 100 < 2) expected.push_back(absl::StrCat("page", i % 2, "/", i / 100 * 1000, "=50"));
  }
  records.emplace_back("user0=page0@60000");
  Feed(cluster(), visits.name(), records);

  const auto application = Start(cluster(), topology, {.id = group_, .threads = 2});
  ASSERT_OK(application->WaitUntilCaughtUp(kPatience));
  Eventually([&] { return Written(cluster(), totals.name()).size() >= expected.size(); });
  EXPECT_THAT(Written(cluster(), totals.name()), ::testing::UnorderedElementsAreArray(expected));
  EXPECT_EQ(application->LateRecords(), 0U);
  EXPECT_OK(application->Stop(kPatience));
}

TEST_F(ConformanceStreams, AGlobalTableIsWholeBeforeTheFirstLookupAndThenFollowsItsTopic) {
  const TextTopic visits(Name("visits"));
  const TextTopic titles(Name("titles"));
  const TextTopic joined(Name("joined"));
  Must(admin().CreateTopic({.name = titles.name(), .partitions = 3}));
  for (const TextTopic* topic : {&visits, &joined})
    Must(admin().CreateTopic({.name = topic->name()}));
  Topology topology;
  topology.ReadStream(visits)
      .LeftJoin(
          topology.ReadGlobalTable(titles, "titles"),
          [](const std::string& /*user*/, const std::string& page) { return page; },
          [](const std::string& /*page*/, const Text& title) { return title.value_or("none"); })
      .To(joined);
  // The last offset of this topic is a transaction's marker, which the table must read past.
  const auto writer = NewProducer({.transactional_id = Name("writer")});
  Must(writer->BeginTransaction());
  for (const char* page : {"x", "y"})
    Must(writer->Send({.topic = titles.name(), .key = page, .value = "old"}));
  Must(writer->CommitTransaction());
  Eventually([&] { return Written(cluster(), titles.name()).size() == 2; });
  Feed(cluster(), visits.name(), {"a=x", "b=y", "c=z"});

  const auto application = Start(cluster(), topology, {.id = group_});
  ASSERT_OK(application->WaitUntilCaughtUp(kPatience));
  Feed(cluster(), titles.name(), {"x", "z=new"});
  ASSERT_OK(application->WaitUntilCaughtUp(kPatience));
  Feed(cluster(), visits.name(), {"d=x", "e=z"});
  ASSERT_OK(application->WaitUntilCaughtUp(kPatience));
  Eventually([&] { return Written(cluster(), joined.name()).size() >= 5; });
  EXPECT_THAT(Written(cluster(), joined.name()),
              ::testing::ElementsAre("a=old", "b=old", "c=none", "d=none", "e=new"));
}

TEST_F(ConformanceStreams, APatternStartsWithoutTopicsAndFollowsThoseThatAppear) {
  Topology topology;
  topology.ReadMatching(TextTopic(Name("new-.*")))
      .GroupByKey()
      .Count({"counts", streams::Storage::kMemory});
  const auto application = Start(cluster(), topology, {.id = group_});
  ASSERT_OK(application->WaitUntilCaughtUp(kPatience));
  int64_t expected = 0;
  for (const int32_t partitions : {1, 3}) {
    const std::string topic = Name(absl::StrCat("new-", partitions));
    Must(admin().CreateTopic({.name = topic, .partitions = partitions}));
    Feed(cluster(), topic, {"a=", "b=", "c="});
    ASSERT_OK(application->WaitUntilCaughtUp(kPatience));
    EXPECT_EQ(CountOf(*application, "c"), ++expected);
  }
  EXPECT_OK(application->Stop(kPatience));
}

}  // namespace
}  // namespace inlog::test
