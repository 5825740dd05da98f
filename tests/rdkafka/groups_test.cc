#include "rdkafka/fixture.h"

namespace inlog::test {
namespace {

using ::testing::ElementsAre;
using ::testing::IsEmpty;
using ::testing::UnorderedElementsAre;
using RdkafkaGroups = RdkafkaTest;

const Properties kCooperative{{"partition.assignment.strategy", "cooperative-sticky"}};

void PollInTurns(const std::vector<Handle*>& members) {
  for (int round = 0; round < 3; ++round) {
    for (Handle* member : members) member->Drain();
  }
}

TEST_F(RdkafkaGroups, EagerMembersGiveUpEverythingAndCommitFirst) {
  Append({"t", 3}, {"a", "b"});
  const auto a = NewConsumer();
  a->Subscribe({"t"});
  EXPECT_THAT(a->Drain(1), ElementsAre("a"));
  const auto b = NewConsumer();
  b->Subscribe({"t"});
  EXPECT_THAT(b->Drain(), IsEmpty());
  EXPECT_THAT(a->Drain(), IsEmpty());
  EXPECT_THAT(b->Drain(), ElementsAre("b"));
  EXPECT_EQ(rd_kafka_consumer_close(*b), 0);
  EXPECT_THAT(a->Drain(), IsEmpty());
  EXPECT_THAT(a->rebalances, ElementsAre("+0 1 2 3", "-0 1 2 3", "+0 1", "-0 1", "+0 1 2 3"));
  EXPECT_THAT(b->rebalances, ElementsAre("+2 3", "-2 3"));
}

TEST_F(RdkafkaGroups, CooperativeMembersGiveUpOnlyWhatMoves) {
  Append({"t", 0}, {});
  const auto a = NewConsumer(kCooperative);
  const auto b = NewConsumer(kCooperative);
  a->Subscribe({"t"});
  a->Drain();
  b->Subscribe({"t"});
  PollInTurns({b.get(), a.get()});
  EXPECT_THAT(a->rebalances, ElementsAre("+0 1 2 3", "-2 3", "+"));
  EXPECT_THAT(b->rebalances, ElementsAre("+", "+2 3"));
  EXPECT_EQ(rd_kafka_assign(*a, nullptr), RD_KAFKA_RESP_ERR__STATE);
}

TEST_F(RdkafkaGroups, MembersThatSubscribeBeforeTheyPollSeeOneAssignment) {
  Append({"t", 0}, {});
  for (const Properties& properties : {Properties(), kCooperative}) {
    const auto a = NewConsumer(properties);
    const auto b = NewConsumer(properties);
    for (Handle* member : {a.get(), b.get()}) member->Subscribe({"t"});
    PollInTurns({a.get(), b.get()});
    EXPECT_THAT(a->rebalances, ElementsAre("+0 1"));
    EXPECT_THAT(b->rebalances, ElementsAre("+2 3"));
  }
}

TEST_F(RdkafkaGroups, NothingMovesUntilTheApplicationAnswers) {
  Append({"t", 3}, {"a"});
  const auto slow = NewConsumer({}, [](rd_kafka_conf_t* conf) {
    rd_kafka_conf_set_rebalance_cb(
        conf, [](rd_kafka_t*, rd_kafka_resp_err_t, rd_kafka_topic_partition_list_t*, void*) {});
  });
  slow->Subscribe({"t"});
  EXPECT_THAT(slow->Drain(), IsEmpty());
  const auto other = NewConsumer();
  other->Subscribe({"t"});
  // One answer is for the assignment, and one for the revocation.
  for (int answers = 0; answers < 2; ++answers) {
    PollInTurns({slow.get(), other.get()});
    EXPECT_THAT(other->rebalances, IsEmpty());
    EXPECT_EQ(rd_kafka_assign(*slow, nullptr), 0);
  }
  EXPECT_THAT(other->Drain(), ElementsAre("a"));
}

TEST_F(RdkafkaGroups, AMemberThatStopsPollingLosesItsPartitionsAndCommitsNothing) {
  Append({"t", 0}, {"a", "b"});
  const Properties properties{{"max.poll.interval.ms", "50000"}, {"auto.commit.interval.ms", "0"}};
  const auto stalled = NewConsumer(properties);
  stalled->Subscribe({"t"});
  EXPECT_THAT(stalled->Drain(1), ElementsAre("a"));
  sim_.RunFor(absl::Minutes(1));
  EXPECT_THAT(Must(admin().ListGroups()), IsEmpty());
  EXPECT_EQ(rd_kafka_commit(*stalled, nullptr, 0), RD_KAFKA_RESP_ERR__ASSIGNMENT_LOST);
  EXPECT_THAT(stalled->Drain(), ElementsAre("!_MAX_POLL_EXCEEDED", "a", "b"));
  EXPECT_THAT(stalled->rebalances, ElementsAre("+0 1 2 3", "-0 1 2 3 lost", "+0 1 2 3"));
}

TEST_F(RdkafkaGroups, AMemberThatStallsDuringARebalanceDoesNotBlockTheGroupForEver) {
  Append({"t", 0}, {"a"});
  for (Properties properties : {Properties(), kCooperative}) {
    properties.insert({{"max.poll.interval.ms", "50000"}, {"enable.auto.commit", "false"}});
    const auto stalled = NewConsumer(properties);
    stalled->Subscribe({"t"});
    stalled->Drain();
    const auto other = NewConsumer(properties);
    other->Subscribe({"t"});
    EXPECT_THAT(other->Drain(1, 60'000), ElementsAre("a"));
    EXPECT_EQ(rd_kafka_consumer_close(*other), 0);
    EXPECT_THAT(stalled->Drain(), UnorderedElementsAre("!_MAX_POLL_EXCEEDED", "a"));
  }
}

TEST_F(RdkafkaGroups, AMemberThatStartedAtTheEndSkipsNothingWhenTheEngineDies) {
  Append({"t", 0}, {"old"});
  const auto consumer = NewConsumer({{"auto.offset.reset", "latest"}});
  consumer->Subscribe({"t"});
  EXPECT_THAT(consumer->Drain(), IsEmpty());
  sim_.KillProcess();
  sim_.Reopen();
  Append({"t", 0}, {"new"});
  EXPECT_THAT(consumer->Drain(), ElementsAre("new"));
}

TEST_F(RdkafkaGroups, ClosingEndsEvenIfTheApplicationNeverAnswers) {
  Append({"t", 0}, {});
  const auto deaf = NewConsumer({}, [](rd_kafka_conf_t* conf) {
    rd_kafka_conf_set_rebalance_cb(
        conf, [](rd_kafka_t*, rd_kafka_resp_err_t, rd_kafka_topic_partition_list_t*, void*) {});
  });
  deaf->Subscribe({"t"});
  deaf->Drain();
  EXPECT_EQ(rd_kafka_consumer_close(*deaf), 0);
  EXPECT_THAT(Must(admin().ListGroups()), IsEmpty());
}

TEST_F(RdkafkaGroups, ASubscriptionTakesUpTopicsThatAppearLater) {
  const auto consumer = NewConsumer();
  consumer->Subscribe({"named", "^log-"});
  EXPECT_THAT(consumer->Drain(), ElementsAre("!UNKNOWN_TOPIC_OR_PART"));
  for (const char* topic : {"named", "log-1", "a-log-1"}) Append({topic, 0}, {topic});
  EXPECT_THAT(consumer->Drain(), UnorderedElementsAre("named", "log-1"));
}

TEST_F(RdkafkaGroups, ASecondStaticMemberFencesTheFirst) {
  Append({"t", 0}, {});
  const auto first = NewConsumer({{"group.instance.id", "i"}});
  const auto second = NewConsumer({{"group.instance.id", "i"}});
  for (Handle* member : {first.get(), second.get()}) {
    member->Subscribe({"t"});
    member->Drain();
  }
  Append({"t", 0}, {"a"});
  EXPECT_THAT(first->Drain(), ElementsAre("!_FATAL"));
  EXPECT_EQ(rd_kafka_fatal_error(*first, nullptr, 0), RD_KAFKA_RESP_ERR_FENCED_INSTANCE_ID);
  EXPECT_THAT(second->Drain(), ElementsAre("a"));
}

TEST_F(RdkafkaGroups, AMemberWhoseAssignorTheGroupLacksIsToldOnce) {
  Append({"t", 0}, {});
  const auto eager = NewConsumer();
  const auto cooperative = NewConsumer(kCooperative);
  for (Handle* member : {eager.get(), cooperative.get()}) member->Subscribe({"t"});
  EXPECT_THAT(cooperative->Drain(), ElementsAre("!INCONSISTENT_GROUP_PROTOCOL"));
}

}  // namespace
}  // namespace inlog::test
