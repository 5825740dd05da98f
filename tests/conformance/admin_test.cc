#include "conformance/fixture.h"

namespace inlog::test {
namespace {

using ::testing::Contains;
using ::testing::ElementsAre;
using ::testing::IsEmpty;
using ::testing::IsSupersetOf;
using ::testing::Not;

TEST_F(Conformance, ANewTopicIsListedAndDescribed) {
  Create(2, {{"segment.ms", "1234"}});
  Append(At(1), {"a"});
  EXPECT_THAT(Must(admin().ListTopics()), Contains(topic_));
  const TopicDescription topic = Must(admin().DescribeTopic(topic_));
  EXPECT_EQ(topic.settings.at("segment.ms"), "1234");
  ASSERT_EQ(topic.partitions.size(), 2);
  EXPECT_THAT(topic.partitions[1].replicas,
              ::testing::Each(::testing::AllOf(::testing::Ge(1), ::testing::Le(Brokers()))));
  EXPECT_EQ(topic.partitions[1].leader, topic.partitions[1].replicas.at(0));
  EXPECT_EQ(topic.partitions[1].in_sync, topic.partitions[1].replicas);
  EXPECT_EQ(topic.partitions[1].offsets, (OffsetRange{0, 1}));
}

TEST_F(Conformance, ATopicKeepsItsRecordsForEverByDefault) {
  Create();
  EXPECT_THAT(
      Must(admin().DescribeTopic(topic_)).effective_settings,
      IsSupersetOf(Settings{
          {"retention.ms", "-1"}, {"retention.bytes", "-1"}, {"cleanup.policy", "delete"}}));
}

TEST_F(Conformance, ATakenNameIsRefusedUnlessThatIsExpected) {
  Create(2);
  EXPECT_EQ(ReasonOf(admin().CreateTopic({.name = topic_})), Reason::kTopicExists);
  ASSERT_OK(admin().CreateTopicIfAbsent({.name = topic_, .partitions = 5}));
  EXPECT_EQ(Must(admin().DescribeTopic(topic_)).partitions.size(), 2);
}

TEST_F(Conformance, DotsAndUnderscoresCollide) {
  ASSERT_OK(admin().CreateTopic({.name = Name("a.b")}));
  EXPECT_EQ(ReasonOf(admin().CreateTopic({.name = Name("a_b")})), Reason::kTopicExists);
}

TEST_F(Conformance, BadNamesAreRefused) {
  for (const std::string& name : Strings{"", "..", "a/b", std::string(250, 'x')})
    EXPECT_EQ(ReasonOf(admin().CreateTopic({.name = name})), Reason::kInvalidTopicName) << name;
}

TEST_F(Conformance, ImpossibleCountsAreRefused) {
  EXPECT_EQ(ReasonOf(admin().CreateTopic({.name = topic_, .partitions = 0})),
            Reason::kInvalidArgument);
  EXPECT_EQ(ReasonOf(admin().CreateTopic({.name = topic_, .replication_factor = Brokers() + 1})),
            Reason::kInvalidArgument);
  EXPECT_THAT(Must(admin().ListTopics()), Not(Contains(topic_)));
}

TEST_F(Conformance, UnknownAndBadSettingsAreRefusedByName) {
  EXPECT_THAT(admin().CreateTopic({.name = topic_, .settings = {{"no.such", "1"}}}),
              FailsWith(Reason::kInvalidSetting, "no.such"));
  Create();
  EXPECT_THAT(admin().AlterTopic(topic_, {{"retention.ms", "soon"}}),
              FailsWith(Reason::kInvalidSetting, "retention.ms"));
}

TEST_F(Conformance, AlteringLeavesOtherSettingsAndUnsettingRestoresTheDefault) {
  Create(1, {{"segment.ms", "1234"}});
  ASSERT_OK(admin().AlterTopic(topic_, {{"retention.ms", "99999"}}));
  EXPECT_THAT(Must(admin().DescribeTopic(topic_)).settings,
              IsSupersetOf(Settings{{"segment.ms", "1234"}, {"retention.ms", "99999"}}));
  ASSERT_OK(admin().AlterTopic(topic_, {}, {"retention.ms"}));
  EXPECT_EQ(Must(admin().DescribeTopic(topic_)).effective_settings.at("retention.ms"), "-1");
}

TEST_F(Conformance, DurabilityIsASetting) {
  Create();
  EXPECT_EQ(Must(admin().DescribeTopic(topic_)).durability, Durability::kPowerLoss);
  ASSERT_OK(admin().AlterTopic(topic_, {{"durability", "process-crash"}}));
  EXPECT_EQ(Must(admin().DescribeTopic(topic_)).durability, Durability::kProcessCrash);
  ASSERT_OK(admin().AlterTopic(topic_, {}, {"durability"}));
  EXPECT_EQ(Must(admin().DescribeTopic(topic_)).durability, Durability::kPowerLoss);
  ASSERT_OK(admin().CreateTopic({.name = Name("fast"), .durability = Durability::kProcessCrash}));
  EXPECT_EQ(Must(admin().DescribeTopic(Name("fast"))).durability, Durability::kProcessCrash);
}

TEST_F(Conformance, SettingsWithUnitsBecomePlainNumbers) {
  ASSERT_OK(admin().CreateTopic({.name = topic_, .settings = {{"retention.ms", "7d"}}}));
  ASSERT_OK(admin().AlterTopic(topic_, {{"retention.bytes", "1GB"}}));
  EXPECT_EQ(ReasonOf(admin().AlterTopic(topic_, {{"segment.ms", "1M"}})), Reason::kInvalidSetting);
  const Settings settings = Must(admin().DescribeTopic(topic_)).settings;
  EXPECT_EQ(settings.at("retention.ms"), "604800000");
  EXPECT_EQ(settings.at("retention.bytes"), "1000000000");
}

TEST_F(Conformance, PartitionsGrowAndNeverShrink) {
  Create(2);
  const auto producer = NewProducer();
  ASSERT_OK(producer->Append({.topic = topic_}));
  ASSERT_OK(admin().AddPartitions(topic_, 3));
  EXPECT_EQ(Must(producer->Append({.topic = topic_, .key = "key_0"})).partition, 2);
  EXPECT_EQ(ReasonOf(admin().AddPartitions(topic_, 2)), Reason::kInvalidArgument);
}

TEST_F(Conformance, ATopicThatIsMadeAgainStartsEmptyAndWithoutOffsets) {
  Create();
  Append(At(0), {"a"});
  ASSERT_OK(NewConsumer({.group = group_})->Commit({{At(0), 1}}));
  ASSERT_OK(admin().DeleteTopic(topic_));
  EXPECT_EQ(ReasonOf(admin().DeleteTopic(topic_)), Reason::kUnknownTopic);
  Create();
  EXPECT_THAT(ReadAll(At(0)), IsEmpty());
  Eventually([&] { return !Must(NewConsumer({.group = group_})->Committed(At(0))); });
}

TEST_F(Conformance, DeletingRecordsMovesTheStartAndNotTheEnd) {
  Create();
  Append(At(0), Numbers(0, 5));
  EXPECT_EQ(ReasonOf(admin().DeleteRecords(At(0), 6)), Reason::kOffsetOutOfRange);
  ASSERT_OK(admin().DeleteRecords(At(0), 2));
  EXPECT_EQ(Must(NewConsumer()->Offsets(At(0))), (OffsetRange{2, 5}));
  EXPECT_EQ(Values(ReadAll(At(0))), Numbers(2, 5));
}

TEST_F(Conformance, AGroupIsDescribedWithItsMembersAndLag) {
  Create();
  Append(At(0), Numbers(0, 5));
  const auto member = Member({.max_poll_records = 1, .client_id = "worker"});
  Take(*member, 2);
  ASSERT_OK(member->Commit());
  EXPECT_THAT(Must(admin().ListGroups()), Contains(group_));
  const GroupDescription group = Must(admin().DescribeGroup(group_));
  EXPECT_EQ(group.state, GroupState::kStable);
  ASSERT_EQ(group.members.size(), 1);
  EXPECT_EQ(group.members[0].client_id, "worker");
  EXPECT_THAT(group.members[0].assignment, ElementsAre(At(0)));
  EXPECT_EQ(group.partitions.at(0).lag, 3);
  EXPECT_EQ(group.partitions.at(0).member_id, group.members[0].member_id);
}

TEST_F(Conformance, AnUnknownGroupIsAnError) {
  EXPECT_EQ(ReasonOf(admin().DescribeGroup(group_).status()), Reason::kUnknownGroup);
  EXPECT_EQ(ReasonOf(admin().DeleteGroup(group_)), Reason::kUnknownGroup);
}

TEST_F(Conformance, ResetsAreClampedToTheLogAndADryRunStoresNothing) {
  Create();
  Append(At(0), Numbers(0, 5));
  using enum OffsetReset::To;
  const auto reset = [&](OffsetReset::To to, int64_t offset, bool dry_run = false) {
    return Must(admin().ResetOffsets(
                    group_, {.topic = topic_, .to = to, .offset = offset, .dry_run = dry_run}))
        .at(0)
        .offset;
  };
  EXPECT_EQ(reset(kOffset, 99), 5);
  EXPECT_EQ(reset(kShift, -2), 3);
  EXPECT_EQ(reset(kEarliest, 0, /*dry_run=*/true), 0);
  EXPECT_EQ(reset(kTime, 0, /*dry_run=*/true), 0);
  EXPECT_EQ(Take(*Member(), 2), Numbers(3, 5));
}

TEST_F(Conformance, AGroupIsResetOrDeletedOnlyWhileItIsEmpty) {
  Create();
  Append(At(0), {"a"});
  const auto member = Member();
  Take(*member, 1);
  ASSERT_OK(member->Commit());
  EXPECT_EQ(ReasonOf(admin().ResetOffsets(group_, {.topic = topic_}).status()),
            Reason::kGroupNotEmpty);
  EXPECT_EQ(ReasonOf(admin().DeleteGroup(group_)), Reason::kGroupNotEmpty);
  ASSERT_OK(member->Close());
  ASSERT_OK(admin().DeleteGroup(group_));
  EXPECT_THAT(Take(*Member(), 1), ElementsAre("a"));
}

TEST_F(Conformance, OffsetsAreDeletedOnlyWhileNoMemberReadsTheirTopic) {
  Create(2);
  EXPECT_EQ(ReasonOf(admin().DeleteOffsets(group_, {At(0)})), Reason::kUnknownGroup);
  Append(At(0), {"a"});
  Append(At(1), {"b"});
  const auto member = Member();
  Take(*member, 2);
  ASSERT_OK(member->Commit());
  EXPECT_EQ(ReasonOf(admin().DeleteOffsets(group_, {At(0)})), Reason::kGroupNotEmpty);
  ASSERT_OK(member->Close());
  ASSERT_OK(admin().DeleteOffsets(group_, {}));
  ASSERT_OK(admin().DeleteOffsets(group_, {At(0), At(0)}));
  const GroupDescription group = Must(admin().DescribeGroup(group_));
  ASSERT_EQ(group.partitions.size(), 1);
  EXPECT_EQ(group.partitions[0].partition, At(1));
}

TEST_F(Conformance, AMirrorCarriesRecordsAndOffsetsThereAndBack) {
  Create(2, {{"segment.ms", "123456"}});
  Append(At(0), Numbers(0, 5));
  ASSERT_OK(NewProducer()->Append(
      {.topic = topic_, .partition = 1, .key = "k", .headers = {{"h", "v"}}, .timestamp_ms = 7}));
  ASSERT_OK(admin().DeleteRecords(At(0), 1));
  ASSERT_OK(NewConsumer({.group = group_})->Commit({{At(0), 3}}));
  const TempDirectory directory;
  const auto local = Must(Engine::Open({.directory = directory / "local"}));
  const std::string copy = Name("copy");
  for (int round = 0; round < 2; ++round) {
    ASSERT_OK(Mirror(cluster(), *local, {.topic = topic_, .once = true, .groups = {group_}}).Run());
    ASSERT_OK(Mirror(*local, cluster(),
                     {.topic = topic_,
                      .target_topic = copy,
                      .once = true,
                      .exactly_once = true,
                      .groups = {group_}})
                  .Run());
  }
  Eventually([&] { return !ReadAll({copy, 0}).empty() && !ReadAll({copy, 1}).empty(); });
  EXPECT_EQ(Values(ReadAll({copy, 0})), Numbers(1, 5));
  const Records keyed = ReadAll({copy, 1});
  EXPECT_EQ(keyed.front().timestamp_ms, 7);
  EXPECT_EQ(keyed.front().headers.Find("h")->value, "v");
  EXPECT_EQ(Must(admin().DescribeTopic(copy)).settings.at("segment.ms"), "123456");
  EXPECT_EQ(Take(*Assigned({{copy, 0}}, {.group = group_}), 2), Numbers(3, 5));
}

}  // namespace
}  // namespace inlog::test
