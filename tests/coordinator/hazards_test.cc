// Ways in which other logs' groups have repeated or skipped records.
#include "support/engine_fixture.h"

namespace inlog::test {
namespace {

using ::testing::ElementsAre;
using ::testing::IsEmpty;

INLOG_TEST_IN_BOTH_WORLDS(GroupHazard);

constexpr absl::Duration kNow = absl::ZeroDuration();

// A member that commits whenever it can, and holds both partitions of "t".
class Script : public testing::Simulation {
 public:
  Script() {
    Must(engine().admin().CreateTopic({.name = "t", .partitions = 2}));
    const auto producer = Must(engine().NewProducer());
    for (const std::string& value : Numbers(0, 6)) Must(producer->Append({"t", 1, {}, value}));
    first = Join();
    EXPECT_EQ(Values(Must(first->Poll(kNow))), Numbers(0, 2));
  }

  std::unique_ptr<Consumer> Join() {
    auto member = Must(engine().NewConsumer({.group = "g",
                                             .auto_commit = true,
                                             .max_poll_records = 2,
                                             .max_poll_interval = absl::InfiniteDuration()}));
    Must(member->Subscribe({"t"}));
    return member;
  }
  GroupDescription Describe() { return Must(engine().admin().DescribeGroup("g")); }

  std::unique_ptr<Consumer> first;
};

TEST(GroupHazardInTime, ALiveGroupsOffsetsDoNotExpire) {
  constexpr absl::Duration kYear = absl::Hours(24 * 365);
  Script script;
  Must(script.first->Commit());
  script.RunFor(kYear);
  EXPECT_EQ(script.Describe().partitions.at(1).committed, 2);

  const auto second = script.Join();
  script.RunFor(kYear);
  EXPECT_EQ(script.Describe().state, GroupState::kReconciling);
  EXPECT_EQ(script.Describe().partitions.at(1).committed, 2);
  script.Reopen();
  EXPECT_EQ(script.Describe().partitions.at(1).committed, 2);
}

TEST_P(GroupHazard, AnOldOffsetIsNotCommittedAgain) {
  Create("t", 2);
  Append(kT1, Numbers(0, 10));
  const auto x = Subscribed({.group = "g", .auto_commit = true, .auto_commit_interval = kNow});
  EXPECT_EQ(Drain(*x), Numbers(0, 10));
  const auto y = Subscribed({.group = "g"});
  Drain(*x);
  Append(kT1, Numbers(10, 50));
  EXPECT_EQ(Drain(*y), Numbers(10, 50));
  Must(y->Commit());
  Must(y->Close());

  // A poll that is woken takes the partition back and commits, but reads nothing.
  x->Wake();
  EXPECT_THAT(Must(x->Poll(kNow)), IsEmpty());
  EXPECT_THAT(x->assignment(), ElementsAre(kT0, kT1));
  Must(x->Close());
  EXPECT_EQ(Must(NewConsumer({.group = "g"})->Committed(kT1)).value().offset, 50);
}

TEST_P(GroupHazard, ResumeDoesNotMoveThePosition) {
  Create("t");
  Must(NewProducer()->AppendBatch(std::vector<Record>(10, {.topic = "t"})));
  const auto consumer = Assigned({kT0}, {.max_poll_records = 2});
  const auto next = [&] { return Must(consumer->Poll(kNow)).front().offset; };
  EXPECT_EQ(next(), 0);
  Must(consumer->Resume(kT0));
  EXPECT_EQ(next(), 2);
  Must(consumer->Pause(kT0));
  EXPECT_THAT(Must(consumer->Poll(absl::Milliseconds(1))), IsEmpty());
  Must(consumer->Resume(kT0));
  EXPECT_EQ(next(), 4);
  Must(consumer->Seek(kT0, 1));
  Must(consumer->Pause(kT0));
  Must(consumer->Resume(kT0));
  EXPECT_EQ(next(), 1);
}

TEST(GroupHazardInTime, NothingIsDeliveredDuringARevocation) {
  Script script;
  script.disk().Slow(absl::Seconds(10));
  const auto second = script.Join();
  for (int poll = 0; poll < 5; ++poll) {
    EXPECT_THAT(Must(script.first->Poll(absl::Seconds(1))), IsEmpty());
  }
  EXPECT_EQ(Must(second->Committed(kT1)), std::nullopt) << "it is still under way";
  EXPECT_EQ(Drain(*second), Numbers(2, 6));
}

}  // namespace
}  // namespace inlog::test
