// The rebalance protocols, lists of assignors, and commits by GroupMetadata.
#include "absl/strings/str_cat.h"
#include "support/engine_fixture.h"

namespace inlog::test {
namespace {

using ::testing::ElementsAre;
using ::testing::IsEmpty;

INLOG_TEST_IN_BOTH_WORLDS(GroupProtocols);

ConsumerOptions Eager() {
  return ConsumerOptions{
      .group = "g", .assignor = RangeAssignor(), .rebalance_protocol = RebalanceProtocol::kEager};
}

// A member that writes its callbacks into `story`, as "A+01" and "A-01".
std::unique_ptr<Consumer> Narrating(Cluster& cluster, ConsumerOptions options,
                                    const std::string& who, Strings& story) {
  const auto tell = [&story, who](const char* sign) {
    return [&story, start = who + sign](const std::vector<TopicPartition>& names) {
      story.push_back(start);
      for (const TopicPartition& name : names) absl::StrAppend(&story.back(), name.partition);
    };
  };
  std::unique_ptr<Consumer> consumer = Must(cluster.NewConsumer(std::move(options)));
  Must(consumer->Subscribe({"t"}, {tell("+"), tell("-"), tell("!")}));
  return consumer;
}

TEST_P(GroupProtocols, NoEagerMemberIsAssignedBeforeAllHaveGivenUpEverything) {
  Create("t", 4);
  Strings story;
  const auto a = Narrating(engine(), Eager(), "A", story);
  Drain(*a);
  const auto b = Narrating(engine(), Eager(), "B", story);
  Drain(*b);
  EXPECT_THAT(story, ElementsAre("A+0123"));
  EXPECT_EQ(Must(admin().DescribeGroup("g")).state, GroupState::kReconciling);
  Drain(*a);
  Drain(*b);
  EXPECT_THAT(story, ElementsAre("A+0123", "A-0123", "A+01", "B+23"));
  EXPECT_THAT(Must(admin().DescribeGroup("g")).members.front().topics, ElementsAre("t"));
}

TEST_P(GroupProtocols, AnEagerMemberHearsOfARebalanceThatChangesNothingForIt) {
  Create("t", 1);
  Strings story;
  const auto a = Narrating(engine(), Eager(), "A", story);
  Drain(*a);
  const auto b = Narrating(engine(), Eager(), "B", story);
  for (Consumer* member : {a.get(), b.get()}) Drain(*member);
  EXPECT_OK(a->Close());
  Drain(*b);
  EXPECT_THAT(story, ElementsAre("A+0", "A-0", "A+0", "B+", "A-0", "B-", "B+0"));
}

TEST_P(GroupProtocols, ACooperativeMemberHearsOfAnEmptyAssignmentAndKeepsWhatStays) {
  Create("t", 1);
  Strings story;
  const ConsumerOptions options{.group = "g",
                                .rebalance_protocol = RebalanceProtocol::kCooperative};
  const auto a = Narrating(engine(), options, "A", story);
  Drain(*a);
  const auto b = Narrating(engine(), options, "B", story);
  for (Consumer* member : {b.get(), a.get()}) Drain(*member);
  EXPECT_THAT(story, ElementsAre("A+0", "B+", "A+"));
  EXPECT_THAT(NewConsumer({.group = "g", .rebalance_protocol = RebalanceProtocol::kEager})
                  ->Subscribe({"t"}),
              FailsWith(Reason::kInvalidArgument, "does not use the eager protocol"));
}

TEST_P(GroupProtocols, AGroupUsesAnAssignorThatEveryMemberAccepts) {
  Create("t", 4);
  const auto old =
      Subscribed({.group = "g", .assignor = RangeAssignor(), .fallback_assignors = {"roundrobin"}});
  EXPECT_EQ(Must(admin().DescribeGroup("g")).assignor, "range");
  const auto upgraded = Subscribed({.group = "g", .assignor = RoundRobinAssignor()});
  for (Consumer* member : {old.get(), upgraded.get()}) Drain(*member);
  EXPECT_EQ(Must(admin().DescribeGroup("g")).assignor, "roundrobin");
  EXPECT_THAT(old->assignment(), ElementsAre(kT0, TopicPartition{"t", 2}));
  EXPECT_THAT(NewConsumer({.group = "g", .assignor = RangeAssignor()})->Subscribe({"t"}),
              FailsWith(Reason::kInvalidArgument, "uses the assignor \"roundrobin\""));
  EXPECT_THAT(engine().NewConsumer({.fallback_assignors = {"own"}}),
              FailsWith(Reason::kInvalidArgument, "not a built-in"));
}

TEST_P(GroupProtocols, AStaticMemberThatWasReplacedIsFencedAndDoesNotComeBack) {
  Create("t");
  const ConsumerOptions options{.group = "g", .instance_id = "i", .replace_instance = true};
  const auto first = Subscribed(options);
  Drain(*first);
  const GroupMetadata before = Must(first->GetGroupMetadata());
  const auto second = Subscribed(options);
  Append(kT0, {"a"});
  for (int i = 0; i < 2; ++i)
    EXPECT_THAT(first->Poll(absl::ZeroDuration()),
                FailsWith(Reason::kFenced, "has taken the instance id"));
  EXPECT_THAT(Drain(*second), ElementsAre("a"));
  EXPECT_THAT(admin().CommitOffsets(before, {{kT0, 1}}),
              FailsWith(Reason::kNotAssigned, "given up"));
}

TEST_P(GroupProtocols, MetadataCommitsUnlessThePartitionWasGivenUpSince) {
  Create("t", 2);
  Create("other");
  const auto a = Subscribed({.group = "g", .assignor = RangeAssignor()});
  Drain(*a);
  const GroupMetadata early = Must(a->GetGroupMetadata());
  auto b = Subscribed({.group = "g", .assignor = RangeAssignor()});
  Drain(*a);
  EXPECT_OK(admin().CommitOffsets(early, {{kT0, 0}, {{"other", 0}, 0}}));
  // The partition comes back, but the other member may have read it meanwhile.
  b.reset();
  Drain(*a);
  EXPECT_THAT(admin().CommitOffsets(early, {{kT1, 0}}),
              FailsWith(Reason::kNotAssigned, "given up t-1"));
  EXPECT_OK(admin().CommitOffsets(Must(a->GetGroupMetadata()), {{kT1, 0}}));
  EXPECT_THAT(admin().CommitOffsets({"g"}, {{kT0, 0}}),
              FailsWith(Reason::kGroupNotEmpty, "active members"));
  EXPECT_THAT(admin().CommitOffsets(early, {{kT0, -1}}),
              FailsWith(Reason::kInvalidArgument, "negative"));
  EXPECT_OK(a->Close());
  EXPECT_THAT(admin().CommitOffsets(early, {{kT0, 0}}),
              FailsWith(Reason::kNotAssigned, "no longer a member"));
}

TEST_P(GroupProtocols, ACommitPastTheEndIsKeptAsItWasGiven) {
  Create("t");
  Append(kT0, {"a"});
  const ClusterDescription cluster = Must(admin().DescribeCluster());
  EXPECT_THAT(cluster.brokers, ElementsAre(1));
  EXPECT_OK(admin().CommitOffsets({"g"}, {{kT0, 42, "note"}}));
  Reopen();
  EXPECT_EQ(Must(admin().DescribeCluster()).id, cluster.id);
  const auto member = Subscribed({.group = "g"});
  EXPECT_EQ(Must(member->Committed(kT0)), (CommittedOffset{kT0, 42, "note"}));
  EXPECT_THAT(Drain(*member), IsEmpty());
  Append(kT0, {"b"});
  EXPECT_THAT(Drain(*member), ElementsAre("b"));
}

TEST_P(GroupProtocols, ATransactionAbortsIfItsMemberGivesUpAPartitionBeforeTheCommit) {
  Create("t");
  Create("out");
  Append(kT0, {"a", "b"});
  const auto member = Subscribed(Eager());
  Drain(*member);
  const auto producer = NewProducer({.transactional_id = "x"});
  const auto prepare = [&](const char* value, Offset offset) {
    Must(producer->BeginTransaction());
    Must(producer->Send({.topic = "out", .value = value}));
    Must(producer->AddGroupOffsets(Must(member->GetGroupMetadata()), {{kT0, offset}}));
  };
  prepare("A", 1);
  EXPECT_OK(producer->CommitTransaction());
  prepare("B", 2);
  const auto joiner = Subscribed(Eager());
  Drain(*member);
  EXPECT_FALSE(producer->CommitTransaction().ok());
  EXPECT_THAT(ReadAll({"out", 0}), ElementsAre("A"));
  EXPECT_EQ(Must(member->Committed(kT0))->offset, 1);

  prepare("C", 2);
  EXPECT_EQ(ReasonOf(producer->AddGroupOffsets({"another"}, {{kT0, 1}})), Reason::kMisuse);
  EXPECT_FALSE(producer->CommitTransaction().ok());
}

TEST(GroupProtocolsOfGuests, AnEagerMemberAndItsMetadataOutliveTheHolder) {
  testing::Simulation sim({.engine = {.allow_attaching = true}});
  Must(sim.engine().admin().CreateTopic({.name = "t", .partitions = 2}));
  Engine& guest = Must(sim.OpenOrAttach())->engine();
  Strings story;
  const auto member = Narrating(guest, Eager(), "A", story);
  Drain(*member);
  const GroupMetadata metadata = Must(member->GetGroupMetadata());
  sim.Stop();
  Must(member->Poll(absl::Seconds(30)));
  EXPECT_THAT(story, ElementsAre("A+01"));
  EXPECT_OK(guest.admin().CommitOffsets(metadata, {{kT0, 0}}));
  const auto producer = Must(guest.NewProducer({.transactional_id = "x"}));
  Must(producer->BeginTransaction());
  EXPECT_OK(producer->AddGroupOffsets(metadata, {{kT1, 0, "in a transaction"}}));
  EXPECT_OK(producer->CommitTransaction());
  EXPECT_EQ(Must(member->Committed(kT1))->metadata, "in a transaction");
}

}  // namespace
}  // namespace inlog::test
