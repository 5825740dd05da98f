// Ways in which other logs have lost data, each told as a short script.
#include "absl/strings/str_format.h"
#include "inlog/testing/gtest.h"
#include "inlog/testing/read_topic.h"
#include "inlog/testing/simulation.h"
#include "support/status.h"

namespace inlog::testing {
namespace {

using ::testing::AnyOf;
using ::testing::Contains;
using ::testing::Field;
using ::testing::Not;
using ::testing::Optional;
using ::testing::SizeIs;

const TopicPartition kPartition{"t", 0};
constexpr const char* kLog = "broker-1/t-0/00000000000000000000.log";

// A simulation with the topic "t".
class Script : public Simulation {
 public:
  explicit Script(uint64_t seed, Durability durability = Durability::kPowerLoss)
      : Simulation({.seed = seed}) {
    EXPECT_OK(engine().admin().CreateTopic({.name = "t", .durability = durability}));
  }

  absl::StatusOr<Receipt> Append(std::string_view value) {
    return engine().NewProducer().value()->Append({.topic = "t", .value = value});
  }
  absl::StatusOr<Records> Read() { return ReadTopic(engine(), "t"); }
  // Long enough for the background sync, and for the mark to be stored.
  void LetItSync() { RunFor(2 * engine_options().sync_interval); }
  void CutPowerAndReopen(Unsynced unsynced = Unsynced::kTorn) {
    PowerCut(unsynced);
    Reopen();
  }
};

auto HasEvent(Event::Kind kind) { return Contains(Field(&Event::kind, kind)); }

TEST(Hazard, NothingIsAcknowledgedBeforeItIsFlushed) {
  ForEachSeed({.count = 10}, [](uint64_t seed) {
    Script script(seed);
    ASSERT_OK_AND_ASSIGN(const auto producer, script.engine().NewProducer());
    ASSERT_OK(producer->Append({.topic = "t", .value = "appended"}));
    ASSERT_OK(producer->Send({.topic = "t", .value = "sent"}, [&](const auto& receipt) {
      EXPECT_OK(receipt);
      script.PowerCut(Unsynced::kLost);
    }));
    ASSERT_OK(script.RunUntil([&] { return !script.alive(); }));
    script.Reopen();
    EXPECT_THAT(script.Read(), IsOkAndHolds(ValuesAre("appended", "sent")));
  });
}

TEST(Hazard, TheWeakerModeLosesOnlyItsNewestRecords) {
  Script script(1, Durability::kProcessCrash);
  ASSERT_OK(script.Append("old"));
  script.LetItSync();
  ASSERT_OK(script.Append("new"));
  script.CutPowerAndReopen(Unsynced::kLost);
  EXPECT_THAT(script.Read(), IsOkAndHolds(ValuesAre("old")));
}

TEST(Hazard, BadMetadataDeletesNoData) {
  enum class Metadata { kRolledBack, kFlipped, kGone };
  for (const Metadata state : {Metadata::kRolledBack, Metadata::kFlipped, Metadata::kGone}) {
    SCOPED_TRACE(static_cast<int>(state));
    Simulation sim;
    TestDisk& disk = sim.disk();
    const std::string journal = disk.Files({}, "journal").at(0);
    const std::string without_topic = disk.Read(journal).value();
    ASSERT_OK(sim.engine().admin().CreateTopic({.name = "t"}));
    ASSERT_OK(sim.engine().NewProducer().value()->Append({.topic = "t", .value = "precious"}));
    sim.Stop();
    const std::string log = disk.Read(kLog).value();

    ASSERT_OK(state == Metadata::kRolledBack ? disk.Write(journal, without_topic)
              : state == Metadata::kFlipped  ? disk.FlipBit(journal, without_topic.size() * 8 + 99)
                                             : disk.Remove(journal.substr(0, journal.rfind('/'))));
    if (sim.TryReopen().ok()) {
      EXPECT_THAT(sim.engine().RecentEvents(), HasEvent(Event::Kind::kUnknownDirectory));
      // Nor may a new topic of the same name take the directory over.
      EXPECT_THAT(sim.engine().admin().CreateTopic({.name = "t"}), Not(IsOk()));
      sim.RunFor(absl::Hours(24));
      sim.TryReopen().IgnoreError();
    }
    EXPECT_THAT(disk.Read(kLog), IsOkAndHolds(log));
  }
}

TEST(Hazard, AnUnreadablePlanIsNotTakenForNone) {
  Simulation sim({.brokers = 3});
  sim.Stop();
  ASSERT_OK(sim.disk().Remove("/data"));
  sim.KillProcessAt({.path = "broker-3", .op = DiskOp::kSync});
  ASSERT_THAT(sim.TryReopen(), FailsWith(Reason::kKilled));
  sim.disk().Fail({.path = "cluster.layout.new", .op = DiskOp::kRead}, 1);
  EXPECT_THAT(sim.TryReopen(), FailsWith(Reason::kIoError));
  sim.Reopen();
  EXPECT_OK(sim.engine().Health());
}

TEST(Hazard, DamageIsNotTakenForATornTail) {
  Script script(1);
  for (int i = 0; i < 100; ++i) ASSERT_OK(script.Append(absl::StrFormat("record %02d", i)));
  script.LetItSync();
  script.PowerCut();
  ASSERT_OK(script.disk().FlipBit(kLog, script.disk().Read(kLog)->find("record 09") * 8));
  script.Reopen();

  const absl::Status read = script.Read().status();
  EXPECT_THAT(read, FailsWith(Reason::kCorruption));
  EXPECT_THAT(UnreadableRange(read), Optional(OffsetRange{9, 10}));
  EXPECT_THAT(script.engine().Health(), FailsWith(Reason::kCorruption));
  EXPECT_THAT(script.engine().NewConsumer().value()->Read(kPartition, {10, 100}),
              IsOkAndHolds(SizeIs(90)));
  EXPECT_THAT(script.Append("next"), IsOkAndHolds(IsAt(0, 100)));
}

TEST(Hazard, AFailedSyncIsNeverRetried) {
  Script script(1);
  ASSERT_OK(script.Append("safe"));
  script.disk().Fail({.suffix = ".log", .op = DiskOp::kSync}, 1);
  const absl::Status failed = script.Append(std::string(2000, 'x')).status();
  EXPECT_THAT(failed, FailsWith(Reason::kIoError));
  EXPECT_TRUE(MayBeWritten(failed));
  script.LetItSync();
  const absl::Status refused = script.Append("refused").status();
  EXPECT_THAT(refused, FailsWith(Reason::kIoError));
  EXPECT_FALSE(MayBeWritten(refused));
  EXPECT_THAT(script.Read(), IsOkAndHolds(ValuesAre("safe")));
  EXPECT_THAT(script.engine().Close(), FailsWith(Reason::kIoError));

  // The cache still shows the batch. Once recovery serves it, it must be on the disk too.
  script.Reopen();
  EXPECT_THAT(script.Read(), IsOkAndHolds(SizeIs(2)));
  script.CutPowerAndReopen(Unsynced::kLost);
  EXPECT_THAT(script.Read(), IsOkAndHolds(SizeIs(2)));
}

TEST(Hazard, LeftoversPastACutNeverReturn) {
  ForEachSeed({.count = 40}, [](uint64_t seed) {
    const auto value = [](char letter) { return std::string(700, letter); };
    Script script(seed, Durability::kProcessCrash);
    for (const char letter : {'a', 'b', 'c'}) ASSERT_OK(script.Append(value(letter)));
    script.PowerCut(Unsynced::kKept);
    // The size and the last batch have landed, but of the second there are zeros or garbage.
    std::string log = script.disk().Read(kLog).value();
    const size_t hole = log.find(value('b')) - script.Random(60);
    log.replace(hole, 512, 512, seed % 2 == 0 ? '\0' : '\xa5');
    ASSERT_OK(script.disk().Write(kLog, log));

    script.Reopen();
    EXPECT_THAT(script.Read(), IsOkAndHolds(ValuesAre(value('a'))));
    EXPECT_THAT(script.engine().RecentEvents(), HasEvent(Event::Kind::kTailCut));
    EXPECT_THAT(script.disk().Read(script.disk().Files({}, ".cut").at(0)),
                IsOkAndHolds(::testing::HasSubstr(value('c'))));
    // This ends just where the old third batch began, and is followed by that one's offset.
    ASSERT_OK(script.Append(value('d')));
    script.CutPowerAndReopen();
    EXPECT_THAT(script.Read(),
                IsOkAndHolds(AnyOf(ValuesAre(value('a')), ValuesAre(value('a'), value('d')))));
  });
}

TEST(Hazard, TheEpochCheckpointIsWhollyOldOrWhollyNew) {
  const std::string path = "broker-1/t-0/leader-epoch-checkpoint";
  std::set<std::string> seen;
  bool struck = true;
  for (int64_t step = 0; struck; ++step) {
    for (uint64_t seed = 0; seed < 8; ++seed) {
      Script script(seed);
      ASSERT_OK(script.Append("in the first epoch"));
      script.LetItSync();
      script.CutPowerAndReopen();
      ASSERT_OK(script.Append("in the second"));
      script.PowerCutAt({.op = DiskOp::kChange, .skip = step});
      script.LetItSync();
      struck = !script.alive();
      seen.insert(script.disk().Read(path).value());
    }
  }
  EXPECT_THAT(seen, ::testing::ElementsAre("0\n1\n0 0\n", "0\n2\n0 0\n1 1\n"));
}

TEST(Hazard, AFullDiskIsAStatusWhereverItStrikes) {
  for (const uint64_t free_bytes : {0U, 100U, 20'000U, 100'000U}) {
    Script script(1, Durability::kProcessCrash);
    script.disk().Fill({}, free_bytes);
    Offset written = 0;
    absl::Status status;
    while ((status = script.Append(std::string(3000, 'x')).status()).ok()) ++written;
    EXPECT_THAT(status, FailsWith(Reason::kDiskFull));
    EXPECT_FALSE(MayBeWritten(status));
    script.LetItSync();
    script.disk().Heal();
    EXPECT_THAT(script.Append("more"), IsOkAndHolds(IsAt(0, written)));
  }
}

TEST(Hazard, RecordsInHandOutliveTheirLog) {
  Script script(1, Durability::kProcessCrash);
  ASSERT_OK(script.Append("held"));
  ASSERT_OK_AND_ASSIGN(const Records held, script.Read());
  script.CutPowerAndReopen(Unsynced::kLost);
  ASSERT_THAT(script.Append("over"), IsOkAndHolds(IsAt(0, 0)));
  ASSERT_OK(script.engine().admin().DeleteTopic("t"));
  script.Stop();
  EXPECT_THAT(held, ValuesAre("held"));
  EXPECT_EQ(held.front().topic, "t");
}

TEST(Hazard, CloseOverlapsTheSyncsOfManyPartitionsAndSkipsNone) {
  constexpr int32_t kPartitions = 320;
  Simulation sim;
  ASSERT_OK(sim.engine().admin().CreateTopic(
      {.name = "t", .partitions = kPartitions, .durability = Durability::kProcessCrash}));
  ASSERT_OK_AND_ASSIGN(const auto producer, sim.engine().NewProducer());
  for (int32_t partition = 0; partition < kPartitions; ++partition)
    ASSERT_OK(producer->Append({.topic = "t", .partition = partition}));
  sim.disk().Slow(absl::Seconds(1));
  const Instant before = sim.Now();
  ASSERT_OK(sim.engine().Close());
  EXPECT_LT(sim.Now() - before, kPartitions * absl::Seconds(1));
  sim.PowerCut(Unsynced::kLost);
  sim.disk().Heal();
  sim.Reopen();
  EXPECT_THAT(ReadTopic(sim.engine(), "t"), IsOkAndHolds(SizeIs(kPartitions)));
  EXPECT_THAT(sim.engine().RecentEvents(), SizeIs(0));
}

TEST(Hazard, AppendsThatAreHeldDuringASyncMeetPowerCuts) {
  int64_t held = 0;
  ForEachSeed({.count = 30}, [&](uint64_t seed) {
    Simulation sim({.seed = seed});
    ASSERT_OK(sim.engine().admin().CreateTopic({.name = "t"}));
    std::map<Offset, std::string> acknowledged;
    for (int writer = 0; writer < 4; ++writer) {
      sim.Spawn([&, writer] {
        const auto producer = sim.engine().NewProducer();
        for (int serial = 0; producer.ok(); ++serial) {
          const std::string value = std::to_string((1000 * writer) + serial);
          const auto receipt = (*producer)->Append({.topic = "t", .value = value});
          if (!receipt.ok()) return;
          acknowledged[receipt->offset] = value;
        }
      });
    }
    sim.PowerCutAt({.suffix = ".log", .op = DiskOp::kChange, .skip = static_cast<int64_t>(seed)});
    sim.RunFor(absl::Seconds(1));
    ASSERT_FALSE(sim.alive());
    sim.Reopen();
    const Records found =
        sim.engine().NewConsumer().value()->Read({"t", 0}, {0, INT64_MAX}).value();
    for (const RecordView& record : found) {
      if (!acknowledged[record.offset].empty())
        EXPECT_EQ(acknowledged[record.offset], record.value);
      acknowledged.erase(record.offset);
    }
    EXPECT_THAT(acknowledged, ::testing::IsEmpty());
    held += sim.rare_paths()["disk: held writes are written"];
  });
  EXPECT_GT(held, 0);
}

}  // namespace
}  // namespace inlog::testing
