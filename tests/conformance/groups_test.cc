#include "conformance/fixture.h"

namespace inlog::test {
namespace {

using ::testing::ElementsAre;
using ::testing::IsEmpty;
using ::testing::UnorderedElementsAre;
using Names = std::vector<TopicPartition>;

TEST_F(Conformance, SubscribingAndCommittingNeedAGroup) {
  Create();
  EXPECT_THAT(NewConsumer()->Subscribe({topic_}), FailsWith(Reason::kMisuse, "group"));
  EXPECT_THAT(Assigned({At(0)})->Commit(), FailsWith(Reason::kMisuse, "group"));
  EXPECT_EQ(ReasonOf(NewConsumer({.group = group_})->Subscribe({Name("none")})),
            Reason::kUnknownTopic);
}

TEST_F(Conformance, SubscribeAndAssignDoNotMixUntilUnsubscribe) {
  Create();
  Append(At(0), {"a"});
  const auto consumer = Member();
  Take(*consumer, 1);
  EXPECT_THAT(consumer->Assign({At(0)}), FailsWith(Reason::kMisuse, "Unsubscribe"));
  ASSERT_OK(consumer->Unsubscribe());
  EXPECT_THAT(consumer->assignment(), IsEmpty());
  ASSERT_OK(consumer->Assign({At(0)}));
  EXPECT_THAT(Take(*consumer, 1), ElementsAre("a"));
}

TEST_F(Conformance, AGroupResumesWhereItCommitted) {
  Create();
  Append(At(0), Numbers(0, 5));
  {
    const auto consumer = Member({.max_poll_records = 1});
    Take(*consumer, 2);
    ASSERT_OK(consumer->Commit());
    Take(*consumer, 1);
    ASSERT_OK(consumer->Close());
  }
  EXPECT_EQ(Take(*Member(), 3), Numbers(2, 5));
}

TEST_F(Conformance, SeparateGroupsEachGetEverything) {
  Create();
  Append(At(0), Numbers(0, 3));
  for (const char* name : {"a", "b"}) {
    const auto consumer = Member({.group = Name(name)});
    EXPECT_EQ(Take(*consumer, 3), Numbers(0, 3));
    ASSERT_OK(consumer->Commit());
  }
}

TEST_F(Conformance, ACommitKeepsItsMetadataAndCanGoBack) {
  Create();
  Append(At(0), Numbers(0, 5));
  const auto consumer = NewConsumer({.group = group_});
  EXPECT_EQ(Must(consumer->Committed(At(0))), std::nullopt);
  for (const CommittedOffset& offset :
       {CommittedOffset{At(0), 4, "note"}, CommittedOffset{At(0), 1}}) {
    ASSERT_OK(consumer->Commit({offset}));
    EXPECT_EQ(Must(consumer->Committed(At(0))), offset);
  }
  EXPECT_EQ(ReasonOf(consumer->Commit({{At(0), 6}})), Reason::kOffsetOutOfRange);
}

TEST_F(Conformance, AsynchronousCommitsTakeEffectInOrder) {
  Create();
  Append(At(0), Numbers(0, 9));
  const auto consumer = Assigned({At(0)}, {.group = group_});
  Signal signal("the commit");
  const Signal::Ticket ticket = signal.ticket();
  for (const Offset offset : {3, 9}) ASSERT_OK(consumer->CommitAsync({{At(0), offset}}, nullptr));
  ASSERT_OK(consumer->CommitAsync({{At(0), 5}}, [&](const absl::Status& status) {
    EXPECT_OK(status);
    signal.Notify();
  }));
  ASSERT_OK(cluster().runtime().Wait(signal, ticket, cluster().runtime().Now() + kPatience));
  EXPECT_EQ(Must(consumer->Committed(At(0)))->offset, 5);
}

TEST_F(Conformance, AutoCommitCoversWhatWasPolledOnCloseButNotOnDestruction) {
  Create();
  Append(At(0), Numbers(0, 3));
  const ConsumerOptions options{
      .auto_commit = true, .auto_commit_interval = absl::Hours(1), .max_poll_records = 1};
  EXPECT_THAT(Take(*Member(options), 1), ElementsAre("0"));
  const auto consumer = Member(options);
  EXPECT_THAT(Take(*consumer, 1), ElementsAre("0"));
  ASSERT_OK(consumer->Close());
  EXPECT_EQ(Must(NewConsumer({.group = group_})->Committed(At(0)))->offset, 1);
}

TEST_F(Conformance, AutoCommitRunsInsidePoll) {
  Create();
  Append(At(0), Numbers(0, 3));
  const auto consumer =
      Member({.auto_commit = true, .auto_commit_interval = absl::Milliseconds(10)});
  const auto observer = NewConsumer({.group = group_});
  EXPECT_EQ(
      PollUntil(
          {consumer.get()},
          [&] { return Must(observer->Committed(At(0))).value_or(CommittedOffset()).offset == 3; }),
      Numbers(0, 3));
}

TEST_F(Conformance, LatestIsTheEndAsOfTheSubscription) {
  Create();
  Append(At(0), {"old"});
  const auto consumer = Member({.start_from = StartFrom::kLatest});
  Append(At(0), {"new"});
  EXPECT_THAT(Take(*consumer, 1), ElementsAre("new"));
}

TEST_F(Conformance, ThreeMembersHoldOneEachAndTwoHoldTwoAndOne) {
  Create(3);
  const auto a = Member();
  const auto b = Member();
  const auto c = Member();
  const auto sizes = [&] {
    return std::multiset{a->assignment().size(), b->assignment().size(), c->assignment().size()};
  };
  PollUntil({a.get(), b.get(), c.get()}, [&] { return sizes() == std::multiset<size_t>{1, 1, 1}; });
  for (int32_t partition = 0; partition < 3; ++partition)
    Append(At(partition), Numbers(partition, partition + 1));
  EXPECT_THAT((Strings{Take(*a, 1).at(0), Take(*b, 1).at(0), Take(*c, 1).at(0)}),
              UnorderedElementsAre("0", "1", "2"));
  ASSERT_OK(c->Close());
  PollUntil({a.get(), b.get()}, [&] { return sizes() == std::multiset<size_t>{0, 1, 2}; });
}

TEST_F(Conformance, ARebalanceMovesOnlyWhatItMustAndACommitOnRevokingIsHonoured) {
  Create(2);
  Append(At(0), {"a"});
  Append(At(1), {"b"});
  Names revoked;
  std::unique_ptr<Consumer> first;
  first = Member({}, {.on_revoked = [&](const Names& names) {
                   revoked = names;
                   EXPECT_OK(first->Commit());
                 }});
  Take(*first, 2);
  const auto second = Member();
  PollUntil({first.get(), second.get()}, [&] { return !second->assignment().empty(); });
  ASSERT_EQ(revoked.size(), 1);
  EXPECT_EQ(second->assignment(), revoked);
  EXPECT_EQ(Must(second->GetPosition(revoked[0])).offset, 1);
  EXPECT_THAT(first->Commit({{revoked[0], 0}}), FailsWith(Reason::kNotAssigned, "does not hold"));
}

TEST_F(Conformance, TheRangeAssignorGivesRuns) {
  Create(4);
  const auto a = Member({.assignor = RangeAssignor()});
  const auto b = Member({.assignor = RangeAssignor()});
  PollUntil({a.get(), b.get()},
            [&] { return a->assignment().size() == 2 && b->assignment().size() == 2; });
  EXPECT_THAT((std::vector{a->assignment(), b->assignment()}),
              UnorderedElementsAre(Names{At(0), At(1)}, Names{At(2), At(3)}));
}

TEST_F(Conformance, TheRoundRobinAssignorDealsInTurn) {
  Create(4);
  const auto a = Member({.assignor = RoundRobinAssignor()});
  const auto b = Member({.assignor = RoundRobinAssignor()});
  PollUntil({a.get(), b.get()},
            [&] { return a->assignment().size() == 2 && b->assignment().size() == 2; });
  EXPECT_THAT((std::vector{a->assignment(), b->assignment()}),
              UnorderedElementsAre(Names{At(0), At(2)}, Names{At(1), At(3)}));
}

TEST_F(Conformance, ASeekWhenAssignedSetsTheStart) {
  Create();
  Append(At(0), Numbers(0, 5));
  std::unique_ptr<Consumer> consumer;
  consumer = Member(
      {}, {.on_assigned = [&](const Names& names) { EXPECT_OK(consumer->Seek(names.at(0), 3)); }});
  EXPECT_EQ(Take(*consumer, 2), Numbers(3, 5));
}

TEST_F(Conformance, ACallbackThatThrowsIsCalledAgainBeforeAnyRecord) {
  Create();
  Append(At(0), {"a"});
  int calls = 0;
  const auto consumer = Member({}, {.on_assigned = [&](const Names& /*names*/) {
                                 if (++calls == 1) throw std::logic_error("once");
                               }});
  EXPECT_THROW(Take(*consumer, 1), std::logic_error);
  EXPECT_THAT(Take(*consumer, 1), ElementsAre("a"));
  EXPECT_EQ(calls, 2);
}

TEST_F(Conformance, APatternPicksUpNewTopics) {
  Create();
  const auto consumer = NewConsumer({.group = group_});
  ASSERT_OK(consumer->SubscribePattern(Name("topic(-new)?")));
  PollUntil({consumer.get()}, [&] { return !consumer->assignment().empty(); });
  ASSERT_OK(admin().CreateTopic({.name = Name("topic-newer")}));
  ASSERT_OK(admin().CreateTopic({.name = Name("topic-new")}));
  Append({Name("topic-new"), 0}, {"a"});
  EXPECT_THAT(Take(*consumer, 1), ElementsAre("a"));
  EXPECT_EQ(consumer->assignment().size(), 2);
}

TEST_F(Conformance, AddedPartitionsArePickedUp) {
  Create();
  const auto consumer = Member();
  PollUntil({consumer.get()}, [&] { return !consumer->assignment().empty(); });
  ASSERT_OK(admin().AddPartitions(topic_, 2));
  Append(At(1), {"a"});
  EXPECT_THAT(Take(*consumer, 1), ElementsAre("a"));
}

TEST_F(Conformance, AMemberThatStopsPollingLosesItsPartitionsAndCannotCommit) {
  Create();
  Append(At(0), {"a"});
  Names lost;
  const auto idle = Member({.max_poll_interval = absl::Seconds(2)},
                           {.on_lost = [&](const Names& names) { lost = names; }});
  Take(*idle, 1);
  const auto heir = Member();
  EXPECT_THAT(Take(*heir, 1), ElementsAre("a"));
  EXPECT_EQ(ReasonOf(idle->Commit()), Reason::kNotAssigned);
  PollUntil({idle.get()}, [&] { return !lost.empty(); });
  EXPECT_THAT(lost, ElementsAre(At(0)));
}

TEST_F(Conformance, AStaticMemberGetsItsPartitionsBack) {
  Create(2);
  bool disturbed = false;
  const auto other = Member({.instance_id = "other"},
                            {.on_assigned = [&](const Names& /*names*/) { disturbed = true; }});
  auto member = Member({.instance_id = "member"});
  PollUntil({other.get(), member.get()},
            [&] { return member->assignment().size() == 1 && other->assignment().size() == 1; });
  const Names held = member->assignment();
  disturbed = false;
  ASSERT_OK(member->Close());
  member = Member({.instance_id = "member"});
  PollUntil({other.get(), member.get()}, [&] { return !member->assignment().empty(); });
  EXPECT_EQ(member->assignment(), held);
  EXPECT_FALSE(disturbed);
}

TEST_F(Conformance, AnOutsiderCannotCommitToAGroupWithMembers) {
  Create();
  Append(At(0), {"a"});
  const auto member = Member();
  Take(*member, 1);
  EXPECT_THAT(NewConsumer({.group = group_})->Commit({{At(0), 1}}),
              FailsWith(Reason::kGroupNotEmpty, "active members"));
}

TEST_F(Conformance, AListenerRetriesDeadLettersAndCommits) {
  Create(2);
  ASSERT_OK(admin().CreateTopic({.name = Name("dead")}));
  Append(At(0), {"a", "bad", "b"});
  Append(At(1), {"c"});
  std::multiset<std::string> seen;
  std::atomic<int> calls{0};
  Signal called("the handler");
  const auto listener = Must(Listener::Start(
      cluster(), {.group = group_,
                  .topics = {topic_},
                  .on_record =
                      [&](const RecordView& record) {
                        seen.emplace(*record.value);
                        ++calls;
                        called.Notify();
                        return record.value == "bad" ? absl::InternalError("bad")
                                                     : absl::OkStatus();
                      },
                  .retry = {.max_attempts = 2, .initial_backoff = absl::Milliseconds(1)},
                  .dead_letter_topic = Name("dead")}));
  ASSERT_OK(cluster().runtime().Await(called, cluster().runtime().Now() + kPatience,
                                      [&] { return calls == 5; }));
  ASSERT_OK(listener->Stop(kPatience));
  EXPECT_THAT(seen, ElementsAre("a", "b", "bad", "bad", "c"));
  EXPECT_THAT(Values(ReadAll({Name("dead"), 0})), ElementsAre("bad"));
  for (const GroupPartition& partition : Must(admin().DescribeGroup(group_)).partitions)
    EXPECT_EQ(partition.lag, 0);
}

TEST_F(Conformance, ADeadLetterFitsWhereItsRecordDoesAndOtherwisePauses) {
  Create();
  const TopicPartition dead{Name("dead"), 0};
  ASSERT_OK(admin().CreateTopic({.name = dead.topic, .settings = {{"max.message.bytes", "2000"}}}));
  const std::string fits(1900, 'a');
  Append(At(0), {fits, std::string(2100, 'b')});
  std::vector<ListenerFailure::Outcome> outcomes;
  std::atomic<int> failures{0};
  const auto listener = Must(Listener::Start(
      cluster(),
      {.group = group_,
       .topics = {topic_},
       .on_record = [](const RecordView&) { return Permanent(absl::InternalError("bad")); },
       .dead_letter_topic = dead.topic,
       .on_failure =
           [&](const ListenerFailure& failure) {
             outcomes.push_back(failure.outcome);
             ++failures;
           }}));
  PollUntil({}, [&] { return failures >= 2; });
  EXPECT_THAT(listener->Health(), FailsWith(Reason::kRecordTooLarge, "offset 1"));
  ASSERT_OK(listener->Stop(kPatience));
  EXPECT_THAT(outcomes, ElementsAre(ListenerFailure::Outcome::kDeadLettered,
                                    ListenerFailure::Outcome::kPaused));
  EXPECT_THAT(Values(ReadAll(dead)), ElementsAre(fits));
}

TEST_F(Conformance, APatternHasRe2sSyntaxAndLeavesInternalTopicsOut) {
  Create();
  // Kafka creates its topic of offsets for the first commit.
  Must(NewConsumer({.group = Name("earlier")})->Commit({{At(0), 0}}));
  const TopicPartition first{Name("1"), 0};
  const TopicPartition later{Name("2"), 0};
  Must(admin().CreateTopic({.name = first.topic}));
  const auto consumer = NewConsumer({.group = group_});
  ASSERT_OK(consumer->SubscribePattern("__.*|" + Name(R"((?:\d))")));
  PollUntil({consumer.get()}, [&] { return !consumer->assignment().empty(); });
  Must(admin().CreateTopic({.name = later.topic}));
  PollUntil({consumer.get()}, [&] { return consumer->assignment().size() > 1; });
  EXPECT_EQ(consumer->assignment(), (std::vector{first, later}));
}

TEST_F(Conformance, ACommitWithOneRefusedPartitionStoresNone) {
  Create(2);
  const auto consumer = NewConsumer({.group = group_});
  const absl::Status refused = consumer->Commit({{At(0), 0}, {At(1), 0, std::string(5000, 'x')}});
  EXPECT_EQ(ReasonOf(refused), Reason::kInvalidArgument);
  EXPECT_FALSE(MayBeWritten(refused));
  EXPECT_FALSE(Must(consumer->Committed(At(0))).has_value());
}

}  // namespace
}  // namespace inlog::test
