// Damage that is healed, and directories that are gone.
#include <filesystem>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "controller/cluster_fixture.h"

namespace inlog::test {
namespace {

using ::testing::ElementsAre;
using ::testing::IsEmpty;

INLOG_TEST_CLUSTER_IN_BOTH_WORLDS(LostDisks);

constexpr size_t kBatchBytes = 69;

std::string Segment(BrokerId broker, int base) {
  return absl::StrFormat("broker-%d/t-0/%020d.log", broker, base);
}

TEST_P(LostDisks, ThreeReplicasDamagedInThreePlacesLoseNothing) {
  CreateOn({1, 2, 3});
  Append(kT0, Numbers(0, 10));
  Close();
  const std::string sound = LogOn(1);
  for (const BrokerId broker : {1, 2, 3}) {
    std::string bytes = ReadFile(Segment(broker, 0));
    bytes[(kBatchBytes * (3 + broker)) + 30] ^= 1;
    // And one that only the third has.
    if (broker < 3) bytes[5] ^= 1;
    WriteFile(Segment(broker, 0), bytes);
  }
  Reopen();
  EXPECT_EQ(ReadAll(kT0), Numbers(0, 10));
  EXPECT_OK(engine().Scrub());
  EXPECT_EQ(CountEvents(Event::Kind::kHealed), 3);
  EXPECT_OK(engine().Health());
  Close();
  for (const BrokerId broker : {1, 2, 3}) EXPECT_TRUE(LogOn(broker) == sound);
}

TEST_P(LostDisks, MissingAndShortenedFilesAreHealedAndMakeNobodyTruncate) {
  CreateOn({1, 2, 3}, {{"segment.bytes", std::to_string(4 * kBatchBytes)}});
  Append(kT0, Numbers(0, 10));
  Close();
  RemoveFile("broker-1/t-0");
  RemoveFile(Segment(2, 4));
  WriteFile(Segment(2, 8), "short");
  Reopen();
  Settle();
  Append(kT0, {"10"});
  EXPECT_EQ(ReadAll(kT0), Numbers(0, 11));
  EXPECT_OK(engine().Scrub());
  for (const BrokerId alone : {1, 2}) {
    Reopen();
    Settle();
    for (const BrokerId other : {3, 3 - alone}) Must(engine().StopBroker(other));
    EXPECT_EQ(ReadAll(kT0), Numbers(0, 11));
  }
}

TEST_P(LostDisks, WhatEveryReplicaLostIsReportedAndANewReplicaCopiesTheRest) {
  CreateOn({1, 2});
  Append(kT0, Numbers(0, 3));
  Close();
  for (const BrokerId broker : {1, 2}) {
    std::string bytes = ReadFile(Segment(broker, 0));
    bytes[kBatchBytes + 30] ^= 1;
    WriteFile(Segment(broker, 0), bytes);
  }
  Reopen();
  EXPECT_THAT(engine().Scrub(), FailsWith(Reason::kCorruption, "offsets 1 to 1"));
  Must(admin().MoveReplicas(kT0, {3}));
  Settle();
  Reopen();
  const absl::Status failed = NewConsumer()->Read(kT0, {0, 3}).status();
  EXPECT_EQ(UnreadableRange(failed), (OffsetRange{1, 2}));
  EXPECT_EQ(PartitionOf(failed), kT0);
  EXPECT_THAT(Values(Must(NewConsumer()->Read(kT0, {2, 3}))), ElementsAre("2"));
}

TEST_P(LostDisks, AMissingBrokerStaysOfflineUntilItIsRebuilt) {
  CreateOn({2, 1, 3});
  Append(kT0, {"a"});
  Close();
  RemoveFile("broker-2");
  Reopen();
  EXPECT_THAT(engine().Health(), FailsWith(Reason::kNotFound, "broker 2 is offline"));
  Append(kT0, {"b"});
  EXPECT_THAT(engine().StartBroker(2), FailsWith(Reason::kNotFound, "broker-2"));
  EXPECT_THAT(FileNames("broker-2"), IsEmpty());
  EXPECT_THAT(engine().RebuildBroker(1), FailsWith(Reason::kMisuse, "running"));

  Must(engine().RebuildBroker(2));
  Settle();
  Must(engine().StopBroker(3));
  EXPECT_THAT(engine().RebuildBroker(3), FailsWith(Reason::kMisuse, "still holds"));
  Must(engine().RebuildBroker(3, options().directory + "-new"));
  Settle();
  Close();
  RemoveFile("broker-1");
  Reopen();
  Append(kT0, {"c"});
  EXPECT_THAT(ReadAll(kT0), ElementsAre("a", "b", "c"));
}

TEST_P(LostDisks, OneDamagedCopyOfTheMetadataIsMadeAgainAndNothingIsRemoved) {
  CreateOn({1, 2, 3});
  Append(kT0, {"a"});
  for (const BrokerId broker : {1, 2, 3}) {
    Close();
    RemoveFile(absl::StrCat("broker-", broker, "/metadata"));
    Reopen();
    EXPECT_EQ(CountEvents(Event::Kind::kRebuilt), 1);
    EXPECT_THAT(First().in_sync, ElementsAre(1, 2, 3));
  }
  EXPECT_THAT(ReadAll(kT0), ElementsAre("a"));
}

TEST_P(LostDisks, WithoutAMajorityItTakesAnOptionAndTheOldCopiesCannotOutvoteThat) {
  CreateOn({1, 2, 3});
  Append(kT0, {"a"});
  Close();
  std::map<BrokerId, std::string> identities;
  const auto unmount = [&](BrokerId broker) {
    const std::string path = absl::StrCat("broker-", broker, "/broker.identity");
    identities[broker] = ReadFile(path);
    RemoveFile(path);
  };
  const auto mount = [&](BrokerId broker) {
    WriteFile(absl::StrCat("broker-", broker, "/broker.identity"), identities[broker]);
  };
  unmount(3);
  Reopen();
  Create("unknown-to-3");
  Close();
  mount(3);
  unmount(1);
  unmount(2);
  EXPECT_THAT(TryReopen(), FailsWith(Reason::kNoMajority, "1 of the 3"));

  options().open_without_majority = true;
  Reopen();
  EXPECT_THAT(ReadAll(kT0), ElementsAre("a"));
  Create("new");
  Close();
  options().open_without_majority = false;
  mount(1);
  mount(2);
  unmount(3);
  EXPECT_THAT(TryReopen(), FailsWith(Reason::kNoMajority, "0 of the 1"));
  mount(3);
  Reopen();
  Settle();
  Append(kT0, {"b"});
  Close();
  unmount(3);
  Reopen();
  EXPECT_THAT(Must(admin().ListTopics()), ElementsAre("new", "t"));
  EXPECT_THAT(ReadAll(kT0), ElementsAre("a", "b"));
}

TEST(SeparateDisks, AreRememberedMayMoveAndOutliveTheEnginesDirectory) {
  const TempDirectory root;
  EngineOptions options{.directory = root / "engine",
                        .broker_directories = {root / "a", root / "b", root / "c"}};
  const auto check = [&](const EngineOptions& with) {
    const auto engine = Must(Engine::Open(with));
    Must(engine->admin().CreateTopicIfAbsent({.name = "t", .replication_factor = 3}));
    EXPECT_OK(engine->Health());
    return Must(Must(engine->NewProducer())->Append({.topic = "t"})).offset;
  };
  EXPECT_EQ(check(options), 0);
  EXPECT_EQ(check({.directory = root / "engine"}), 1);
  std::filesystem::rename(root / "b", options.broker_directories[1] = root / "moved");
  EXPECT_EQ(check(options), 2);
  std::filesystem::remove_all(root / "engine");
  EXPECT_EQ(check(options), 3);
  EXPECT_THAT(Engine::Open({.directory = root / "engine", .brokers = 4}),
              FailsWith(Reason::kInvalidArgument, "3 broker"));
  EXPECT_THAT(
      Engine::Open({.directory = root / "other", .broker_directories = {root / "x", root / "x"}}),
      FailsWith(Reason::kInvalidArgument, "overlaps"));
}

TEST(Scrubbing, FindsAndHealsInTheBackground) {
  testing::Simulation sim({.brokers = 3});
  Must(sim.engine().admin().CreateTopic({.name = "t", .replication_factor = 3}));
  Must(Must(sim.engine().NewProducer())->Append({.topic = "t", .value = "a"}));
  sim.RunFor(absl::Hours(1));
  Must(sim.disk().FlipBit(Segment(3, 0), 8 * 40));
  sim.RunFor(absl::Hours(24));
  ASSERT_EQ(sim.engine().RecentEvents().size(), 1);
  EXPECT_EQ(sim.engine().RecentEvents()[0].kind, Event::Kind::kHealed);
}

}  // namespace
}  // namespace inlog::test
