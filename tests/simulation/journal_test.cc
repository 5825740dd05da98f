// Writes that are acknowledged on a sync of the broker's journal.
#include "broker/broker_services.h"
#include "core/core.h"
#include "core/open.h"
#include "format/frame.h"
#include "log/journal_format.h"
#include "simulation/replica_script.h"

namespace inlog::testing {
namespace {

using ::testing::Each;
using ::testing::IsEmpty;
using ::testing::SizeIs;

constexpr int32_t kWidth = 6;

// The topic "t", each partition of which starts with the synced record "first". No checkpoint comes
// unless the test waits for it.
class JournalScript : public Simulation {
 public:
  explicit JournalScript(uint64_t seed = 1, const std::vector<BrokerId>& replicas = {1},
                         Settings settings = {}, int32_t brokers = 1)
      : Simulation(
            {.seed = seed, .brokers = brokers, .engine = {.sync_interval = absl::Hours(1)}}) {
    EXPECT_OK(engine().admin().CreateTopic(
        {.name = "t",
         .settings = std::move(settings),
         .replica_assignment = std::vector(static_cast<size_t>(kWidth), replicas)}));
    EXPECT_OK(SendToAll("first"));
  }

  absl::Status SendToAll(std::string_view value, Acks acks = Acks::kAll) {
    // Requests gather while the first is being served.
    disk().Slow(absl::Milliseconds(1));
    const auto producer = engine().NewProducer({.acks = acks}).value();
    for (int32_t partition = 0; partition < kWidth; ++partition)
      producer->Send({.topic = "t", .partition = partition, .value = value}).IgnoreError();
    return producer->Flush();
  }
  std::vector<std::string> Journals() { return disk().Files({}, ".journal"); }
  // What the partition holds, with a space after each value.
  std::string Read(int32_t partition) {
    const absl::StatusOr<Records> records =
        engine().NewConsumer().value()->Read({"t", partition}, {0, INT64_MAX});
    if (!records.ok()) return records.status().ToString();
    std::string text;
    for (const RecordView& record : *records) text.append(*record.value).append(" ");
    return text;
  }
  std::vector<std::string> ReadAll() {
    std::vector<std::string> all;
    for (int32_t partition = 0; partition < kWidth; ++partition) all.push_back(Read(partition));
    return all;
  }
};

TEST(Journal, WhatItAcknowledgedSurvivesAPowerCut) {
  ForEachSeed({.count = 20}, [](uint64_t seed) {
    JournalScript script(seed, {1}, {{"segment.bytes", "250"}});
    for (const char* value : {"a", "b", "c", "d"}) ASSERT_OK(script.SendToAll(value));
    script.PowerCut(seed % 2 == 0 ? Unsynced::kLost : Unsynced::kTorn);
    ASSERT_THAT(script.Journals(), SizeIs(1));
    script.Reopen();
    EXPECT_THAT(script.ReadAll(), Each("first a b c d "));
    EXPECT_THAT(script.Journals(), IsEmpty());
    EXPECT_OK(script.engine().Health());
    if (seed % 2 == 0) EXPECT_GT(script.rare_paths()["journal replayed"], 0);
  });
}

TEST(Journal, APowerCutAnywhereInItsReplayLosesNothing) {
  bool struck = true;
  for (int64_t skip = 0; struck; ++skip) {
    JournalScript script(static_cast<uint64_t>(skip));
    ASSERT_OK(script.SendToAll("a"));
    script.PowerCut(Unsynced::kLost);
    script.PowerCutAt({.path = "broker-1", .op = DiskOp::kChange, .skip = skip});
    struck = !script.TryReopen().ok();
    script.disk().Heal();
    script.PowerCut();
    script.Reopen();
    ASSERT_THAT(script.ReadAll(), Each("first a ")) << skip;
  }
}

TEST(Journal, APowerCutAnywhereInACheckpointLosesNothing) {
  bool struck = true;
  for (int64_t skip = 0; struck; ++skip) {
    JournalScript script(static_cast<uint64_t>(skip));
    ASSERT_OK(script.SendToAll("a"));
    ASSERT_THAT(script.Journals(), SizeIs(1));
    script.PowerCutAt({.path = "broker-1", .op = DiskOp::kChange, .skip = skip});
    script.RunFor(absl::Minutes(90));
    struck = !script.alive();
    if (!struck) EXPECT_THAT(script.Journals(), IsEmpty());
    script.disk().Heal();
    script.PowerCut();
    script.Reopen();
    ASSERT_THAT(script.ReadAll(), Each("first a ")) << skip;
  }
}

TEST(Journal, ACleanStopLeavesNone) {
  JournalScript script;
  ASSERT_OK(script.SendToAll("a"));
  ASSERT_THAT(script.Journals(), SizeIs(1));
  script.Stop();
  script.PowerCut(Unsynced::kLost);
  EXPECT_THAT(script.Journals(), IsEmpty());
  script.Reopen();
  EXPECT_THAT(script.ReadAll(), Each("first a "));
}

TEST(Journal, ItIsKeptAsideIfALogIsLeftAlone) {
  JournalScript script;
  ASSERT_OK(script.SendToAll("a"));
  script.PowerCut(Unsynced::kLost);
  const std::string journal = script.disk().Read(script.Journals().at(0)).value();
  for (int32_t partition = 1; partition < kWidth; ++partition) {
    ASSERT_OK(script.disk().Write(absl::StrFormat("broker-1/t-%d/partition.metadata", partition),
                                  "version: 0\ntopic_id: AAAAAAAAAAAAAAAAAAAABA"));
  }
  script.Reopen();
  EXPECT_EQ(script.Read(0), "first a ");
  EXPECT_THAT(script.Journals(), IsEmpty());
  const std::string kept = script.disk().Files("broker-1", ".cut").at(0);
  EXPECT_THAT(script.disk().Read(kept), IsOkAndHolds(journal));
  EXPECT_THAT(script.engine().RecentEvents(),
              ::testing::Contains(::testing::Field(&Event::message, ::testing::HasSubstr(kept))));
}

TEST(Journal, ItIsKeptAsideIfDamageCameBeforeItsBatches) {
  JournalScript script;
  ASSERT_OK(script.SendToAll("a"));
  script.PowerCut(Unsynced::kLost);
  for (const std::string& log : script.disk().Files("broker-1", ".log"))
    ASSERT_OK(script.disk().FlipBit(log, 8 * 65));
  const std::string journal = script.disk().Read(script.Journals().at(0)).value();
  script.Reopen();
  EXPECT_THAT(script.disk().Read(script.disk().Files("broker-1", ".cut").at(0)),
              IsOkAndHolds(journal));
}

TEST(Journal, DamageBeforeItsLastSyncIsReportedAndTheRestIsReplayed) {
  JournalScript script;
  for (const char* value : {"damaged", "later"}) ASSERT_OK(script.SendToAll(value));
  script.PowerCut(Unsynced::kLost);
  const std::string journal = script.Journals().at(0);
  ASSERT_OK(script.disk().FlipBit(journal, 8 * script.disk().Read(journal)->rfind("damaged")));
  script.Reopen();
  EXPECT_THAT(script.engine().Health(), FailsWith(Reason::kCorruption));
  EXPECT_THAT(std::string(script.engine().Health().message()), ::testing::HasSubstr(journal));
  EXPECT_EQ(std::ranges::count(script.ReadAll(), "first damaged later "), kWidth - 1);
  EXPECT_THAT(script.ReadAll(), ::testing::Contains("first "));
  EXPECT_THAT(script.disk().Files("broker-1", ".cut"), SizeIs(1));
}

TEST(Journal, EveryBitThatItsLastSyncCoveredIsGuarded) {
  internal::JournalEncoder encoder(/*salt=*/7);
  std::string file;
  size_t synced = 0;
  for (const char* batches : {"one", "two"}) {
    encoder.Add({{TopicId{{1}}, 0}, batches});
    synced = file.append(encoder.Take()).size();
    encoder.NoteSynced();
    file += encoder.Take();
  }
  encoder.Add({{TopicId{{1}}, 0}, "not synced"});
  file += encoder.Take();
  for (size_t bit = 0; bit < 8 * file.size(); ++bit) {
    std::string flipped = file;
    flipped[bit / 8] = static_cast<char>(flipped[bit / 8] ^ (1 << (bit % 8)));
    const internal::DecodedJournal decoded = internal::DecodeJournal(flipped);
    ASSERT_EQ(decoded.damaged_at.has_value(), bit / 8 < synced) << bit;
    ASSERT_GE(decoded.entries.size(), 2U) << bit;
  }
}

TEST(Journal, FramesOfFormat1AreStillRead) {
  const auto frame = [](std::string_view batches) {
    return internal::Framed(
        internal::WireWriter().Raw(std::string(16, 'i')).Fixed<int32_t>(3).Bytes(batches));
  };
  std::string file = frame("one") + frame("two") + frame("torn").substr(0, 20) + std::string(99, 0);
  internal::DecodedJournal decoded = internal::DecodeJournal(file);
  ASSERT_THAT(decoded.entries, SizeIs(2));
  EXPECT_EQ(decoded.entries[1].log.second, 3);
  EXPECT_EQ(decoded.damaged_at, std::nullopt);

  file[file.find("one")] = 'x';
  decoded = internal::DecodeJournal(file);
  ASSERT_THAT(decoded.entries, SizeIs(1));
  EXPECT_EQ(decoded.entries[0].batches, "two");
  EXPECT_EQ(decoded.damaged_at, 0U);
}

TEST(Journal, ItTakesNoBatchThatHasGoneBadInTheCache) {
  JournalScript script;
  ASSERT_OK(script.SendToAll("a"));
  const size_t end =
      script.engine().admin().DescribeTopic("t").value().partitions.back().size_bytes;
  // The last log waits while another is synced, and is damaged meanwhile.
  script.disk().Slow(absl::Seconds(1), "broker-1");
  const auto producer = script.engine().NewProducer().value();
  ASSERT_OK(producer->Send({.topic = "t", .partition = 0, .value = "b"}));
  script.RunFor(absl::Milliseconds(100));
  for (const int32_t partition : {1, kWidth - 1})
    ASSERT_OK(producer->Send({.topic = "t", .partition = partition, .value = "b"}));
  script.RunFor(absl::Milliseconds(100));
  ASSERT_OK(script.disk().FlipBit("broker-1/t-5/00000000000000000000.log", 8 * (end + 65)));
  EXPECT_THAT(producer->Flush(), FailsWith(Reason::kIoError));
}

TEST(Journal, LargeWritesDoWithoutIt) {
  JournalScript script;
  ASSERT_OK(script.SendToAll(std::string(100'000, 'x')));
  EXPECT_THAT(script.Journals(), IsEmpty());
}

TEST(Journal, WithoutRoomForItEachLogIsSynced) {
  JournalScript script;
  script.disk().Fill();
  ASSERT_OK(script.SendToAll("a"));
  EXPECT_GT(script.rare_paths()["journal refused"], 0);
  script.PowerCut(Unsynced::kLost);
  script.disk().Heal();
  script.Reopen();
  EXPECT_THAT(script.ReadAll(), Each("first a "));
}

TEST(Journal, AFullBudgetDoesNotStopItsReplay) {
  JournalScript script;
  const std::string value(5000, 'a');
  ASSERT_OK(script.SendToAll(value));
  ASSERT_OK(script.engine().admin().CreateTopic({.name = "hog"}));
  const auto producer = script.engine().NewProducer().value();
  for (int i = 0; i < 40; ++i)
    ASSERT_OK(producer->Append({.topic = "hog", .value = std::string(500'000, '.')}));
  script.PowerCut(Unsynced::kLost);
  script.engine_options().disk_budget_bytes = 16 << 20;
  ASSERT_OK(script.TryReopen());
  EXPECT_GT(script.rare_paths()["journal replayed"], 0);
  EXPECT_THAT(script.ReadAll(), Each("first " + value + " "));
}

TEST(Journal, ARequestFromBeforeATruncationMakesNothingDurable) {
  JournalScript script(1, {1, 2}, {{"min.insync.replicas", "1"}}, /*brokers=*/3);
  script.CutLink(1, 2);
  ASSERT_OK(script.SendToAll("cut", Acks::kLeader));
  internal::Replicas replicas;
  const auto& catalog = internal::CoreOf(script.engine()).controller.cluster.catalog;
  for (const int32_t partition : {0, 1})
    replicas.push_back(catalog.Find(TopicPartition{"t", partition}).value()->ReplicaOn(1));
  script.disk().Slow(absl::Seconds(1), "broker-1/00000000000000000001.journal");
  script.Spawn([&] { script.engine().admin().ElectLeader(kT0, 2).IgnoreError(); });
  ASSERT_OK(script.RunUntil([&] { return script.disk().Files("broker-1", ".journal").empty(); }));
  // As inlog-sync would, had it been held up since it took their requests.
  internal::Replicas left = replicas;
  replicas[0]->services().journal.Write(left, "").IgnoreError();
  script.RunFor(absl::Milliseconds(100));
  EXPECT_EQ(replicas[0]->end(), 1);
  EXPECT_EQ(replicas[0]->synced_end(), 1);
}

TEST(Journal, VerifyTakesAReplayForNoProblem) {
  JournalScript script;
  ASSERT_OK(script.SendToAll("a"));
  script.PowerCut(Unsynced::kLost);
  script.engine_options().read_only = true;
  script.Reopen();
  EXPECT_THAT(script.ReadAll(), Each("first a "));
  const VerifyReport report = script.engine().Verify().value();
  EXPECT_THAT(report.findings, IsEmpty());
  EXPECT_THAT(report.notes, ::testing::Contains(::testing::HasSubstr("journal")));
}

TEST(Journal, AFailedSyncOfItIsFinal) {
  JournalScript script;
  script.disk().Fail({.suffix = ".journal", .op = DiskOp::kSync}, 1);
  EXPECT_THAT(script.SendToAll("a"), FailsWith(Reason::kIoError));
  EXPECT_THAT(script.SendToAll("b"), FailsWith(Reason::kIoError));
  EXPECT_THAT(script.ReadAll(), ::testing::Contains("first "));
}

TEST(Journal, ItDoesNotBringBackWhatWasTruncated) {
  ForEachSeed({.count = 10}, [](uint64_t seed) {
    JournalScript script(seed, {1, 2}, {{"min.insync.replicas", "1"}}, /*brokers=*/3);
    script.CutLink(1, 2);
    ASSERT_OK(script.SendToAll("cut", Acks::kLeader));
    ASSERT_THAT(script.disk().Files("broker-1", ".journal"), SizeIs(1));
    for (int32_t partition = 0; partition < kWidth; ++partition)
      ASSERT_OK(script.engine().admin().ElectLeader({"t", partition}, 2));
    script.MendLinks();
    ASSERT_OK(script.engine().AwaitInSync(absl::Minutes(1)));
    ASSERT_OK(script.SendToAll("new"));
    script.PowerCut(Unsynced::kLost);
    // Without its leader, which would have it truncated again.
    script.disk().Fail({.path = "broker-2"});
    script.Reopen();
    EXPECT_THAT(script.ReadAll(), Each("first new "));
  });
}

TEST(Journal, ItAddsNothingToALaterReplicaOfTheSamePartition) {
  JournalScript script(1, {1, 2}, {{"min.insync.replicas", "1"}}, /*brokers=*/3);
  const auto move_to = [&](const std::vector<BrokerId>& brokers) {
    for (int32_t partition = 0; partition < kWidth; ++partition)
      ASSERT_OK(script.engine().admin().MoveReplicas({"t", partition}, brokers));
    ASSERT_OK(script.engine().AwaitInSync(absl::Minutes(10)));
  };
  script.CutLink(1, 2);
  ASSERT_OK(script.SendToAll("left behind", Acks::kLeader));
  ASSERT_THAT(script.disk().Files("broker-1", ".journal"), SizeIs(1));
  move_to({2});
  script.MendLinks();
  move_to({2, 1});
  ASSERT_OK(script.SendToAll("new"));
  script.PowerCut(Unsynced::kLost);
  script.disk().Fail({.path = "broker-2"});
  script.Reopen();
  EXPECT_THAT(script.ReadAll(), Each("first new "));
}

}  // namespace
}  // namespace inlog::testing
