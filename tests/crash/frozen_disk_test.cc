// A real filesystem that is frozen under one of three brokers.
#include "crash/child.h"
#include "crash/small_disk.h"
#include "support/directory_fixture.h"

namespace inlog::test {
namespace {

// Broker 1 is on the filesystem that freezes, and has a replica of t-0.
void FreezeUnder(const std::vector<BrokerId>& replicas) {
  const absl::StatusOr<std::unique_ptr<SmallDisk>> disk = SmallDisk::Mount(Filesystem::kExt4);
  if (!disk.ok()) GTEST_SKIP() << disk.status();
  const TempDirectory root;
  const auto engine =
      Must(Engine::Open({.directory = root / "engine",
                         .broker_directories = {**disk / "a", root / "b", root / "c"},
                         .replica_lag_max = absl::Seconds(4)}));
  Admin& admin = engine->admin();
  Must(admin.CreateTopic({.name = "t", .replica_assignment = {replicas}}));
  Must(admin.CreateTopic({.name = "other", .replica_assignment = {{2, 3}}}));
  const auto stalled = Must(engine->NewProducer());
  const auto producer = Must(engine->NewProducer());
  const auto consumer = Must(engine->NewConsumer({.group = "g"}));
  Must(consumer->Assign({kT0, {"other", 0}}));
  Must(producer->Append({.topic = "t", .value = "before"}));
  EXPECT_EQ(Take(*consumer, 1), Strings{"before"});
  const auto first_broker = [&] { return engine->DescribeBrokers().front().status; };

  {
    const std::shared_ptr<void> frozen = (*disk)->Freeze();
    Must(stalled->Send({.topic = "t", .value = "sent"}));
    for (const std::string& value : Numbers(0, 10)) {
      Must(producer->Send({.topic = "other", .value = value}));
      Must(producer->Flush());
      EXPECT_EQ(Take(*consumer, 1), Strings{value});
      Must(consumer->Commit());
    }
    EXPECT_OK(first_broker()) << "the other topic has waited until the broker was taken out";

    Must(producer->Append({.topic = "t", .value = "appended"}));
    Must(stalled->Flush());
    ASSERT_TRUE(Eventually([&] {
      return std::ranges::count(engine->RecentEvents(), Event::Kind::kBrokerOffline, &Event::kind) >
             0;
    }));
    EXPECT_FALSE(first_broker().ok());
    EXPECT_THAT(engine->Health(), FailsWith(Reason::kIoError, "has not answered for 4s"));
    Must(admin.CreateTopic({.name = "later", .replication_factor = 2}));
  }

  ASSERT_TRUE(Eventually([&] { return first_broker().ok(); }));
  Must(engine->AwaitInSync(absl::Minutes(1)));
  Must(admin.ElectLeader(kT0, 1));
  EXPECT_THAT(ValuesIn(*engine, kT0),
              ::testing::UnorderedElementsAre("before", "sent", "appended"));
  EXPECT_OK(engine->Close());
}

TEST(FrozenDisk, ALeaderIsTakenOutAndRejoins) {
  if (!RanInOwnProcess()) FreezeUnder({1, 2, 3});
}

TEST(FrozenDisk, AFollowerIsTakenOutAndRejoins) {
  if (!RanInOwnProcess()) FreezeUnder({2, 3, 1});
}

}  // namespace
}  // namespace inlog::test
