#include "support/engine_fixture.h"

namespace inlog::test {
namespace {

using ::testing::ElementsAre;
using ::testing::IsEmpty;

INLOG_TEST_IN_BOTH_WORLDS(Topics);

TEST_P(Topics, EverythingIsThereAfterAReopen) {
  Must(
      admin().CreateTopic({.name = "b", .partitions = 2, .durability = Durability::kProcessCrash}));
  Create("a");
  Must(admin().AlterTopic("b", {{"segment.bytes", "4096"}, {"segment.ms", "5"}}));
  Must(admin().AlterTopic("b", {}, {"segment.ms"}));
  Must(admin().AddPartitions("b", 3));
  Append({"b", 2}, {"x"});
  const TopicId id = Must(admin().DescribeTopic("b")).id;
  Reopen();

  EXPECT_THAT(Must(admin().ListTopics()), ElementsAre("a", "b"));
  const TopicDescription b = Must(admin().DescribeTopic("b"));
  EXPECT_EQ(b.id, id);
  EXPECT_EQ(TopicId::Parse(id.ToString()), id);
  EXPECT_EQ(b.durability, Durability::kProcessCrash);
  EXPECT_EQ(b.settings, (Settings{{"durability", "process-crash"}, {"segment.bytes", "4096"}}));
  EXPECT_EQ(b.effective_settings.at("max.message.bytes"), "16777216");
  ASSERT_EQ(b.partitions.size(), 3);
  EXPECT_EQ(b.partitions[2].offsets, (OffsetRange{0, 1}));
  EXPECT_EQ(b.partitions[2].leader_epoch, 0);
  EXPECT_EQ(Must(admin().DescribeTopic("a")).durability, Durability::kPowerLoss);
}

TEST_P(Topics, BadRequestsNameTheirCauseAndChangeNothing) {
  Create("a.b", 2);
  for (const std::string& name :
       Strings{"", "../x", ".", "..", "a b", std::string(250, 'x'), {'a', '\0'}}) {
    EXPECT_THAT(admin().CreateTopic({.name = name}),
                FailsWith(Reason::kInvalidTopicName, "topic name"));
    EXPECT_THAT(NewProducer()->Append({.topic = name}),
                FailsWith(Reason::kInvalidTopicName, "topic name"));
  }
  EXPECT_THAT(admin().CreateTopic({.name = "a.b"}),
              FailsWith(Reason::kTopicExists, "already exists"));
  EXPECT_THAT(admin().CreateTopicIfAbsent({.name = "a_b"}),
              FailsWith(Reason::kTopicExists, "collides"));
  EXPECT_THAT(admin().CreateTopic({.name = "t", .partitions = 0}),
              FailsWith(Reason::kInvalidArgument, "partitions"));
  EXPECT_THAT(admin().CreateTopic({.name = "t", .partitions = 1 << 30}),
              FailsWith(Reason::kInvalidArgument, "100000"));
  EXPECT_THAT(admin().CreateTopic({.name = "t", .replication_factor = 3}),
              FailsWith(Reason::kInvalidArgument, "1 broker"));
  EXPECT_THAT(admin().CreateTopic({.name = "t", .settings = {{"colour", "red"}}}),
              FailsWith(Reason::kInvalidSetting, "colour"));
  EXPECT_THAT(admin().CreateTopic({.name = "t",
                                   .durability = Durability::kPowerLoss,
                                   .settings = {{"durability", "process-crash"}}}),
              FailsWith(Reason::kInvalidSetting, "both"));
  EXPECT_THAT(admin().AlterTopic("a.b", {{"segment.ms", "9"}, {"segment.bytes", "1,5k"}}),
              FailsWith(Reason::kInvalidSetting, "1,5k"));
  EXPECT_THAT(admin().AlterTopic("a.b", {}, {"colour"}),
              FailsWith(Reason::kInvalidSetting, "colour"));
  EXPECT_THAT(admin().AddPartitions("a.b", 2),
              FailsWith(Reason::kInvalidArgument, "already has 2"));
  EXPECT_THAT(admin().DeleteTopic("t"), FailsWith(Reason::kUnknownTopic, "t"));
  EXPECT_OK(admin().CreateTopicIfAbsent({.name = "a.b", .partitions = 9}));

  Reopen();
  EXPECT_THAT(Must(admin().ListTopics()), ElementsAre("a.b"));
  EXPECT_EQ(Must(admin().DescribeTopic("a.b")).partitions.size(), 2);
  EXPECT_THAT(Must(admin().DescribeTopic("a.b")).settings, IsEmpty());
  EXPECT_OK(admin().CreateTopic({.name = std::string(249, 'x')}));
}

TEST_P(Topics, ADeletedTopicComesBackEmptyAndItsRecordsStayValid) {
  Create("t");
  const auto producer = NewProducer();
  Must(producer->Append({.topic = "t", .key = "k", .value = "old", .headers = {{"h", "v"}}}));
  const auto assigned = Assigned({{"t", 0}}, {.group = "g"});
  const Records held = Must(assigned->Poll(absl::ZeroDuration()));
  Must(assigned->Commit());

  Must(admin().DeleteTopic("t"));
  EXPECT_THAT(FileNames("broker-1/t-0"), IsEmpty());
  EXPECT_THAT(Must(admin().ListGroups()), IsEmpty());
  EXPECT_THAT(producer->Append({.topic = "t"}), FailsWith(Reason::kUnknownTopic, "t"));
  Create("t");
  EXPECT_THAT(assigned->Poll(absl::ZeroDuration()), FailsWith(Reason::kUnknownTopic, "deleted"));
  EXPECT_EQ(Must(producer->Append({.topic = "t", .value = "new"})).offset, 0);
  Reopen();

  const auto member = Subscribed({.group = "g"});
  EXPECT_THAT(Drain(*member), ElementsAre("new"));
  EXPECT_THAT(member->Seek({"t", 0}, held[0].next_position()),
              FailsWith(Reason::kStalePosition, "earlier topic"));
  EXPECT_EQ(held[0].topic, "t");
  EXPECT_EQ(held[0].value, "old");
  EXPECT_EQ(held[0].headers.Find("h"), (Header{"h", "v"}));
}

TEST_P(Topics, AreCreatedOnFirstUseOnlyIfAsked) {
  EXPECT_THAT(NewProducer()->Send({.topic = "t"}), FailsWith(Reason::kUnknownTopic, "t"));
  EXPECT_THAT(NewConsumer({.group = "g"})->Subscribe({"t"}), FailsWith(Reason::kUnknownTopic, "t"));
  options().auto_create_topics = true;
  options().topic_template.partitions = 3;
  Reopen();
  EXPECT_OK(NewProducer()->Append({.topic = "t", .partition = 2}));
  EXPECT_OK(NewConsumer({.group = "g"})->Subscribe({"u"}));
  EXPECT_THAT(Must(admin().ListTopics()), ElementsAre("t", "u"));
}

TEST_P(Topics, ChangesReachAProducerThatIsInUse) {
  Create("t");
  const auto producer = NewProducer();
  Must(producer->Append({.topic = "t", .value = "12345"}));
  Must(admin().AlterTopic("t", {{"max.message.bytes", "4"}, {"durability", "process-crash"}}));
  EXPECT_THAT(producer->Append({.topic = "t", .value = "12345"}),
              FailsWith(Reason::kRecordTooLarge, "max.message.bytes"));
  Must(producer->Append({.topic = "t", .value = "1234"}));
  Must(admin().AlterTopic("t", {}, {"durability"}));
  Must(producer->Append({.topic = "t", .value = "123"}));
  Must(admin().AddPartitions("t", 2));
  EXPECT_OK(producer->Append({.topic = "t", .partition = 1}));
  EXPECT_THAT(ReadAll({"t", 0}), ElementsAre("12345", "1234", "123"));
}

}  // namespace
}  // namespace inlog::test
