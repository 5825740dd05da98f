#include "support/engine_fixture.h"

namespace inlog::test {
namespace {

using ::testing::ElementsAre;
using ::testing::IsEmpty;
using ::testing::UnorderedElementsAre;
using Members = std::vector<Consumer*>;

INLOG_TEST_IN_BOTH_WORLDS(Groups);

// Polls each member until the group is at rest, committing as a service would.
Strings Settle(const Members& members) {
  Strings seen;
  for (int round = 0; round < 2; ++round) {
    for (Consumer* member : members) {
      for (const std::string& value : Drain(*member)) seen.push_back(value);
      Must(member->Commit());
    }
  }
  return seen;
}

RebalanceCallbacks Noting(Strings& notes) {
  const auto note = [&notes](const std::string& what) {
    return [&notes, what](const std::vector<TopicPartition>& partitions) {
      for (const TopicPartition& partition : partitions)
        notes.push_back(what + " " + partition.ToString());
    };
  };
  return {note("assigned"), note("revoked"), note("lost")};
}

TEST_P(Groups, ThreeMembersHoldOneEachAndThenTwoHoldTwoAndOne) {
  Create("t", 3);
  for (int32_t i = 0; i < 3; ++i) Append({"t", i}, {std::to_string(i)});
  const auto a = Subscribed({.group = "g"});
  const auto b = Subscribed({.group = "g"});
  const auto c = Subscribed({.group = "g"});
  EXPECT_THAT(Settle({a.get(), b.get(), c.get()}), UnorderedElementsAre("0", "1", "2"));
  for (const auto* member : {&a, &b, &c}) EXPECT_EQ((*member)->assignment().size(), 1);
  const TopicPartition kept = a->assignment()[0];

  Must(c->Close());
  for (int32_t i = 0; i < 3; ++i) Append({"t", i}, {std::to_string(3 + i)});
  EXPECT_THAT(Settle({a.get(), b.get()}), UnorderedElementsAre("3", "4", "5"));
  EXPECT_THAT((std::vector{a->assignment().size(), b->assignment().size()}),
              UnorderedElementsAre(1, 2));
  EXPECT_THAT(a->assignment(), ::testing::Contains(kept));
}

TEST_P(Groups, APartitionMovesOnlyOnceItsOwnerHasLetGoAndCommitted) {
  Create("t", 2);
  Append(kT1, Numbers(0, 4));
  Strings notes;
  const auto a = NewConsumer({.group = "g", .auto_commit = true, .max_poll_records = 2});
  Must(a->Subscribe({"t"}, Noting(notes)));
  EXPECT_EQ(Values(Must(a->Poll(absl::ZeroDuration()))), Numbers(0, 2));

  const auto b = Subscribed({.group = "g"});
  EXPECT_THAT(Drain(*b), IsEmpty());
  EXPECT_THAT(b->assignment(), IsEmpty());
  EXPECT_EQ(Must(admin().DescribeGroup("g")).state, GroupState::kReconciling);
  const auto waiting =
      Spawn([&] { EXPECT_EQ(Values(Must(b->Poll(absl::Minutes(1)))), Numbers(2, 4)); });
  EXPECT_THAT(Drain(*a), IsEmpty());
  waiting->Join();
  EXPECT_THAT(notes, ElementsAre("assigned t-0", "assigned t-1", "revoked t-1"));
  EXPECT_THAT(a->Commit({{kT1, 0}}), FailsWith(Reason::kNotAssigned, "t-1"));
  EXPECT_EQ(Must(admin().DescribeGroup("g")).state, GroupState::kStable);
}

TEST_P(Groups, AMemberThatStopsPollingIsEvictedFencedAndRejoins) {
  Create("t");
  Append(kT0, Numbers(0, 2));
  Strings notes;
  const auto stalled = NewConsumer({.group = "g", .max_poll_interval = absl::Milliseconds(300)});
  Must(stalled->Subscribe({"t"}, Noting(notes)));
  EXPECT_EQ(Drain(*stalled), Numbers(0, 2));
  const auto other = Subscribed({.group = "g"});
  EXPECT_EQ(Values(Must(other->Poll(absl::Minutes(1)))), Numbers(0, 2));
  EXPECT_EQ(CountEvents(Event::Kind::kMemberEvicted), 1);
  EXPECT_THAT(stalled->Commit(), FailsWith(Reason::kNotAssigned, "evicted"));
  Must(other->Close());
  EXPECT_EQ(Drain(*stalled), Numbers(0, 2));
  EXPECT_THAT(notes, ElementsAre("assigned t-0", "lost t-0", "assigned t-0"));
}

TEST_P(Groups, AStaticMemberKeepsItsPartitionsAcrossRestartsUntilItsSessionEnds) {
  Create("t", 2);
  Append(kT0, {"0"});
  Append(kT1, {"1"});
  auto z = Subscribed({.group = "g", .instance_id = "z"});
  auto a = Subscribed({.group = "g", .instance_id = "a"});
  Settle({z.get(), a.get()});
  EXPECT_THAT(z->assignment(), ElementsAre(kT0));
  EXPECT_THAT(NewConsumer({.group = "g", .instance_id = "a"})->Subscribe({"t"}),
              FailsWith(Reason::kInstanceInUse, "a"));
  Must(z->Close());
  Settle({a.get()});
  EXPECT_THAT(a->assignment(), ElementsAre(kT1));
  EXPECT_FALSE(Must(admin().DescribeGroup("g")).members[1].present);

  Reopen();
  a = Subscribed({.group = "g", .instance_id = "a"});
  Settle({a.get()});
  EXPECT_THAT(a->assignment(), ElementsAre(kT1));
  z = Subscribed({.group = "g", .instance_id = "z", .session_timeout = absl::Milliseconds(10)});
  Settle({z.get()});
  EXPECT_THAT(z->assignment(), ElementsAre(kT0));
  Must(z->Close());
  Append(kT0, {"2"});
  EXPECT_THAT(Values(Must(a->Poll(absl::Minutes(1)))), ElementsAre("2"));
  Reopen();
  EXPECT_EQ(Must(admin().DescribeGroup("g")).members.size(), 1);
}

TEST_P(Groups, APatternFollowsTopicsAsTheyComeGrowAndGo) {
  Create("other");
  Strings notes;
  const auto consumer = NewConsumer({.group = "g"});
  EXPECT_THAT(consumer->SubscribePattern("("), FailsWith(Reason::kInvalidArgument, "pattern"));
  Must(consumer->SubscribePattern(R"((a*)*b|t\d*)", Noting(notes)));
  Create(std::string(200, 'a'));
  Create("t");
  Append(kT0, {"a"});
  EXPECT_THAT(Settle({consumer.get()}), ElementsAre("a"));
  Must(admin().AddPartitions("t", 2));
  Append(kT1, {"b"});
  EXPECT_THAT(Settle({consumer.get()}), ElementsAre("b"));
  Must(admin().DeleteTopic("t"));
  Create("t");
  Append(kT0, {"c"});
  EXPECT_THAT(Settle({consumer.get()}), ElementsAre("c"));
  Must(consumer->Subscribe({"other"}, Noting(notes)));
  Settle({consumer.get()});
  EXPECT_THAT(notes, ElementsAre("assigned t-0", "assigned t-1", "lost t-0", "lost t-1",
                                 "assigned t-0", "revoked t-0", "assigned other-0"));
}

TEST_P(Groups, ATopicThatGrewWhileNobodyWantedItIsAssignedWhole) {
  Create("t");
  Create("u");
  const auto consumer = Subscribed({.group = "g"});
  Settle({consumer.get()});
  Must(consumer->Subscribe({"u"}));
  Settle({consumer.get()});
  Must(admin().AddPartitions("t", 2));
  Must(consumer->Subscribe({"t"}));
  Settle({consumer.get()});
  EXPECT_THAT(consumer->assignment(), ElementsAre(kT0, kT1));
}

TEST_P(Groups, StartingFromTheLatestMissesNothingThatIsWrittenAfterSubscribing) {
  Create("t");
  Append(kT0, {"before"});
  const auto consumer = NewConsumer({.group = "g", .start_from = StartFrom::kLatest});
  Must(consumer->SubscribePattern("t.*"));
  Must(admin().AddPartitions("t", 2));
  Create("t2");
  for (const TopicPartition& partition : {kT0, kT1, TopicPartition{"t2", 0}})
    Append(partition, {"after"});
  EXPECT_THAT(Drain(*consumer), ElementsAre("after", "after", "after"));
}

TEST(GroupsOverTime, AnEvictedMemberIsToldOfItsLossUntilItListensAndCannotCommit) {
  testing::Simulation sim;
  Must(sim.engine().admin().CreateTopic({.name = "t"}));
  const auto consumer = Must(sim.engine().NewConsumer({.group = "g"}));
  int calls = 0;
  Must(consumer->Subscribe({"t"}, {.on_lost = [&](const std::vector<TopicPartition>& lost) {
                             EXPECT_THAT(lost, ElementsAre(kT0));
                             EXPECT_THAT(consumer->Commit(),
                                         FailsWith(Reason::kNotAssigned, "evicted"));
                             if (++calls == 1) throw std::runtime_error("not now");
                           }}));
  Drain(*consumer);
  sim.RunFor(absl::Minutes(6));
  EXPECT_THROW(Drain(*consumer), std::runtime_error);
  Drain(*consumer);
  EXPECT_EQ(calls, 2);

  // A loop that commits what it has already committed is idle.
  const auto loop = sim.Spawn([&] {
    while (consumer->Poll(absl::Seconds(1)).ok() && consumer->Commit().ok()) {
    }
  });
  EXPECT_OK(sim.RunUntilIdle());
  sim.Stop();
}

TEST_P(Groups, ASeekInOnAssignedIsRetriedIfItThrows) {
  Create("t");
  Append(kT0, Numbers(0, 4));
  const auto consumer = NewConsumer({.group = "g"});
  bool database_down = true;
  Must(consumer->Subscribe(
      {"t"}, {.on_assigned = [&](const std::vector<TopicPartition>& partitions) {
        EXPECT_THAT(consumer->Poll(absl::ZeroDuration()), FailsWith(Reason::kMisuse, "callback"));
        if (std::exchange(database_down, false)) throw std::runtime_error("down");
        Must(consumer->Seek(partitions.at(0), 3));
      }}));
  EXPECT_THROW(consumer->Poll(absl::ZeroDuration()).IgnoreError(), std::runtime_error);
  EXPECT_THAT(Drain(*consumer), ElementsAre("3"));
}

TEST_P(Groups, AnApplicationsAssignorIsUsedUnlessItsResultIsInvalid) {
  Create("t", 2);
  const Assignor last{"last", [](const AssignorInput& input) {
                        Assignment assignment(input.members.size());
                        assignment.back() = {kT0, kT1};
                        return assignment;
                      }};
  const auto a = Subscribed({.group = "g", .assignor = last});
  const auto b = Subscribed({.group = "g", .assignor = last});
  Settle({a.get(), b.get()});
  EXPECT_THAT(b->assignment(), ElementsAre(kT0, kT1));
  EXPECT_THAT(NewConsumer({.group = "g"})->Subscribe({"t"}),
              FailsWith(Reason::kInvalidArgument, "last"));
  Must(admin().AddPartitions("t", 4));
  Settle({a.get(), b.get()});
  EXPECT_EQ(CountEvents(Event::Kind::kCallbackFailed), 1);
  EXPECT_EQ(a->assignment().size() + b->assignment().size(), 4);
}

TEST_P(Groups, AreDescribedResetAndDeleted) {
  Create("t", 2);
  const auto producer = NewProducer();
  for (int64_t i = 0; i < 5; ++i)
    Must(producer->Append({.topic = "t", .partition = 0, .timestamp_ms = 10 * i}));
  EXPECT_THAT(admin().DescribeGroup("g"), FailsWith(Reason::kUnknownGroup, "g"));
  const auto member = Subscribed({.group = "g", .client_id = "billing-1"});
  Drain(*member);
  Must(member->Commit({{kT0, 2, "note"}}));
  const GroupDescription group = Must(admin().DescribeGroup("g"));
  EXPECT_EQ(group.assignor, "sticky");
  EXPECT_EQ(group.members.at(0).client_id, "billing-1");
  EXPECT_THAT(group.members[0].assignment, ElementsAre(kT0, kT1));
  EXPECT_EQ(group.partitions.at(0).lag, 3);
  EXPECT_EQ(group.partitions[0].member_id, group.members[0].member_id);
  EXPECT_EQ(group.partitions.at(1).committed, std::nullopt);
  EXPECT_THAT(admin().ResetOffsets("g", {.topic = "t"}), FailsWith(Reason::kGroupNotEmpty, "g"));
  EXPECT_THAT(admin().DeleteGroup("g"), FailsWith(Reason::kGroupNotEmpty, "g"));
  EXPECT_THAT(Assigned({kT0}, {.group = "g"})->Commit(), FailsWith(Reason::kGroupNotEmpty, "g"));
  Must(member->Close());

  using To = OffsetReset::To;
  const auto reset = [&](OffsetReset request) {
    request.topic = "t";
    request.partitions = {0};
    return Must(admin().ResetOffsets("g", request)).at(0).offset;
  };
  EXPECT_EQ(reset({.to = To::kLatest, .dry_run = true}), 5);
  EXPECT_EQ(reset({.to = To::kShift, .offset = 1}), 3);
  EXPECT_EQ(reset({.to = To::kShift, .offset = INT64_MIN}), 0);
  EXPECT_EQ(reset({.to = To::kOffset, .offset = 99}), 5);
  EXPECT_EQ(reset({.to = To::kEarliest}), 0);
  EXPECT_EQ(reset({.to = To::kTime, .time = absl::FromUnixMillis(35)}), 4);
  Reopen();
  EXPECT_EQ(Must(admin().DescribeGroup("g")).partitions.at(0).committed, 4);
  EXPECT_THAT(Must(admin().ListGroups()), ElementsAre("g"));
  Must(admin().DeleteGroup("g"));
  EXPECT_THAT(admin().DeleteGroup("g"), FailsWith(Reason::kUnknownGroup, "g"));
  Reopen();
  EXPECT_THAT(Must(admin().ListGroups()), IsEmpty());
}

TEST_P(Groups, OffsetsAreDeletedInTopicsThatNoMemberReads) {
  Create("t", 2);
  Create("u");
  const auto committed = [&] {
    std::vector<TopicPartition> partitions;
    for (const GroupPartition& each : Must(admin().DescribeGroup("g")).partitions) {
      if (each.committed) partitions.push_back(each.partition);
    }
    return partitions;
  };
  const TopicPartition u0{"u", 0};
  EXPECT_THAT(admin().DeleteOffsets("g", {kT0}), FailsWith(Reason::kUnknownGroup, "g"));
  for (const char* topic : {"t", "u"}) Must(admin().ResetOffsets("g", {.topic = topic}));
  const auto member = Subscribed({.group = "g"}, {"u"});
  Drain(*member);
  EXPECT_THAT(admin().DeleteOffsets("g", {kT0, u0}), FailsWith(Reason::kGroupNotEmpty, "to u"));
  EXPECT_THAT(admin().DeleteOffsets("g", {kT0, {"t", 2}}),
              FailsWith(Reason::kUnknownPartition, "2"));
  EXPECT_THAT(committed(), ElementsAre(kT0, kT1, u0));
  Must(admin().DeleteOffsets("g", {kT0}));
  Must(admin().DeleteOffsets("g", {kT0}));
  Must(admin().DeleteOffsets("g", {}));
  Must(member->Close());
  Reopen();
  EXPECT_THAT(committed(), ElementsAre(kT1, u0));
  Must(admin().DeleteOffsets("g", {kT1, u0}));
  EXPECT_THAT(Must(admin().ListGroups()), IsEmpty());
}

TEST(GroupsOverTime, IdleMembersAreNotEvicted) {
  testing::Simulation sim;
  Must(sim.engine().admin().CreateTopic({.name = "t"}));
  const auto blocked = Must(sim.engine().NewConsumer({.group = "g"}));
  const auto notified = Must(sim.engine().NewConsumer({.group = "h", .on_ready = [] {}}));
  for (Consumer* consumer : {blocked.get(), notified.get()}) {
    Must(consumer->Subscribe({"t"}));
    Settle({consumer});
  }
  Must(blocked->Poll(absl::Hours(24 * 365)));
  EXPECT_THAT(sim.engine().RecentEvents(), IsEmpty());

  // Both now have work, and neither does it.
  Must(Must(sim.engine().NewProducer())->Append({.topic = "t"}));
  sim.RunFor(absl::Minutes(6));
  EXPECT_EQ(sim.engine().RecentEvents().size(), 2);
}

}  // namespace
}  // namespace inlog::test
