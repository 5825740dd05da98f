#include "share/fixture.h"
#include "testing/rng.h"

namespace inlog::test {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;

using ShareDelays = ShareFixture;

TEST_F(ShareDelays, ARecordComesAtItsTimeAndHoldsUpNothing) {
  settings_.order_by_key = true;
  settings_.max_unfinished_records = 1;
  const absl::Time due = sim_.WallTime() + absl::Minutes(10);
  Enqueue({"a-later", "b-later"}, {NotBefore(due)});
  Enqueue({"a-now"});
  const auto member = Join();
  EXPECT_THAT(AcceptAll(*member), ElementsAre("a-now:1"));
  EXPECT_EQ(Described().delayed, 2);
  EXPECT_EQ(Described().time_lag, kNow);
  EXPECT_EQ(Listed().at(1).until, due);
  EXPECT_THAT(Deliveries(Take(*member, 1, absl::Hours(1))), ElementsAre("a-later:1"));
  EXPECT_GE(sim_.WallTime(), due);
  EXPECT_LE(sim_.WallTime(), due + absl::Milliseconds(10));
}

TEST_F(ShareDelays, RecordsThatKeepFallingDueDoNotHoldUpANewOne) {
  for (int second = 1; second <= 20; ++second)
    Enqueue({"dated"}, {NotBefore(sim_.WallTime() + absl::Seconds(second))});
  const auto member = Join();
  ASSERT_THAT(Take(*member), IsEmpty());
  Enqueue({"plain"});
  Strings taken;
  for (int second = 1; second <= 2; ++second) {
    sim_.RunFor(absl::Seconds(1));
    taken.push_back(Deliveries(Take(*member)).at(0));
  }
  EXPECT_THAT(taken, ElementsAre("dated:1", "plain:1"));
}

TEST_F(ShareDelays, ARecordDoesNotOvertakeAnEarlierOneOfItsKeyThatWasDueNoLater) {
  settings_.order_by_key = true;
  const auto after = [&](int minutes) {
    return NotBefore(sim_.WallTime() + absl::Minutes(minutes));
  };
  const auto member = Join();
  Enqueue({"k1"}, {after(2)});
  // Enough to begin a second range, which is due before the first.
  Enqueue(Strings(1024, "far"), {after(999)});
  Enqueue({"other"}, {after(1)});
  Enqueue({"k2"}, {after(3)});
  ASSERT_THAT(Take(*member), IsEmpty());
  sim_.RunFor(absl::Minutes(4));
  EXPECT_THAT(AcceptAll(*member), ElementsAre("k1:1", "other:1", "k2:1"));

  sim_.RunFor(absl::Minutes(2));
  Enqueue({"k3"}, {after(-1)});
  Enqueue({"k4"});
  EXPECT_THAT(AcceptAll(*member), ElementsAre("k3:1", "k4:1"));
}

TEST_F(ShareDelays, NotBeforeFollowsTheWallClockAndADelayDoesNot) {
  Enqueue({"released"});
  Enqueue({"dated"}, {NotBefore(sim_.WallTime() + kYear)});
  auto member = Join();
  ASSERT_OK(member->Release(Take(*member).front(), {}, absl::Hours(1)));
  const auto jump = sim_.Spawn([&] {
    Must(engine().runtime().Sleep(absl::Minutes(1)));
    sim_.JumpWallClock(kYear);
  });
  const ShareRecords dated = Take(*member, 1, absl::Minutes(2));
  ASSERT_THAT(Deliveries(dated), ElementsAre("dated:1"));
  ASSERT_OK(member->Accept(dated.front()));
  EXPECT_THAT(Take(*member, 1, absl::Minutes(30)), IsEmpty());

  sim_.JumpWallClock(-2 * kYear);
  Crash();
  EXPECT_THAT(Deliveries(Take(*Join(), 1, absl::Minutes(61))), ElementsAre("released:2"));
}

TEST_F(ShareDelays, ATimeThatCannotBeReadParksItsRecord) {
  Enqueue({"text"}, {{kNotBeforeHeader, "2024-01-01T01:00:00+00:00"}});
  Enqueue({"bad"}, {{kNotBeforeHeader, "tomorrow"}});
  const auto member = Join();
  EXPECT_THAT(Take(*member, 1, absl::Minutes(59)), IsEmpty());
  EXPECT_THAT(Deliveries(Take(*member, 1, absl::Minutes(2))), ElementsAre("text:1"));
  EXPECT_THAT(Listed({.state = ShareRecordState::kParked}).at(0).error, HasSubstr("tomorrow"));
}

// Times in the past and the future, among records without one, while the clock jumps both ways.
TEST_F(ShareDelays, EachRecordComesOnceAndOnlyWhenItIsDue) {
  internal::Rng rng(1);
  std::map<std::string, absl::Time> waiting;
  std::unique_ptr<ShareConsumer> member = Join();
  for (int round = 0, made = 0; round < 60; ++round) {
    RecordBatch batch;
    for (int64_t left = round < 40 ? rng.Between(1, 300) : 0; left > 0; --left) {
      const absl::Time due = sim_.WallTime() + absl::Hours(rng.Between(-50, 2000));
      const std::string value = std::to_string(made++);
      const NotBefore header(due);
      Record record{.topic = "t", .value = value};
      if (!rng.OneIn(4)) record.headers = {header};
      waiting[value + ":1"] = record.headers.empty() ? absl::InfinitePast() : due;
      batch.Add(record);
    }
    if (round < 40) Must(Must(engine().NewProducer())->AppendBatch(batch));
    for (const std::string& shown : AcceptAll(*member)) {
      ASSERT_LE(waiting.at(shown), sim_.WallTime()) << shown;
      waiting.erase(shown);
    }
    for (const auto& [shown, due] : waiting)
      ASSERT_GT(due + absl::Seconds(1), sim_.WallTime()) << shown;
    ASSERT_EQ(Described().delayed, std::ssize(waiting));
    sim_.JumpWallClock(absl::Hours(round < 40 ? rng.Between(-60, 100) : 250));
    if (!rng.OneIn(5)) continue;
    Crash();
    member = Join();
  }
  EXPECT_THAT(waiting, IsEmpty());
  EXPECT_EQ(Described().lost, 0);
}

}  // namespace
}  // namespace inlog::test
