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

}  // namespace
}  // namespace inlog::test
