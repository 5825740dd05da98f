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

}  // namespace
}  // namespace inlog::test
