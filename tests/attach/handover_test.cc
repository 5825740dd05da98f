// What becomes of producers and consumers when a holder or a guest goes away.
#include "attach/fixture.h"

namespace inlog::test {
namespace {

using ::testing::ElementsAre;
using ::testing::IsEmpty;
using ::testing::UnorderedElementsAre;
using Names = std::vector<TopicPartition>;

TEST_F(Attaching, MembersKeepTheirPartitionsAndPositionsWhenTheHolderCloses) {
  int callbacks = 0;
  const auto count = [&](const Names& /*names*/) { ++callbacks; };
  const auto first = Member(Attach().engine(), {count, count, count});
  const auto second = Member(Attach().engine(), {count, count, count});
  for (const TopicPartition& partition : {kT0, kT1}) Fill(sim_.engine(), partition, {"a", "b"});
  for (Consumer* member : {first.get(), second.get()}) EXPECT_THAT(Next(*member), ElementsAre("a"));
  const Names held = second->assignment();
  callbacks = 0;

  sim_.Stop();
  // Longer than the session timeout, and the second member does not poll meanwhile.
  EXPECT_THAT(Next(*first), ElementsAre("b"));
  EXPECT_THAT(Values(Must(first->Poll(absl::Minutes(2)))), IsEmpty());
  EXPECT_THAT(Next(*second), ElementsAre("b"));
  EXPECT_EQ(second->assignment(), held);
  EXPECT_EQ(callbacks, 0);
  EXPECT_OK(second->Commit());
}

TEST_F(Attaching, AfterAKillMembersResumeAtTheirCommitsAndOthersWhereTheyWere) {
  Engine& guest = Attach().engine();
  Fill(guest, kT0, {"a", "b", "c"});
  Names lost;
  const auto member = Member(guest, {.on_lost = [&](const Names& names) { lost = names; }});
  const auto alone = Must(guest.NewConsumer({.max_poll_records = 1}));
  ASSERT_OK(alone->Assign({kT0}));
  EXPECT_THAT(Next(*alone), ElementsAre("a"));
  EXPECT_THAT(Next(*member), ElementsAre("a"));
  ASSERT_OK(member->Commit());
  EXPECT_THAT(Next(*member), ElementsAre("b"));

  sim_.KillProcess();
  sim_.RunFor(absl::Seconds(1));
  EXPECT_EQ(ReasonOf(member->Commit()), Reason::kNotAssigned);
  EXPECT_THAT(Next(*member), ElementsAre("b"));
  EXPECT_THAT(lost, ElementsAre(kT0, kT1));
  EXPECT_THAT(Next(*alone), ElementsAre("b"));
}

TEST_F(Attaching, AMemberThatStartedAtTheEndMissesNothingThroughAKill) {
  Engine& guest = Attach().engine();
  Fill(guest, kT0, {"old"});
  const auto member = Must(guest.NewConsumer({.group = "g", .start_from = StartFrom::kLatest}));
  ASSERT_OK(member->Subscribe({"t"}));
  Fill(guest, kT0, {"new"});
  sim_.KillProcess();
  EXPECT_THAT(Next(*member), ElementsAre("new"));
}

TEST_F(Attaching, AWriteThatTheDeadHolderHadNotAnsweredIsInDoubt) {
  const auto producer = Must(Attach().engine().NewProducer());
  sim_.KillProcessAtStep({testing::kAfterWrite});
  const absl::Status appended =
      producer->Append({.topic = "t", .partition = 0, .value = "a"}).status();
  EXPECT_THAT(appended, FailsWith(Reason::kDisconnected, "has died"));
  EXPECT_TRUE(MayBeWritten(appended));
  EXPECT_EQ(Must(producer->Append({.topic = "t", .partition = 0, .value = "b"})).offset, 1);
}

TEST_F(Attaching, AGuestThatDiesLeavesItsGroupAndItsTransactionAborts) {
  testing::Process& guest = Attach();
  const auto member = Member(guest.engine());
  ASSERT_OK(member->Poll(absl::ZeroDuration()));
  const auto producer = Transacting(guest.engine());
  ASSERT_OK(producer->BeginTransaction());
  Write(*producer, kT0, {"never"});
  Fill(sim_.engine(), kT0, {"after"});
  const auto heir = Member(sim_.engine());

  const Instant death = sim_.Now();
  guest.Kill();
  EXPECT_THAT(Next(*heir), ElementsAre("after"));
  EXPECT_LT(sim_.Now() - death, absl::Milliseconds(100));
}

TEST_F(Attaching, AClosingHolderLetsAShortTransactionFinishAndAbortsALongOne) {
  for (const bool is_short : {true, false}) {
    sim_.Reopen();
    testing::Process& guest = Attach({.hands_over = true});
    const auto producer = Transacting(guest.engine());
    ASSERT_OK(producer->BeginTransaction());
    Write(*producer, kT0, {is_short ? "short" : "long"});
    absl::Status committed;
    const auto task = guest.Spawn([&] {
      guest.engine().runtime().Sleep(absl::Seconds(is_short ? 1 : 10)).IgnoreError();
      committed = producer->CommitTransaction();
    });
    const Instant closing = sim_.Now();
    sim_.Stop();
    EXPECT_LT(sim_.Now() - closing, absl::Seconds(3));
    task->Join();
    EXPECT_EQ(ReasonOf(committed), is_short ? Reason::kNone : Reason::kTransactionAborted);
    Committed(*producer, kT1, {"next"});
    EXPECT_THAT(Visible(guest.engine(), kT0), ElementsAre("short"));
  }
}

TEST_F(Attaching, AFencedProducerStaysFencedUnderEveryLaterHolder) {
  Engine& guest = Attach({.hands_over = true}).engine();
  const auto zombie = Transacting(guest, "id");
  const auto unharmed = Transacting(guest, "other");
  // The newer producer is gone again before the old one has noticed anything.
  Transacting(sim_.engine(), "id").reset();
  sim_.KillProcess();
  EXPECT_EQ(ReasonOf(zombie->BeginTransaction()), Reason::kFenced);
  Committed(*unharmed, kT0, {"a"});
}

TEST_F(Attaching, AnAbortAfterAHandoverRewindsToTheLastTransactionsCommit) {
  Engine& guest = Attach().engine();
  Fill(guest, kT0, {"a", "b"});
  const auto member = Member(guest);
  const auto producer = Transacting(guest);
  EXPECT_THAT(Next(*member), ElementsAre("a"));
  ASSERT_OK(producer->BeginTransaction(*member));
  ASSERT_OK(producer->CommitTransaction());
  sim_.Stop();
  EXPECT_THAT(Next(*member), ElementsAre("b"));
  ASSERT_OK(producer->BeginTransaction(*member));
  ASSERT_OK(producer->AbortTransaction());
  EXPECT_THAT(Next(*member), ElementsAre("b"));
}

TEST_F(Attaching, ACallbackThatOutlastsTheHolderCostsOnlyARebalance) {
  testing::Process& guest = Attach();
  Fill(guest.engine(), kT0, {"a"});
  Strings calls;
  const auto member = Member(
      guest.engine(), {.on_assigned =
                           [&](const Names& /*names*/) {
                             calls.emplace_back("assigned");
                             if (calls.size() == 1) sim_.RunFor(kLong);
                           },
                       .on_lost = [&](const Names& /*names*/) { calls.emplace_back("lost"); }});
  Strings values;
  const auto task = guest.Spawn([&] { values = Values(Must(member->Poll(absl::Minutes(5)))); });
  ASSERT_OK(sim_.RunUntil([&] { return !calls.empty(); }));
  sim_.Stop();
  task->Join();
  EXPECT_THAT(calls, ElementsAre("assigned", "lost", "assigned"));
  EXPECT_THAT(values, ElementsAre("a"));
}

TEST_F(Attaching, AnEventLoopIsWokenUnderTheNextHolder) {
  Engine& guest = Attach().engine();
  int wakes = 0;
  const auto consumer = Must(guest.NewConsumer({.on_ready = [&] { ++wakes; }}));
  ASSERT_OK(consumer->Assign({kT0}));
  const auto drain = [&] {
    Strings values;
    for (int seen = -1; std::exchange(seen, wakes) != wakes; sim_.RunFor(absl::Seconds(1)))
      std::ranges::move(Drain(*consumer), std::back_inserter(values));
    return values;
  };
  EXPECT_THAT(drain(), IsEmpty());
  sim_.Stop();
  EXPECT_THAT(drain(), IsEmpty());
  const int before = wakes;
  Fill(guest, kT0, {"a"});
  ASSERT_OK(sim_.RunUntil([&] { return wakes > before; }));
  EXPECT_THAT(drain(), ElementsAre("a"));
}

TEST_F(Attaching, AListenerHandlesEachRecordOnceThroughHandovers) {
  Engine& guest = Attach({.hands_over = true}).engine();
  Strings handled;
  const auto listener = Must(Listener::Start(
      guest,
      {.group = "g", .topics = {"t"}, .concurrency = 2, .on_record = [&](const RecordView& record) {
         handled.emplace_back(*record.value);
         return absl::OkStatus();
       }}));
  for (const char* value : {"a", "b", "c", "d"}) {
    Fill(guest, value[0] % 2 == 0 ? kT0 : kT1, {value});
    sim_.Reopen();
  }
  sim_.RunFor(absl::Seconds(1));
  EXPECT_OK(listener->Health());
  EXPECT_OK(listener->Stop(kLong));
  EXPECT_THAT(handled, UnorderedElementsAre("a", "b", "c", "d"));
}

}  // namespace
}  // namespace inlog::test
