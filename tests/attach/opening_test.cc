// Who gets the directory.
#include "attach/fixture.h"

namespace inlog::test {
namespace {

using ::testing::ElementsAre;

TEST_F(Attaching, AServiceThatDoesNotAllowItIsNamedWithTheField) {
  sim_.engine_options().allow_attaching = false;
  sim_.Reopen();
  const Instant start = sim_.Now();
  EXPECT_THAT(sim_.OpenOrAttach(), FailsWith(Reason::kDirectoryLocked, "allow_attaching"));
  EXPECT_EQ(sim_.Now(), start);
}

TEST_F(Attaching, AnAddressIsNotTakenForARelativePath) {
  const EngineOptions options{.directory = "inlog:///var/lib/shop"};
  EXPECT_THAT(Engine::Open(options), FailsWith(Reason::kInvalidArgument, "not the path"));
  EXPECT_THAT(Engine::OpenOrAttach(options), FailsWith(Reason::kInvalidArgument, "not the path"));
}

TEST_F(Attaching, AProcessThatMayNotHoldNeverOpensTheDirectory) {
  Engine& watcher = Attach({.may_hold = false}).engine();
  EXPECT_OK(watcher.Health());
  sim_.Stop();
  EXPECT_THAT(sim_.OpenOrAttach({.may_hold = false}), FailsWith(Reason::kNotFound, "no process"));
  EXPECT_THAT(watcher.Health(), FailsWith(Reason::kNotFound, "no process"));
  sim_.Reopen();
  sim_.RunFor(absl::Seconds(1));
  EXPECT_OK(watcher.Health());
}

TEST_F(Attaching, ACommandHandsTheDirectoryToAServiceAndGoesOn) {
  sim_.Stop();
  Engine& command = Attach({.hands_over = true}).engine();
  const auto producer = Must(command.NewProducer({.linger = kLong}));
  const auto member = Member(command);
  ASSERT_OK(producer->Append({.topic = "t", .partition = 0, .value = "a"}));
  EXPECT_THAT(Next(*member), ElementsAre("a"));
  ASSERT_OK(producer->Send({.topic = "t", .partition = 0, .value = "b"}));

  const Instant asked = sim_.Now();
  ASSERT_OK(sim_.TryReopen());
  EXPECT_LT(sim_.Now() - asked, absl::Seconds(1));
  ASSERT_OK(producer->Flush());
  EXPECT_THAT(Visible(sim_.engine(), kT0), ElementsAre("a", "b"));
  EXPECT_THAT(Next(*member), ElementsAre("b"));
  EXPECT_EQ(command.Metrics().records_in, 1) << "the metrics are the service's";
}

TEST_F(Attaching, AServiceThatOnlyWaitsAlsoGetsItFromACommandWhichReturnsAfterwards) {
  sim_.Stop();
  Engine& command = Attach({.hands_over = true}).engine();
  const auto producer = Must(command.NewProducer());
  sim_.engine_options().allow_attaching = false;
  EXPECT_THAT(sim_.TryReopen(), FailsWith(Reason::kDirectoryLocked, "OpenOrAttach"));
  sim_.engine_options().lock_timeout = absl::Milliseconds(1);
  ASSERT_OK(sim_.TryReopen());

  const absl::Status refused = producer->Append({.topic = "t"}).status();
  EXPECT_THAT(refused, FailsWith(Reason::kDirectoryLocked, "allow_attaching"));
  EXPECT_FALSE(MayBeWritten(refused));
  sim_.Stop();
  sim_.RunFor(absl::Seconds(1));
  EXPECT_OK(producer->Append({.topic = "t"}));
}

TEST_F(Attaching, OpenWaitsForAServiceUpToItsLockTimeout) {
  sim_.Stop();
  testing::Process& service = Attach();
  sim_.engine_options().lock_timeout = absl::Seconds(5);
  const Instant start = sim_.Now();
  EXPECT_THAT(sim_.TryReopen(), FailsWith(Reason::kDirectoryLocked, "has it open"));
  EXPECT_GE(sim_.Now() - start, absl::Seconds(5));
  service.Spawn([&] {
    service.engine().runtime().Sleep(absl::Seconds(3)).IgnoreError();
    service.Kill();
  });
  EXPECT_OK(sim_.TryReopen());
}

TEST_F(Attaching, BrokersAreManagedThroughTheHolder) {
  Engine& guest = Attach().engine();
  EXPECT_EQ(Must(guest.AddBroker()), 2);
  ASSERT_OK(guest.admin().SetReplicationFactor("t", 2));
  ASSERT_OK(guest.AwaitInSync(kLong));
  ASSERT_OK(guest.StopBroker(1));
  EXPECT_FALSE(sim_.engine().DescribeBrokers()[0].status.ok());
  EXPECT_EQ(guest.DescribeBrokers()[0].status, sim_.engine().DescribeBrokers()[0].status);
  ASSERT_OK(guest.StartBroker(1));
  EXPECT_OK(guest.Scrub());
  EXPECT_THAT(guest.Clean("none"), FailsWith(Reason::kUnknownTopic, "none"));
}

TEST_F(Attaching, AGuestSoonSeesWhatAnotherProcessDidToATopic) {
  const auto producer = Must(Attach().engine().NewProducer());
  ASSERT_OK(producer->Send({.topic = "t", .key = "key_0"}));
  ASSERT_OK(sim_.engine().admin().AddPartitions("t", 3));
  EXPECT_OK(producer->Send({.topic = "t", .partition = 2, .value = "at once"}));
  ASSERT_OK(sim_.engine().admin().AddPartitions("t", 50));
  sim_.RunFor(absl::Seconds(1.1));
  const Reply<absl::StatusOr<Receipt>> sent;
  ASSERT_OK(producer->Send({.topic = "t", .key = "key_0"}, sent));
  EXPECT_EQ(Must(sent.Await(sim_.engine().runtime())).partition, PartitionForKey("key_0", 50));
}

TEST_F(Attaching, ARefusedSendLeavesNoGapAndHarmsNoOtherTopic) {
  ASSERT_OK(sim_.engine().admin().CreateTopic({.name = "other"}));
  const auto producer = Must(Attach().engine().NewProducer({.linger = kLong}));
  const std::string large(2000, 'x');
  for (const std::string& value : {std::string("a"), large, std::string("c")}) {
    ASSERT_OK(producer->Send({.topic = "t", .partition = 0, .value = value}));
    ASSERT_OK(producer->Send({.topic = "other", .value = value}));
  }
  ASSERT_OK(sim_.engine().admin().AlterTopic("t", {{"max.message.bytes", "1000"}}));
  EXPECT_THAT(producer->Flush(), FailsWith(Reason::kRecordTooLarge, "max.message.bytes"));
  EXPECT_THAT(Visible(sim_.engine(), kT0), ElementsAre("a"));
  EXPECT_THAT(Visible(sim_.engine(), {"other", 0}), ElementsAre("a", large, "c"));
}

TEST_F(Attaching, ClosingAGuestFinishesItsSendsAndEndsItsPolls) {
  testing::Process& guest = Attach();
  const auto producer = Must(guest.engine().NewProducer({.linger = kLong}));
  const auto member = Member(guest.engine());
  ASSERT_OK(member->Poll(absl::ZeroDuration()));
  ASSERT_OK(member->Pause(kT0));
  absl::Status polled;
  const auto task = guest.Spawn([&] { polled = member->Poll(absl::InfiniteDuration()).status(); });
  ASSERT_OK(producer->Send({.topic = "t", .partition = 0, .value = "a"}));
  sim_.RunFor(absl::Seconds(1));
  ASSERT_OK(guest.engine().Close());
  task->Join();
  EXPECT_EQ(ReasonOf(polled), Reason::kClosed) << polled;
  EXPECT_EQ(ReasonOf(producer->Send({.topic = "t"})), Reason::kClosed);
  EXPECT_THAT(Visible(sim_.engine(), kT0), ElementsAre("a"));
  EXPECT_THAT(Must(sim_.engine().admin().ListGroups()), ElementsAre());
}

}  // namespace
}  // namespace inlog::test
