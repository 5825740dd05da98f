#include "share/fixture.h"

namespace inlog::test {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;

using ShareConsuming = ShareFixture;

TEST_F(ShareConsuming, MembersTakeRecordsOfOnePartitionSideBySide) {
  Enqueue({"a", "b", "c", "d"});
  const auto first = Join();
  const auto second = Join();
  EXPECT_THAT(Deliveries(Take(*first, 100)), ElementsAre("a:1", "b:1"));
  EXPECT_THAT(AcceptAll(*second), ElementsAre("c:1", "d:1"));
  const SharePartitionDescription state = Described();
  EXPECT_EQ(state.start_offset, 0);
  EXPECT_EQ(state.lag, 2);
  EXPECT_EQ(state.in_flight, 2);
  EXPECT_GT(Listed().at(1).until, sim_.WallTime() + absl::Seconds(29));
  EXPECT_THAT(Listed().at(1).member_id, HasSubstr("member-"));
}

TEST_F(ShareConsuming, EveryWaitingMemberGetsARecord) {
  Strings taken;
  std::vector<std::shared_ptr<Task>> workers;
  for (int i = 0; i < 8; ++i) {
    workers.push_back(sim_.Spawn([&, member = std::shared_ptr(Join())] {
      const ShareRecords job = Take(*member, 5, absl::Hours(1));
      taken.push_back(Deliveries(job).at(0));
      Must(engine().runtime().Sleep(absl::Seconds(10)));
    }));
  }
  sim_.RunFor(absl::Seconds(1));
  Enqueue(Numbers(0, 8));
  sim_.RunFor(absl::Seconds(1));
  EXPECT_EQ(taken.size(), 8);
  for (const auto& worker : workers) worker->Join();
}

TEST_F(ShareConsuming, AnAcceptedRecordNeverComesBack) {
  Enqueue({"a", "b", "c"});
  const auto member = Join();
  const ShareRecords records = Take(*member, 3);
  ASSERT_OK(member->Accept(records[1]));
  ASSERT_OK(member->Commit());
  sim_.PowerCut(testing::Unsynced::kLost);
  sim_.Reopen();
  EXPECT_THAT(AcceptAll(*Join()), ElementsAre("a:1", "c:1"));
  EXPECT_EQ(Described().start_offset, 3);
  EXPECT_EQ(Described().lag, 0);
}

TEST_F(ShareConsuming, AReleasedRecordBacksOffAndIsParkedAtLast) {
  Enqueue({"a"});
  const auto member = Join();
  std::vector<int64_t> waits;
  for (int attempt = 1; attempt <= 5; ++attempt) {
    const Instant start = sim_.Now();
    const ShareRecords job = Take(*member, 1, absl::Hours(1));
    waits.push_back(std::llround(absl::ToDoubleSeconds(sim_.Now() - start)));
    ASSERT_EQ(job.front().delivery_count, attempt);
    ASSERT_OK(member->Release(job.front(), absl::UnavailableError("no luck")));
  }
  EXPECT_THAT(waits, ElementsAre(0, 1, 2, 4, 8));
  EXPECT_THAT(Take(*member, 1, absl::Hours(1)), IsEmpty());
  EXPECT_THAT(engine().RecentEvents().back().message, HasSubstr("parked offset 0"));

  sim_.Reopen();
  EXPECT_EQ(Described().parked, 1);
  EXPECT_EQ(Described().lag, 0);
  EXPECT_EQ(Listed({.state = ShareRecordState::kParked}).at(0).error, "UNAVAILABLE: no luck");
  EXPECT_EQ(Must(admin().ResolveParked("g", {.offset = 1}, ParkedAction::kRetry)), 0);
  EXPECT_EQ(Must(admin().ResolveParked("g", {}, ParkedAction::kRetry)), 1);
  EXPECT_THAT(AcceptAll(*Join()), ElementsAre("a:1"));
}

TEST_F(ShareConsuming, PostponingUsesNoAttempt) {
  settings_.retry.max_attempts = 1;
  Enqueue({"a"});
  const auto member = Join();
  for (int round = 0; round < 3; ++round) {
    const ShareRecords job = Take(*member, 1, absl::Minutes(2));
    ASSERT_THAT(Deliveries(job), ElementsAre("a:1"));
    ASSERT_OK(member->Postpone(job.front(), absl::Minutes(10)));
    EXPECT_THAT(Take(*member, 1, absl::Minutes(9)), IsEmpty());
  }
}

TEST_F(ShareConsuming, ALockExpiresUnlessItIsRenewed) {
  Enqueue({"a", "b", "c"});
  const auto slow = Join();
  const ShareRecords records = Take(*slow, 3);
  const auto other = Join();
  sim_.RunFor(absl::Seconds(20));
  ASSERT_OK(slow->Renew(records[0]));
  // Each comes alone, so that the one which is slow cannot delay the other again.
  EXPECT_THAT(Deliveries(Take(*other, 9, absl::Seconds(15))), ElementsAre("b:2"));
  EXPECT_THAT(Deliveries(Take(*other, 9)), ElementsAre("c:2"));
  EXPECT_THAT(slow->Renew(records[1]), FailsWith(Reason::kLockLost, "offset 1"));
  ASSERT_OK(slow->Acknowledge({records.begin(), records.end()}, {}));
  EXPECT_THAT(slow->Commit(), FailsWith(Reason::kLockLost, "t-0"));
  EXPECT_EQ(Described().start_offset, 1);
}

TEST_F(ShareConsuming, AnExpiredDeliveryCannotAcknowledgeTheNextOneOfItsMember) {
  Enqueue({"a"});
  const auto member = Join();
  const ShareRecords expired = Take(*member);
  const ShareRecords held = Take(*member, 1, absl::Minutes(1));
  ASSERT_THAT(Deliveries(held), ElementsAre("a:2"));
  ASSERT_OK(member->Release(expired.front(), {}, kNow));
  EXPECT_EQ(ReasonOf(member->Commit()), Reason::kLockLost);
  ASSERT_OK(member->Accept(held.front()));
  EXPECT_OK(member->Commit());
}

TEST_F(ShareConsuming, TheLimitIsOnUnfinishedRecordsAndNotOnOffsets) {
  settings_.max_unfinished_records = 3;
  Enqueue(Numbers(0, 200));
  const auto member = Join();
  const ShareRecords slow = Take(*member, 2);
  EXPECT_EQ(AcceptAll(*member).size(), 198);
  Enqueue({"x", "y"});
  EXPECT_THAT(Deliveries(Take(*member, 9)), ElementsAre("x:1"));
  EXPECT_THAT(Take(*member), IsEmpty());
  EXPECT_TRUE(Described().at_limit);
  ASSERT_OK(member->Accept(slow[1]));
  EXPECT_THAT(Deliveries(Take(*member)), ElementsAre("y:1"));
}

TEST_F(ShareConsuming, OrderByKeyHoldsThroughFailuresAndRestarts) {
  settings_.order_by_key = true;
  Enqueue({"a1", "a2", "b1", "a3", "b2", "c1"});
  auto member = Join();
  const ShareRecords firsts = Take(*member, 9);
  ASSERT_THAT(Deliveries(firsts), ElementsAre("a1:1", "b1:1", "c1:1"));
  ASSERT_OK(member->Release(firsts[0], {}, absl::Minutes(1)));
  ASSERT_OK(member->Reject(firsts[1]));
  ASSERT_OK(member->Accept(firsts[2]));
  EXPECT_THAT(Take(*member), IsEmpty());

  Crash();
  member = Join();
  Enqueue({"a4", "c2"});
  EXPECT_THAT(AcceptAll(*member), ElementsAre("c2:1"));
  sim_.RunFor(absl::Minutes(1));
  EXPECT_THAT(AcceptAll(*member), ElementsAre("a1:2", "a2:1", "a3:1", "a4:1"));
  EXPECT_EQ(Must(admin().ResolveParked("g", {}, ParkedAction::kDiscard)), 1);
  EXPECT_THAT(AcceptAll(*member), ElementsAre("b2:1"));
}

TEST_F(ShareConsuming, TheOrderCanChangeOnlyWithoutMembers) {
  Enqueue({"x", "a1", "a2", "a3"});
  auto member = Join();
  ASSERT_OK(member->Accept(Take(*member).front()));
  settings_.order_by_key = true;
  EXPECT_THAT(Must(engine().NewShareConsumer({"g", settings_}))->Subscribe({"t"}),
              FailsWith(Reason::kInvalidArgument, "not ordered by key"));
  ASSERT_OK(member->Close());
  member = Join();
  EXPECT_THAT(Deliveries(Take(*member, 9)), ElementsAre("a1:1"));
  member.reset();
  settings_.order_by_key = false;
  EXPECT_THAT(Deliveries(Take(*Join(), 9)), ElementsAre("a1:2", "a2:1", "a3:1"));
}

TEST_F(ShareConsuming, ItReadsCommittedRecordsAndPassesTheMarkers) {
  const auto producer = Transacting(engine());
  Committed(*producer, kT0, {"a"});
  Aborted(*producer, kT0, {"x"});
  Committed(*producer, kT0, {"b"});
  Aborted(*producer, kT0, {"y"});
  EXPECT_THAT(AcceptAll(*Join()), ElementsAre("a:1", "b:1"));
  EXPECT_EQ(Described().lag, 0);
}

TEST_F(ShareConsuming, AGroupThatStartsAtTheEndReadsANewPartitionFromItsStart) {
  settings_.start_from = StartFrom::kLatest;
  Enqueue({"old"});
  Join();
  Enqueue({"new"});
  ASSERT_OK(admin().AddPartitions("t", 2));
  Enqueue({"added"}, {}, 1);
  sim_.Reopen();
  const auto member = Join();
  EXPECT_THAT(AcceptAll(*member), ElementsAre("new:1", "added:1"));
  ASSERT_OK(admin().DeleteTopic("t"));
  ASSERT_OK(admin().CreateTopic({.name = "t"}));
  Enqueue({"again"});
  EXPECT_THAT(AcceptAll(*member), ElementsAre("again:1"));
}

TEST_F(ShareConsuming, RetentionWaitsForTheFirstUnfinishedRecord) {
  ASSERT_OK(admin().AlterTopic("t", {{"retention.groups", "g"}, {"segment.bytes", "64"}}));
  for (const std::string& value : Numbers(0, 5)) Enqueue({value});
  const auto member = Join();
  const ShareRecords records = Take(*member, 5);
  for (const size_t index : {0, 1, 3, 4}) ASSERT_OK(member->Accept(records[index]));
  ASSERT_OK(member->Commit());
  ASSERT_OK(engine().Clean("t"));
  EXPECT_EQ(Must(admin().DescribeTopic("t")).partitions[0].offsets.start, 2);
}

TEST_F(ShareConsuming, RecordsThatWereDeletedAreReported) {
  Enqueue({"held", "released"});
  Enqueue({"later"}, {NotBefore(sim_.WallTime() + kYear)});
  auto member = Join();
  const ShareRecords records = Take(*member, 2);
  ASSERT_OK(member->Release(records[1], {}, kYear));
  ASSERT_OK(member->Commit());
  Enqueue({"unread", "kept"});
  ASSERT_OK(admin().DeleteRecords(kT0, 4));
  EXPECT_EQ(Described().lost, 3);
  const absl::Status lost = member->Poll(kNow).status();
  EXPECT_THAT(lost, FailsWith(Reason::kOffsetOutOfRange, "3 of the offsets from 0 to 3"));
  EXPECT_EQ(engine().RecentEvents().back().kind, Event::Kind::kRecordsLost);
  EXPECT_THAT(AcceptAll(*member), ElementsAre("kept:1"));
  ASSERT_OK(member->Release(records[0], {}, kNow));
  EXPECT_THAT(member->Poll(kNow), FailsWith(Reason::kOffsetOutOfRange, "1 of the offsets"));
  EXPECT_THAT(engine().Metrics().ToPrometheus(),
              HasSubstr(R"(inlog_share_lost_records_total{group="g",topic="t",partition="0"} 4)"));
}

TEST_F(ShareConsuming, AdminResetsAndDeletesOnlyAnEmptyGroup) {
  Enqueue({"a", "b", "c"});
  auto member = Join();
  AcceptAll(*member);
  const OffsetReset back{.topic = "t", .to = OffsetReset::To::kShift, .offset = -2};
  EXPECT_THAT(admin().ResetShareOffsets("g", back), FailsWith(Reason::kGroupNotEmpty, "members"));
  EXPECT_THAT(admin().DeleteShareGroup("g"), FailsWith(Reason::kGroupNotEmpty, "members"));
  member.reset();
  EXPECT_EQ(Must(admin().ResetShareOffsets("g", back)).at(0).offset, 1);
  Crash();
  EXPECT_THAT(AcceptAll(*Join()), ElementsAre("b:1", "c:1"));
  ASSERT_OK(admin().DeleteShareOffsets("g", "t"));
  EXPECT_THAT(Must(admin().DescribeShareGroup("g")).partitions, IsEmpty());
  ASSERT_OK(admin().DeleteShareGroup("g"));
  Crash();
  EXPECT_THAT(Must(admin().ListShareGroups()), IsEmpty());
  EXPECT_THAT(admin().DescribeShareGroup("g"), FailsWith(Reason::kUnknownGroup, "share group"));
}

TEST_F(ShareConsuming, ItHasOneSpaceOfNamesWithConsumerGroups) {
  Join();
  sim_.Reopen();
  const auto consumer = Must(engine().NewConsumer({.group = "g"}));
  EXPECT_THAT(consumer->Subscribe({"t"}), FailsWith(Reason::kInvalidArgument, "is a share group"));
  EXPECT_THAT(consumer->Commit({{kT0, 0}}),
              FailsWith(Reason::kInvalidArgument, "is a share group"));
  ASSERT_OK(admin().DeleteShareGroup("g"));
  ASSERT_OK(consumer->Commit({{kT0, 0}}));
  EXPECT_THAT(Must(engine().NewShareConsumer({"g"}))->Subscribe({"t"}),
              FailsWith(Reason::kInvalidArgument, "is a consumer group"));
}

TEST_F(ShareConsuming, MistakesAreNamed) {
  const auto subscribe = [&](const ShareConsumerOptions& options, const char* topic = "t") {
    const auto member = engine().NewShareConsumer(options);
    return member.ok() ? (*member)->Subscribe({topic}) : member.status();
  };
  EXPECT_THAT(subscribe({}), FailsWith(Reason::kInvalidArgument, "name"));
  EXPECT_THAT(subscribe({"g"}, "absent"), FailsWith(Reason::kUnknownTopic, "absent"));
  EXPECT_THAT(subscribe({"g", {.lock_duration = kNow}}),
              FailsWith(Reason::kInvalidArgument, "lock_duration"));
  EXPECT_THAT(subscribe({"g", {.dead_letter_topic = "absent"}}),
              FailsWith(Reason::kUnknownTopic, "dead_letter_topic"));
  EXPECT_THAT(subscribe({"g", {.start_from = StartFrom::kNowhere}}),
              FailsWith(Reason::kNoCommittedOffset, "reset"));
  EXPECT_THAT(Must(admin().ListShareGroups()), IsEmpty());
  EXPECT_THAT(Must(engine().NewShareConsumer({"g"}))->Poll(kNow),
              FailsWith(Reason::kMisuse, "Subscribe"));
  const auto member = Join();
  EXPECT_THAT(member->Accept({}), FailsWith(Reason::kMisuse, "polled"));
  member->Wake();
  EXPECT_THAT(Take(*member, 1, absl::InfiniteDuration()), IsEmpty());
  sim_.Stop();
  EXPECT_THAT(member->Poll(kNow), FailsWith(Reason::kClosed, "closed"));
}

}  // namespace
}  // namespace inlog::test
