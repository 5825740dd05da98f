// Ways in which other replicated logs have lost, repeated or reordered records.
#include "absl/strings/str_format.h"
#include "simulation/replica_script.h"

namespace inlog::testing {
namespace {

using ::testing::Contains;
using ::testing::ElementsAre;
using ::testing::Field;
using ::testing::IsEmpty;
using ::testing::Not;
using ::testing::SizeIs;

const Settings kOneIsEnough = {{"min.insync.replicas", "1"}};
const Settings kWeak = {{"durability", "process-crash"}};

TEST(ReplicationHazard, WhatIsAcknowledgedOutlivesAPowerCutOfAllReplicas) {
  ForEachSeed({.count = 9}, [](uint64_t seed) {
    ReplicaScript script({1, 2, 3}, {}, seed);
    script.disk().Slow(absl::Milliseconds(20), "broker-3/t-0");
    ASSERT_OK(script.Append("a"));
    script.PowerCut(Unsynced::kLost);
    for (const BrokerId broker : {1, 2, 3}) {
      EXPECT_EQ(script.disk().Read(script.Log(broker)).value().substr(67, 1), "a") << broker;
    }
    script.Reopen();
    EXPECT_THAT(script.Read(), IsOkAndHolds(ValuesAre("a")));
    script.Settle();
  });
}

TEST(ReplicationHazard, InTheWeakerModeReplicasAgreeOnWhatAPowerCutTook) {
  ForEachSeed({.count = 20}, [](uint64_t seed) {
    ReplicaScript script({1, 2, 3}, kWeak, seed);
    ASSERT_OK(script.Append("old"));
    script.Settle();
    for (int i = 0; i < 5; ++i) ASSERT_OK(script.Append(std::string(400, 'x')));
    script.PowerCut();
    script.Reopen();
    script.Settle();
    EXPECT_THAT(script.Read(), IsOkAndHolds(Contains(HasValue("old"))));
  });
}

TEST(ReplicationHazard, ANewReplicaSyncsOldRecordsBeforeItIsReliedOn) {
  ReplicaScript script({1}, kWeak);
  ASSERT_OK(script.Append("old"));
  script.Settle();
  ASSERT_OK(script.admin().MoveReplicas(kT0, {2}));
  ASSERT_OK(script.engine().AwaitInSync(absl::Minutes(1)));
  script.PowerCut(Unsynced::kLost);
  script.Reopen();
  EXPECT_THAT(script.Read(), IsOkAndHolds(ValuesAre("old")));
}

// The model may cut one broker's power under a process-crash topic only while another is in sync.
TEST(ReplicationHazard, TheModelDoesNotCountAFollowerWhoseRemovalIsBeingStored) {
  ReplicaScript script({1, 2}, kWeak);
  script.Isolate(2);
  ASSERT_OK(script.Append("a", Acks::kLeader));
  for (const char* copy : {"broker-1/metadata", "broker-2/metadata", "broker-3/metadata"})
    script.disk().Slow(absl::Seconds(2), copy);
  script.RunFor(script.engine_options().replica_lag_max + absl::Seconds(1));
  ASSERT_THAT(script.State().in_sync, ElementsAre(1, 2));
  EXPECT_THAT(scenario::FewestInSync(script.engine(), 2), IsOkAndHolds(1U));
}

TEST(ReplicationHazard, OneBadCopyNeverWins) {
  for (const bool shorten : {false, true}) {
    ReplicaScript script({1, 2, 3});
    for (const char* value : {"a", "b", "c"}) ASSERT_OK(script.Append(value));
    ASSERT_OK(script.engine().StopBroker(1));
    const std::string log = script.disk().Read(script.Log(1)).value();
    ASSERT_OK(shorten ? script.disk().Write(script.Log(1), log.substr(0, 80))
                      : script.disk().FlipBit(script.Log(1), 8 * 100));
    ASSERT_OK(script.engine().StartBroker(1));
    ASSERT_OK(script.engine().AwaitInSync(absl::Minutes(1)));
    // It may lead, since what it lacks is read from the others.
    ASSERT_OK(script.admin().ElectLeader(kT0, 1));
    ASSERT_THAT(script.Append("d"), IsOkAndHolds(IsAt(0, 3)));
    EXPECT_THAT(script.Read(), IsOkAndHolds(ValuesAre("a", "b", "c", "d")));
    script.Settle();
  }
}

TEST(ReplicationHazard, ALeaderRestoredFromABackupTruncatesNobody) {
  ReplicaScript script({1, 2, 3});
  ASSERT_OK(script.Append("a"));
  script.Stop();
  std::map<std::string, std::string> backup;
  for (const std::string& path : script.disk().Files("broker-1", ""))
    backup[path] = script.disk().Read(path).value();
  script.Reopen();
  ASSERT_OK(script.Append("b"));
  script.Stop();
  for (const auto& [path, bytes] : backup) ASSERT_OK(script.disk().Write(path, bytes));
  script.Reopen();
  script.Settle();
  EXPECT_THAT(script.Read(), IsOkAndHolds(ValuesAre("a", "b")));
}

TEST(ReplicationHazard, TheOnlyReplicaLostDuringAMoveStartsAgainEmpty) {
  Simulation sim({.brokers = 3});
  ASSERT_OK(sim.engine().admin().CreateTopic({.name = "t", .replica_assignment = {{1}}}));
  ASSERT_OK(sim.engine().NewProducer().value()->Append({.topic = "t", .value = "lost"}));
  ASSERT_OK(sim.LoseBrokerDisk(1));
  ASSERT_OK(sim.engine().admin().MoveReplicas(kT0, {2}));
  ASSERT_OK(sim.engine().RebuildBroker(1));
  ASSERT_OK(sim.engine().AwaitInSync(absl::Minutes(1)));
  EXPECT_THAT(ReadTopic(sim.engine(), "t"), IsOkAndHolds(IsEmpty()));
}

TEST(ReplicationHazard, OneBrokersOldMetadataDeletesNoData) {
  for (const BrokerId broker : {1, 2, 3}) {
    ReplicaScript script({1, 2, 3});
    const std::string journal = absl::StrFormat("broker-%d/metadata/journal", broker);
    const std::string without_topic = script.disk().Read(journal).value();
    ASSERT_OK(script.admin().CreateTopic({.name = "u", .replica_assignment = {{broker}}}));
    ASSERT_OK(script.engine().NewProducer().value()->Append({.topic = "u", .value = "precious"}));
    script.Stop();
    ASSERT_OK(script.disk().Write(journal, without_topic));
    script.Reopen();
    EXPECT_THAT(ReadTopic(script.engine(), "u"), IsOkAndHolds(ValuesAre("precious")));
  }
}

TEST(ReplicationHazard, AChangeToTheMetadataNeedsAMajority) {
  ReplicaScript script({1, 2, 3});
  for (const char* slow : {"broker-2", "broker-3"}) script.disk().Slow(absl::Seconds(1), slow);
  ASSERT_OK(script.admin().AlterTopic("t", {{"segment.ms", "7"}}));
  script.PowerCut(Unsynced::kLost);
  ASSERT_OK(script.disk().Remove("broker-1"));
  script.Reopen();
  EXPECT_THAT(script.admin().DescribeTopic("t").value().settings, SizeIs(1));
  ASSERT_OK(script.CrashBroker(2));
  EXPECT_THAT(script.admin().DeleteTopic("t"), FailsWith(Reason::kNoMajority));
}

TEST(ReplicationHazard, ARestartedFollowerDoesNotTruncateToAnOldWatermark) {
  ReplicaScript script({1, 2});
  ASSERT_OK(script.Append("m"));
  script.Isolate(2);
  ASSERT_OK(script.CrashBroker(2, Unsynced::kLost));
  ASSERT_OK(script.engine().StartBroker(2));
  ASSERT_OK(script.engine().AwaitInSync(absl::Minutes(1)));
  ASSERT_OK(script.LoseBrokerDisk(1));
  EXPECT_EQ(script.State().leader, 2);
  EXPECT_THAT(script.Read(), IsOkAndHolds(ValuesAre("m")));
}

TEST(ReplicationHazard, AfterTwoQuickFailoversTheLogsMatch) {
  ReplicaScript script({1, 2}, {{"unclean.leader.election.enable", "true"}});
  ASSERT_OK(script.Append("shared"));
  ASSERT_OK(script.engine().StopBroker(2));
  for (const auto& [leader, value] : {std::pair{1, "a1"}, {2, "b1"}, {1, "a2"}}) {
    ASSERT_OK(script.engine().StopBroker(3 - leader));
    ASSERT_OK(script.engine().StartBroker(leader));
    ASSERT_OK(script.Append(value));
    if (leader == 2) ASSERT_OK(script.Append("b2"));
  }
  script.Settle();
  ASSERT_THAT(script.MoveLeader(kT0), IsOkAndHolds(2));
  EXPECT_THAT(script.Read(), IsOkAndHolds(ValuesAre("shared", "a1", "a2")));
}

TEST(ReplicationHazard, EpochsWithoutRecordsLeaveTheTablesTheSame) {
  ReplicaScript script({1, 2, 3});
  ASSERT_OK(script.Append("a"));
  script.Isolate(1);
  ASSERT_OK(script.Append("only on the first leader", Acks::kLeader));
  ASSERT_OK(script.CrashBroker(1));
  for (int i = 0; i < 4; ++i) ASSERT_OK(script.MoveLeader(kT0));
  script.Settle();
  ASSERT_OK(script.Append("b"));
  script.Settle();
  EXPECT_THAT(script.Read(), IsOkAndHolds(ValuesAre("a", "b")));
  EXPECT_THAT(script.disk().Files({}, "leader-epoch-checkpoint"), SizeIs(3));
  for (const std::string& path : script.disk().Files({}, "leader-epoch-checkpoint")) {
    EXPECT_THAT(script.disk().Read(path), IsOkAndHolds("0\n2\n0 0\n5 1\n"));
  }
}

TEST(ReplicationHazard, AFollowerShortOfTheEpochsStartDoesNotJoin) {
  ReplicaScript script({1, 2, 3});
  ASSERT_OK(script.Append("a"));
  ASSERT_OK(script.engine().StopBroker(3));
  script.Isolate(1);
  ASSERT_OK(script.Append("past the watermark", Acks::kLeader));
  script.KillProcess();
  script.Reopen();
  script.RunFor(absl::Seconds(5));
  ASSERT_EQ(script.State().offsets.end, 1);
  EXPECT_THAT(script.State().in_sync, ElementsAre(1, 2));
  script.Settle();
  EXPECT_THAT(script.Read(), IsOkAndHolds(SizeIs(2)));
}

TEST(ReplicationHazard, AJoinThatWasUnderWayDoesNotCountForAnEmptiedDisk) {
  ForEachSeed({.count = 20}, [](uint64_t seed) {
    ReplicaScript script({1, 2}, {}, seed);
    ASSERT_OK(script.engine().StopBroker(2));
    ASSERT_OK(script.Append("a"));
    script.disk().Slow(absl::Milliseconds(5), "broker-3/metadata");
    ASSERT_OK(script.engine().StartBroker(2));
    script.RunFor(absl::Microseconds(script.Random(3000)));
    script.Isolate(2);
    ASSERT_OK(script.LoseBrokerDisk(2));
    ASSERT_OK(script.engine().RebuildBroker(2));
    script.RunFor(absl::Seconds(1));
    ASSERT_OK(script.CrashBroker(1));
    EXPECT_EQ(script.State().leader, std::nullopt);
    script.Settle();
    EXPECT_THAT(script.Read(), IsOkAndHolds(ValuesAre("a")));
  });
}

TEST(ReplicationHazard, TheLastReplicaStandingDoesNotLeadWithALostTail) {
  ReplicaScript script({1, 2, 3}, kWeak);
  ASSERT_OK(script.engine().StopBroker(3));
  ASSERT_OK(script.Append("a"));
  ASSERT_OK(script.engine().StopBroker(2));
  ASSERT_THAT(script.State().in_sync, ElementsAre(1));
  ASSERT_OK(script.CrashBroker(1, Unsynced::kLost));
  for (const BrokerId broker : {1, 3}) {
    ASSERT_OK(script.engine().StartBroker(broker));
    EXPECT_EQ(script.State().leader, std::nullopt);
  }
  script.Settle();
  EXPECT_EQ(script.State().leader, 2);
  EXPECT_THAT(script.Read(), IsOkAndHolds(ValuesAre("a")));
}

TEST(ReplicationHazard, AnOldLeadersTailIsNeverRead) {
  ReplicaScript script({1, 2, 3});
  ASSERT_OK(script.Append("a"));
  script.Isolate(1);
  ASSERT_OK(script.Append("divergent", Acks::kLeader));
  ASSERT_OK(script.CrashBroker(1));
  for (const char* value : {"b", "c"}) ASSERT_OK(script.Append(value));
  const auto reader = script.Spawn([&] {
    for (int i = 0; i < 300; ++i, script.RunFor(absl::Microseconds(200))) {
      ASSERT_THAT(script.Read(), IsOkAndHolds(ValuesAre("a", "b", "c")));
    }
  });
  script.MendLinks();
  EXPECT_OK(script.engine().StartBroker(1));
  EXPECT_OK(script.engine().AwaitInSync(absl::Minutes(1)));
  EXPECT_OK(script.admin().ElectLeader(kT0, 1));
  reader->Join();
  script.Settle();
}

TEST(ReplicationHazard, APowerCutAtAnyStepOfATruncationLeavesNoDamage) {
  bool struck = true;
  for (int64_t step = 0; struck; ++step) {
    SCOPED_TRACE(step);
    ReplicaScript script({1, 2, 3}, {{"segment.bytes", "150"}}, static_cast<uint64_t>(step));
    ASSERT_OK(script.Append("a"));
    script.Isolate(1);
    for (int i = 0; i < 3; ++i) ASSERT_OK(script.Append("x", Acks::kLeader));
    ASSERT_OK(script.engine().StopBroker(1));
    script.PowerCutAt({.path = "broker-1", .op = DiskOp::kChange, .skip = step});
    struck = !script.engine().StartBroker(1).ok();
    script.disk().Heal();
    script.PowerCut();
    script.Reopen();
    script.Settle();
    EXPECT_THAT(script.engine().RecentEvents(),
                Not(Contains(Field(&Event::kind, Event::Kind::kDamage))));
    EXPECT_THAT(script.Read(), IsOkAndHolds(ValuesAre("a")));
  }
}

TEST(ReplicationHazard, TheEndOffsetDoesNotGoBack) {
  ReplicaScript script({1, 2, 3});
  const auto consumer = script.engine().NewConsumer().value();
  for (Offset end = 1; end <= 6; ++end) {
    ASSERT_OK(script.Append("x"));
    const BrokerId leader = script.State().leader.value();
    ASSERT_OK(script.CrashBroker(leader));
    EXPECT_THAT(consumer->Offsets(kT0), IsOkAndHolds(OffsetRange{0, end}));
    ASSERT_OK(script.engine().StartBroker(leader));
  }
  script.PowerCut();
  script.Reopen();
  EXPECT_EQ(script.State().offsets.end, 6);
}

TEST(ReplicationHazard, NothingIsReadThatAnInSyncReplicaLacks) {
  ForEachSeed({.count = 5}, [](uint64_t seed) {
    ReplicaScript script({1, 2, 3}, kWeak, seed);
    script.DelayLink(1, 3, absl::Milliseconds(3));
    const auto consumer = script.engine().NewConsumer().value();
    ASSERT_OK(consumer->Assign({kT0}));
    const auto writer = script.Spawn([&] {
      for (int i = 0; i < 50; ++i, script.RunFor(absl::Microseconds(300))) {
        EXPECT_OK(script.Append("x", Acks::kLeader));
      }
    });
    for (PartitionDescription seen = script.State(); seen.offsets.end < 50;) {
      seen.offsets.end = consumer->Poll(absl::Minutes(1)).value().back().offset + 1;
      EXPECT_EQ(scenario::FindDisagreement(script.disk(), "t", seen).value_or(""), "");
    }
    writer->Join();
  });
}

TEST(ReplicationHazard, AnIsolatedLeaderDoesNotAcknowledgeAlone) {
  ReplicaScript script({1, 2, 3});
  script.Isolate(1);
  EXPECT_THAT(script.Append("unsafe"), FailsWith(Reason::kNotEnoughReplicas));
  ASSERT_THAT(script.State().in_sync, ElementsAre(1));
  const absl::Status refused = script.Append("refused").status();
  EXPECT_THAT(refused, FailsWith(Reason::kNotEnoughReplicas));
  EXPECT_FALSE(MayBeWritten(refused));
  EXPECT_THAT(script.Read(), IsOkAndHolds(IsEmpty()));
}

TEST(ReplicationHazard, AStaleReplicaDoesNotLead) {
  ReplicaScript script({1, 2, 3}, kOneIsEnough);
  script.Isolate(1);
  ASSERT_OK(script.Append("alone"));
  ASSERT_OK(script.CrashBroker(1));
  script.RunFor(absl::Hours(1));
  EXPECT_EQ(script.State().leader, std::nullopt);
  script.Settle();
  EXPECT_THAT(script.Read(), IsOkAndHolds(ValuesAre("alone")));
}

TEST(ReplicationHazard, RetriesAcrossFailoversGiveEachRecordOneOffset) {
  int64_t retries = 0;
  // The seed also chooses which records are appended, so that some crashes meet a waiting Append.
  ForEachSeed({.count = 60}, [&](uint64_t seed) {
    ReplicaScript script({1, 2, 3}, {}, seed);
    const auto producer = script.engine().NewProducer({.batch_bytes = 100}).value();
    constexpr int kRecords = 100;
    const auto writer = script.Spawn([&] {
      for (int i = 0; i < kRecords; ++i, script.RunFor(absl::Milliseconds(2))) {
        const std::string value = std::to_string(i);
        const auto check = [i](const auto& got) { EXPECT_THAT(got, IsOkAndHolds(IsAt(0, i))); };
        if (i % 10 == static_cast<int>(seed % 10)) {
          check(producer->Append({.topic = "t", .value = value}));
        } else {
          EXPECT_OK(producer->Send({.topic = "t", .value = value}, check));
        }
      }
    });
    for (int round = 0; round < 4; ++round) {
      const BrokerId leader = script.State().leader.value_or(1);
      round % 2 == 0 ? script.Isolate(leader) : script.CutLink(leader, (leader % 3) + 1);
      script.RunFor(absl::Milliseconds(10));
      EXPECT_OK(script.CrashBroker(leader));
      script.MendLinks();
      EXPECT_OK(script.engine().StartBroker(leader));
      EXPECT_OK(script.engine().AwaitInSync(absl::Minutes(1)));
    }
    writer->Join();
    ASSERT_OK_AND_ASSIGN(const Records records, script.Read());
    EXPECT_THAT(records, SizeIs(kRecords));
    for (const RecordView& record : records) EXPECT_EQ(record.value, std::to_string(record.offset));
    retries += script.rare_paths()["write lost in failover"];
  });
  EXPECT_GT(retries, 0);
}

TEST(ReplicationHazard, AFailedWriteToOnePartitionLeavesAnotherAlone) {
  ReplicaScript script({1, 2, 3});
  ASSERT_OK(script.admin().CreateTopic({.name = "u", .replica_assignment = {{2, 3}}}));
  const auto producer = script.engine().NewProducer({.delivery_timeout = absl::Seconds(1)}).value();
  ASSERT_OK(producer->Append({.topic = "u", .value = "u0"}));
  script.Isolate(1);
  ASSERT_OK(producer->Send({.topic = "t", .value = "stalled"}));
  EXPECT_THAT(producer->Flush(), FailsWith(Reason::kTimedOut));
  ASSERT_OK(producer->Send({.topic = "u", .value = "u1"}));
  ASSERT_OK(producer->Flush());
  script.Settle();
  EXPECT_THAT(ReadTopic(script.engine(), "u"), IsOkAndHolds(ValuesAre("u0", "u1")));
  EXPECT_THAT(script.Read(), IsOkAndHolds(ValuesAre("stalled")));
}

TEST(ReplicationHazard, AnAppendThatIsCutShortGivesAnErrorOrItsTrueOffset) {
  ReplicaScript script({1, 2, 3});
  ASSERT_OK(script.Append("first"));
  script.Isolate(1);
  const absl::Status late =
      script.Append("lost", Acks::kAll, {.timeout = absl::Seconds(1)}).status();
  EXPECT_THAT(late, FailsWith(Reason::kTimedOut));
  EXPECT_TRUE(MayBeWritten(late));
  // This one is put at offset 2 by a leader whose disk then fails, and at 1 by the next.
  script.disk().Fail({.path = "broker-1/t-0", .op = DiskOp::kSync});
  EXPECT_THAT(script.Append("retried"), IsOkAndHolds(IsAt(0, 1)));
  EXPECT_THAT(script.Read(), IsOkAndHolds(ValuesAre("first", "retried")));
}

TEST(ReplicationHazard, AMoveThatAnElectionCompletesDoesNotLinger) {
  ReplicaScript script({1});
  ASSERT_OK(script.engine().StopBroker(1));
  ASSERT_OK(script.admin().MoveReplicas(kT0, {1}));
  script.Reopen();
  EXPECT_OK(script.engine().AwaitInSync(absl::Minutes(1)));
}

TEST(ReplicationHazard, CloseReportsWhatOnlyAStoppedBrokerHadAndCouldNotSync) {
  for (const std::string_view rescue : {"none", "restart", "replica"}) {
    ReplicaScript script(rescue == "replica" ? std::vector{1, 2} : std::vector{1}, kWeak);
    ASSERT_OK(script.Append("a"));
    script.disk().Fail({.path = "broker-1/t-0", .op = DiskOp::kSync}, 1);
    ASSERT_THAT(script.engine().StopBroker(1), FailsWith(Reason::kIoError));
    if (rescue == "none") {
      EXPECT_THAT(script.engine().Close(), FailsWith(Reason::kIoError));
      continue;
    }
    if (rescue == "restart") {
      ASSERT_OK(script.engine().StartBroker(1));
      ASSERT_OK(script.engine().StopBroker(1));
    }
    EXPECT_OK(script.engine().Close()) << rescue;
    script.PowerCut(Unsynced::kLost);
    script.Reopen();
    EXPECT_THAT(script.Read(), IsOkAndHolds(ValuesAre("a"))) << rescue;
  }
}

TEST(ReplicationHazard, ACrashAnywhereInATruncationLeavesNoDamage) {
  bool struck = true;
  for (int64_t skip = 0; struck; ++skip) {
    SCOPED_TRACE(skip);
    ReplicaScript script({1, 2}, kOneIsEnough);
    ASSERT_OK(script.Append("kept"));
    script.Isolate(1);
    ASSERT_OK(script.Append("cut", Acks::kLeader));
    script.RunFor(2 * script.engine_options().sync_interval);  // The mark passes it.
    ASSERT_OK(script.CrashBroker(1));
    script.MendLinks();
    ASSERT_OK(script.Append("new"));

    script.PowerCutAt({.path = "broker-1", .op = DiskOp::kChange, .skip = skip});
    script.engine().StartBroker(1).IgnoreError();
    struck = !script.alive();
    script.disk().Heal();
    // Without its leader, which would have it truncated again before any damage was reported.
    script.Stop();
    script.disk().Fail({.path = "broker-2"});
    script.Reopen();
    EXPECT_THAT(script.engine().RecentEvents(),
                Not(Contains(Field(&Event::kind, Event::Kind::kDamage))));
    script.disk().Heal();
    script.Settle();
    EXPECT_THAT(script.Read(), IsOkAndHolds(ValuesAre("kept", "new")));
  }
}

}  // namespace
}  // namespace inlog::testing
