// Upgrading, describing and resetting an application work on any Cluster.
#include "conformance/fixture.h"
#include "streams/fixture.h"

namespace inlog::test {
namespace {

using ConformanceStreamsOperations = Conformance;

TEST_F(ConformanceStreamsOperations, AChangeIsRefusedUntilTheApplicationIsReset) {
  const auto start = [&](bool in_windows) {
    Topology topology;
    const auto pages =
        topology.ReadStream(TextTopic(topic_))
            .GroupBy([](const std::string& /*user*/, const std::string& page) { return page; });
    if (in_windows) {
      pages.WindowedBy(streams::TimeWindows{absl::Minutes(1)}).Count({"counts"});
    } else {
      pages.Count({"counts"});
    }
    return Application::Start(cluster(), topology, {.id = group_});
  };
  Create(2);
  Feed(cluster(), topic_, {"a=home@1000", "a=home@2000"});
  auto application = Must(start(/*in_windows=*/false));
  ASSERT_OK(application->WaitUntilCaughtUp(kPatience));
  EXPECT_THAT(streams::ResetApplication(cluster(), group_),
              FailsWith(Reason::kGroupNotEmpty, "is running"));
  application.reset();
  EXPECT_THAT(start(/*in_windows=*/true), FailsWith(Reason::kInvalidArgument, "held count"));

  EXPECT_THAT(Must(streams::ListApplications(cluster())), ::testing::Contains(group_));
  const auto described = Must(streams::DescribeApplication(cluster(), group_));
  EXPECT_EQ(described.stores.at(0).partitions.size(), 2U);
  EXPECT_THAT(described.inputs, ::testing::Contains(::testing::Field(
                                    &streams::InputDescription::stream_time_ms, 2000)));

  const auto await_deletion = [&](const std::string& topic) {
    Eventually([&] { return !admin().DescribeTopic(topic).ok(); });
  };
  Must(admin().DeleteTopic(group_ + "-counts-changelog"));
  await_deletion(group_ + "-counts-changelog");
  EXPECT_THAT(start(/*in_windows=*/false), FailsWith(Reason::kInvalidArgument, "was deleted"));

  for (const std::string& topic : Must(streams::ResetApplication(cluster(), group_)).topics)
    await_deletion(topic);
  application = Must(start(/*in_windows=*/true));
  ASSERT_OK(application->WaitUntilCaughtUp(kPatience));
  const auto rows =
      Must(Must(application->QueryWindows<std::string, int64_t>("counts")).FetchAll());
  ASSERT_EQ(rows.size(), 1U);
  EXPECT_EQ(rows[0].second, 2);
}

TEST_F(ConformanceOnKafka, AnApplicationWithoutStateDoesNotStartOnceItsOffsetsHaveExpired) {
  Create();
  ASSERT_OK(admin().CreateTopic({.name = Name("out")}));
  const auto run = [&]() -> absl::Status {
    Topology topology;
    topology.ReadStream(TextTopic(topic_)).To(TextTopic(Name("out")));
    const auto application = Application::Start(cluster(), topology, {.id = group_});
    return application.ok() ? (*application)->WaitUntilCaughtUp(kPatience) : application.status();
  };
  // An application that has had no input has no offsets either.
  ASSERT_OK(run());
  Feed(cluster(), topic_, {"a=home@1000"});
  ASSERT_OK(run());
  // The expiry of its offsets also deletes the group.
  ASSERT_OK(admin().DeleteGroup(group_));
  EXPECT_THAT(run(), FailsWith(Reason::kNoCommittedOffset, "have expired"));
  ASSERT_OK(admin().ResetOffsets(group_, {.topic = topic_, .to = OffsetReset::To::kLatest}));
  ASSERT_OK(run());
  EXPECT_EQ(ReadAll({Name("out"), 0}).size(), 1U);
}

}  // namespace
}  // namespace inlog::test
