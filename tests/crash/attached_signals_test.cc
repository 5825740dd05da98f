// A guest that is killed or stopped, and a holder that is stopped.
#include <csignal>

#include "crash/attached_fixture.h"

namespace inlog::test {
namespace {

class AttachedSignals : public AttachedFixture {
 protected:
  // So long that no test can pass because a timeout has ended.
  static constexpr absl::Duration kNever = absl::Minutes(10);

  // The child has an open transaction in partition 0, and holds both partitions in the group "g".
  [[noreturn]] void BeABusyGuest(absl::Duration session_timeout) const {
    const std::unique_ptr<Engine> engine = Must(Attach());
    const auto producer =
        Must(engine->NewProducer({.transactional_id = "guest", .transaction_timeout = kNever}));
    Must(producer->BeginTransaction());
    Must(producer->Append({.topic = "t", .partition = 0, .value = "never committed"}));
    const auto member = Must(engine->NewConsumer(
        {.group = "g", .session_timeout = session_timeout, .max_poll_interval = kNever}));
    Must(member->Subscribe({"t"}));
    RepeatUntil(
        [&] {
          return member->Poll(absl::Milliseconds(5)).ok() && member->assignment().size() == 2;
        },
        "the guest holds both partitions");
    StayUntilKilled();
  }

  // A new member gets both partitions, and reads past the guest's transaction.
  static void ExpectGuestToBeDropped(Engine& engine) {
    Must(Must(engine.NewProducer())->Append({.topic = "t", .partition = 0, .value = "later"}));
    const auto member = Must(engine.NewConsumer({.group = "g"}));
    Must(member->Subscribe({"t"}));
    Strings read;
    RepeatUntil(
        [&] {
          for (const std::string& value : Values(Must(member->Poll(absl::Milliseconds(5)))))
            read.push_back(value);
          return member->assignment().size() == 2 && !read.empty();
        },
        "the guest has left its group and its transaction has ended");
    EXPECT_EQ(read, Strings{"later"});
    EXPECT_EQ(Must(engine.admin().DescribeGroup("g")).members.size(), 1U);
  }
};

TEST_F(AttachedSignals, AKilledGuestLeavesItsGroupAndItsTransactionAborts) {
  if (ChildArgument()) BeABusyGuest(kNever);
  const std::unique_ptr<Engine> holder = Hold();
  const std::unique_ptr<Child> guest = StartChild();
  EXPECT_EQ(Must(holder->admin().DescribeGroup("g")).members.size(), 1U);
  EXPECT_EQ(Must(holder->admin().ListTransactions()).size(), 1U);
  guest->Signal(SIGKILL);
  ExpectGuestToBeDropped(*holder);
}

TEST_F(AttachedSignals, AStoppedGuestIsDroppedAfterItsSessionTimeout) {
  if (ChildArgument()) BeABusyGuest(absl::Seconds(1));
  const std::unique_ptr<Engine> holder = Hold();
  const std::unique_ptr<Child> guest = StartChild();
  guest->Stop();
  ExpectGuestToBeDropped(*holder);
}

TEST_F(AttachedSignals, AStoppedGuestBlocksNeitherOtherGuestsNorClose) {
  if (ChildArgument()) BeABusyGuest(kNever);
  std::unique_ptr<Engine> holder = Hold();
  const std::unique_ptr<Child> guest = StartChild();
  guest->Stop();

  const std::unique_ptr<Engine> other = Must(Attach());
  EXPECT_OK(Must(other->NewProducer())->Append({.topic = "t", .partition = 1, .value = "other"}));
  EXPECT_EQ(Committed(*other, kT1), Strings{"other"});
  EXPECT_EQ(Must(other->admin().ListTransactions()).size(), 1U);
  EXPECT_OK(other->Close());
  const absl::Time start = absl::Now();
  EXPECT_OK(holder->Close());
  EXPECT_LT(absl::Now() - start, kAttachedPatience);

  holder = Hold();
  Must(Must(holder->NewProducer())->Append({.topic = "t", .partition = 0, .value = "later"}));
  EXPECT_EQ(Committed(*holder, kT0), Strings{"later"});
}

TEST_F(AttachedSignals, CallsFailWhileTheHolderIsStoppedAndWorkOnceItContinues) {
  if (ChildArgument()) {
    const std::unique_ptr<Engine> engine = Hold();
    StayUntilKilled();
  }
  // On a busy machine even a running holder can miss this timeout, so the other calls are repeated.
  constexpr absl::Duration kTimeout = absl::Milliseconds(500);
  const std::unique_ptr<Child> holder = StartChild();
  absl::StatusOr<std::unique_ptr<Engine>> guest;
  absl::StatusOr<std::unique_ptr<Producer>> producer;
  const auto append = [&](int32_t partition) {
    return (*producer)->Append({.topic = "t", .partition = partition, .value = "v"}).status();
  };
  RepeatUntil([&] { return (guest = Attach({.timeout = kTimeout})).ok(); }, "it has attached");
  RepeatUntil([&] { return (producer = (*guest)->NewProducer()).ok(); }, "it has a producer");
  RepeatUntil([&] { return append(0).ok(); }, "it has appended");

  holder->Stop();
  const absl::Time start = absl::Now();
  const absl::Status unanswered = append(1);
  EXPECT_THAT(unanswered, FailsWith(Reason::kDisconnected, "has not answered for 500ms"));
  EXPECT_GT(absl::Now() - start, kTimeout * 0.9);
  EXPECT_THAT(Attach({.timeout = kTimeout}), FailsWith(Reason::kDisconnected, "has not answered"));

  holder->Signal(SIGCONT);
  RepeatUntil([&] { return append(0).ok(); }, "the same producer works again");
  EXPECT_LE(Committed(*Must(Attach()), kT1).size(), MayBeWritten(unanswered) ? 1U : 0U);
}

}  // namespace
}  // namespace inlog::test
