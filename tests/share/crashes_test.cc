#include "share/fixture.h"

namespace inlog::test {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;

using ShareCrashes = ShareFixture;

TEST_F(ShareCrashes, AJobThatKillsItsProcessIsSetAsideAndItsNeighboursAreNot) {
  settings_.retry.max_attempts = 2;
  settings_.dead_letter_topic = "dead";
  Enqueue({"a", "b", "killer", "c", "d"});
  Strings done;
  int crashes = 0;
  while (crashes < 9) {
    // Two members take what they can, and the process dies before either acknowledges.
    const std::array members{Join(), Join()};
    const std::array polls{Take(*members[0], 9), Take(*members[1], 9)};
    const auto kills = [](const ShareRecord& job) { return job.value == "killer"; };
    if (std::ranges::any_of(polls[0], kills) || std::ranges::any_of(polls[1], kills)) {
      ++crashes;
      Crash();
      continue;
    }
    if (polls[0].empty() && polls[1].empty()) break;
    for (const size_t i : {0, 1}) {
      for (const std::string& shown : Deliveries(polls[i])) done.push_back(shown);
      ASSERT_OK(members[i]->Acknowledge({polls[i].begin(), polls[i].end()}, {}));
      ASSERT_OK(members[i]->Close());
    }
  }
  sim_.RunFor(absl::Seconds(1));
  EXPECT_EQ(crashes, 4);
  EXPECT_THAT(done, ::testing::UnorderedElementsAre("a:1", "b:1", "c:1", "d:1"));
  EXPECT_THAT(Visible(engine(), kDead), ElementsAre("killer"));
}

// The first crash comes before the engine has stored that a member holds the killer.
TEST_F(ShareCrashes, ALongJobBesideAKillerUsesNoAttempt) {
  settings_.retry.max_attempts = 2;
  Enqueue({"long", "killer"});
  Strings done;
  for (int life = 0; life < 9; ++life) {
    const std::array members{Join(), Join()};
    const ShareRecords first = Take(*members[0]);
    sim_.RunFor(absl::Seconds(1));
    const ShareRecords second = Take(*members[1]);
    if (first.empty()) break;
    if (first.front().value == "killer" || !second.empty()) {
      Crash();
      continue;
    }
    done = Deliveries(first);
    ASSERT_OK(members[0]->Accept(first.front()));
    ASSERT_OK(members[0]->Close());
  }
  EXPECT_THAT(done, ElementsAre("long:1"));
  EXPECT_EQ(Listed({.state = ShareRecordState::kParked}).at(0).offset, 1);
}

TEST_F(ShareCrashes, AfterOneCrashItsJobsRunSideBySide) {
  Enqueue({"a", "b"});
  const auto victim = Join();
  ASSERT_EQ(Take(*victim, 2).size(), 2);
  sim_.RunFor(absl::Seconds(1));
  Crash();
  const std::array members{Join(), Join()};
  EXPECT_THAT(Deliveries(Take(*members[0])), ElementsAre("a:1"));
  EXPECT_THAT(Deliveries(Take(*members[1])), ElementsAre("b:1"));
}

TEST_F(ShareCrashes, AcknowledgementsThatCouldNotBeStoredAreStoredLater) {
  Enqueue({"a"});
  const auto member = Join();
  ASSERT_OK(member->Accept(Take(*member).front()));
  sim_.RunFor(absl::Seconds(5));
  sim_.disk().Fill();
  const absl::Status committed = member->Commit();
  EXPECT_EQ(ReasonOf(committed), Reason::kDiskFull);
  EXPECT_TRUE(MayBeWritten(committed));
  sim_.disk().Heal();
  sim_.RunFor(absl::Seconds(5));
  Crash();
  EXPECT_THAT(AcceptAll(*Join()), IsEmpty());
}

TEST_F(ShareCrashes, RecordsThatReplaceALostTailAreDelivered) {
  ASSERT_OK(admin().AlterTopic("t", {{"durability", "process-crash"}}));
  Enqueue({"synced"});
  sim_.RunFor(absl::Seconds(5));
  Enqueue({"lost", "too"});
  EXPECT_EQ(AcceptAll(*Join()).size(), 3);
  sim_.PowerCut(testing::Unsynced::kLost);
  sim_.Reopen();
  Enqueue({"x", "y", "z"});
  EXPECT_THAT(AcceptAll(*Join()), ElementsAre("x:1", "y:1", "z:1"));
}

TEST_F(ShareCrashes, ABackupHasTheGroup) {
  Enqueue({"done", "parked", "held"});
  const auto member = Join();
  const ShareRecords records = Take(*member, 3);
  ASSERT_OK(member->Accept(records[0]));
  ASSERT_OK(member->Reject(records[1]));
  ASSERT_OK(member->Commit());
  ASSERT_OK(engine().Backup("/backup"));
  sim_.engine_options().directory = "/backup";
  sim_.Reopen();
  EXPECT_THAT(AcceptAll(*Join()), ElementsAre("held:1"));
  EXPECT_EQ(Described().parked, 1);
}

class ShareFailover : public ShareFixture {
 protected:
  ShareFailover() : ShareFixture(3) {}
};

TEST_F(ShareFailover, LocksAndDelaysOutliveTheLeader) {
  Enqueue({"held", "released", "waiting"});
  const auto member = Join();
  const ShareRecords records = Take(*member, 2);
  ASSERT_OK(member->Release(records[1], {}, absl::Seconds(10)));
  ASSERT_OK(member->Commit());
  ASSERT_OK(sim_.CrashBroker(*Must(admin().DescribeTopic("t")).partitions[0].leader));
  Enqueue({"new"});
  EXPECT_THAT(AcceptAll(*member), ElementsAre("waiting:1", "new:1"));
  ASSERT_OK(member->Accept(records[0]));
  EXPECT_THAT(Deliveries(Take(*member, 1, absl::Seconds(11))), ElementsAre("released:2"));
  EXPECT_EQ(Described().start_offset, 1);
}

}  // namespace
}  // namespace inlog::test
