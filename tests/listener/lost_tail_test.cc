// A listener whose partition loses its last records in an unclean election.
#include "listener/fixture.h"

namespace inlog::test {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

const Strings kNew = {"n0", "n1", "n2", "n3"};

class ListenerLostTail : public ListenerFixture {
 protected:
  // Only the leader has the last two records.
  ListenerLostTail() : ListenerFixture(/*brokers=*/2) {
    Must(admin().DeleteTopic("t"));
    Must(admin().CreateTopic(
        {.name = "t", .settings = {{"min.insync.replicas", "1"}}, .replica_assignment = {{1, 2}}}));
    Append(kT0, {"kept"});
    Must(sim_.engine().StopBroker(2));
    Append(kT0, {"lost", "fail"});
    broken_ = false;
  }

  void LoseTheTail() {
    sim_.RunFor(absl::Seconds(1));
    Must(sim_.engine().StopBroker(1));
    Must(sim_.engine().StartBroker(2));
    Must(admin().ElectUncleanLeader(kT0));
    sim_.RunFor(kLong);
    calls_.clear();
  }

  // Stops `listener`, and expects the next one to get all the records that replace the tail.
  void ExpectNothingSkippedAfter(Listener& listener) {
    listener.Pause();
    sim_.RunFor(absl::Seconds(1));
    Append(kT0, kNew);
    EXPECT_OK(listener.Stop(kLong));
    const auto heir = Start();
    sim_.RunFor(kLong);
    EXPECT_EQ(calls_, kNew);
  }
};

INSTANTIATE_TEST_SUITE_P(, ListenerLostTail, ::testing::Range(1, 5));

TEST_P(ListenerLostTail, TheCommitGoesBackToWhereTheTailBegan) {
  const auto listener = Start();
  LoseTheTail();
  EXPECT_THAT(failures_, ElementsAre(HasSubstr("lost offsets 1 to 2")));
  EXPECT_EQ(Committed(kT0), 1);
  EXPECT_OK(listener->Health());
  ExpectNothingSkippedAfter(*listener);
}

TEST_P(ListenerLostTail, OneWithRecordsInHandSkipsNothing) {
  broken_ = true;
  const auto listener = Start({.retry = {.max_attempts = 1}});
  LoseTheTail();
  broken_ = false;
  ExpectNothingSkippedAfter(*listener);
}

TEST_P(ListenerLostTail, OneThatStartedAtTheLostEndSkipsNothing) {
  const auto listener = Start({.start_from = StartFrom::kLatest});
  LoseTheTail();
  ExpectNothingSkippedAfter(*listener);
}

}  // namespace
}  // namespace inlog::test
