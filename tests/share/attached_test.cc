#include "inlog/listener.h"
#include "share/fixture.h"

namespace inlog::test {
namespace {

using ::testing::ElementsAre;
using ::testing::IsEmpty;

using ShareAttached = ShareFixture;

TEST_F(ShareAttached, AGuestKeepsItsLocksWhenTheHolderChanges) {
  Enqueue({"a", "b"});
  Engine& guest = Must(sim_.OpenOrAttach())->engine();
  const auto member = Join(&guest);
  const ShareRecords held = Take(*member);
  sim_.Stop();
  EXPECT_THAT(AcceptAll(*Join(&guest)), ElementsAre("b:1"));
  EXPECT_EQ(Must(guest.admin().ListShareRecords("g", {}, 9)).at(0).offset, 0);

  const auto producer = Transacting(guest);
  ASSERT_OK(producer->BeginTransaction());
  ASSERT_OK(producer->AddAccepted(*member, held.front()));
  ASSERT_OK(member->Renew(held.front()));
  ASSERT_OK(producer->CommitTransaction());
  EXPECT_EQ(Described(&guest).lag, 0);
  EXPECT_EQ(guest.Metrics().share_partitions.at(0).state.start_offset, 2);
}

TEST_F(ShareAttached, AWaitingPollGoesOnUnderTheNextHolderAndCanBeWoken) {
  testing::Process& guest = *Must(sim_.OpenOrAttach());
  const auto member = Join(&guest.engine());
  std::vector<Strings> polls;
  const auto polling = guest.Spawn([&] {
    for (int i = 0; i < 2; ++i)
      polls.push_back(Deliveries(Take(*member, 1, absl::InfiniteDuration())));
  });
  sim_.RunFor(absl::Seconds(1));
  sim_.KillProcess();
  Write(*Must(guest.engine().NewProducer()), kT0, {"a"});
  sim_.RunFor(absl::Seconds(1));
  member->Wake();
  polling->Join();
  EXPECT_THAT(polls, ElementsAre(ElementsAre("a:1"), IsEmpty()));
}

TEST_F(ShareAttached, ACommitDoesNotVouchForWhatADeadHolderHadNotStored) {
  Enqueue({"a"});
  const auto member = Join(&Must(sim_.OpenOrAttach())->engine());
  ASSERT_OK(member->Accept(Take(*member).front()));
  ASSERT_OK(member->CommitAsync());
  sim_.KillProcess();
  sim_.RunFor(absl::Seconds(1));
  EXPECT_THAT(member->Commit(), FailsWith(Reason::kDisconnected, "CommitAsync"));
  EXPECT_OK(member->Commit());
}

TEST_F(ShareAttached, AListenerDoesNotDoubtOldAcknowledgementsWhenTheHolderDies) {
  Engine& guest = Must(sim_.OpenOrAttach())->engine();
  const auto listener = Must(Listener::Start(
      guest,
      {.group = "g",
       .topics = {"t"},
       .concurrency = 3,
       .sharing = Sharing::kUnordered,
       .on_record = [&](const RecordView&) { return guest.runtime().Sleep(absl::Seconds(1)); }}));
  Enqueue({"a", "b", "c", "d", "e", "f"});
  sim_.RunFor(absl::Seconds(10));
  sim_.KillProcess();
  sim_.RunFor(absl::Seconds(1));
  EXPECT_OK(listener->Stop(absl::Seconds(10)));
  EXPECT_EQ(listener->Metrics().records_handled, 6U);
}

TEST_F(ShareAttached, GuestsThatPollInVainLeaveTheSimulationIdle) {
  testing::Process& guest = *Must(sim_.OpenOrAttach());
  int handled = 0;
  guest.Spawn([&] {
    const auto member = Join(&guest.engine());
    while (member->Poll(absl::Milliseconds(200)).ok()) {
    }
  });
  guest.Spawn([&] {
    const auto consumer =
        Must(guest.engine().NewConsumer({.group = "other", .max_poll_records = 1}));
    absl::Status status = consumer->Subscribe({"out"});
    while (status.ok()) {
      status = consumer->PollEach(absl::Minutes(1), [&](const RecordView&) {
        ++handled;
        guest.engine().runtime().Sleep(absl::Seconds(4)).IgnoreError();
        consumer->Commit().IgnoreError();
      });
    }
  });
  Write(*Must(engine().NewProducer()), {"out", 0}, {"a", "b", "c", "d", "e"});
  EXPECT_OK(sim_.RunUntilIdle(absl::Seconds(10), absl::Minutes(5)));
  EXPECT_EQ(handled, 5);
  guest.Kill();
}

TEST_F(ShareAttached, AJobThatKillsGuestsIsParked) {
  settings_.retry.max_attempts = 2;
  Enqueue({"killer"});
  for (const char* expected : {"killer:1", "killer:1", "killer:1"}) {
    testing::Process& guest = *Must(sim_.OpenOrAttach());
    const auto member = Join(&guest.engine());
    EXPECT_THAT(Deliveries(Take(*member, 1, absl::Seconds(1))), ElementsAre(expected));
    guest.Kill();
  }
  sim_.RunFor(absl::Seconds(1));
  EXPECT_EQ(Listed({.state = ShareRecordState::kParked}).at(0).error,
            "the process that held it died");
}

}  // namespace
}  // namespace inlog::test
