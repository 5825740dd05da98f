// Backup, export, import and repair are killed at one step after another.
#include "absl/strings/str_split.h"
#include "crash/child.h"
#include "crash/kill_point.h"
#include "inlog/status_macros.h"
#include "support/directory_fixture.h"

namespace inlog::test {
namespace {

namespace fs = std::filesystem;
using ::testing::AnyOf;
using ::testing::ElementsAre;
using ::testing::IsEmpty;
using ::testing::StartsWith;

// Each gets a directory, in which `data` is the engine's.
struct Story {
  std::function<void(const std::string& root)> prepare;
  std::function<absl::Status(const std::string& root)> work;
  // Also after the run that is not killed.
  std::function<void(const std::string& root)> check;
};

void KillAtEachStep(const Story& story) {
  if (const std::optional<std::string> argument = ChildArgument()) {
    const std::pair<std::string, std::string> words =
        absl::StrSplit(*argument, absl::MaxSplits(' ', 1));
    KillAfterSteps(std::stoll(words.first));
    return Must(story.work(words.second));
  }
  const TempDirectory temp;
  fs::create_directory(temp / "prepared");
  story.prepare(temp / "prepared");
  int64_t step = 0;
  for (bool killed = true; killed && !::testing::Test::HasFailure(); ++step) {
    SCOPED_TRACE(absl::StrFormat("killed after %d steps", step));
    fs::remove_all(temp / "run");
    fs::copy(temp / "prepared", temp / "run", fs::copy_options::recursive);
    const ChildOutcome outcome = RunChild(absl::StrFormat("%d %s", step, temp / "run"));
    ASSERT_THAT(outcome.code, AnyOf(0, 128 + SIGKILL)) << outcome.output;
    killed = outcome.code != 0;
    EXPECT_NO_THROW(story.check(temp / "run"));
  }
  EXPECT_GT(step, 10);
}

const Strings kThirty = Numbers(0, 30);

std::unique_ptr<Engine> OpenToRead(const std::string& directory) {
  return Must(Engine::Open({.directory = directory, .read_only = true}));
}

// t-0 has kThirty in three segments, of which group g has read seven.
void MakeData(const std::string& root, int32_t brokers) {
  const auto engine = Must(Engine::Open({.directory = root + "/data", .brokers = brokers}));
  Must(engine->admin().CreateTopic(
      {.name = "t", .replication_factor = brokers, .settings = {{"segment.bytes", "1024"}}}));
  AppendEach(*engine, kT0, kThirty);
  Must(engine->admin().ResetOffsets("g",
                                    {.topic = "t", .to = OffsetReset::To::kOffset, .offset = 7}));
}

void ExpectWhole(Engine& engine, const Strings& values = kThirty) {
  EXPECT_EQ(ValuesIn(engine, kT0), values);
  EXPECT_EQ(Must(engine.admin().DescribeGroup("g")).partitions.at(0).committed, 7);
  EXPECT_EQ(Must(engine.admin().DescribeTopic("t")).settings.at("segment.bytes"), "1024");
  EXPECT_THAT(Must(engine.Verify()).findings, IsEmpty());
}

bool HoldsNothing(const std::string& directory) {
  return !fs::exists(directory) || fs::is_empty(directory);
}

std::string FirstSegment(const std::string& root, BrokerId broker) {
  return absl::StrFormat("%s/data/broker-%d/t-0/%020d.log", root, broker, 0);
}

TEST(KilledOperation, ABackupIsWholeOrIsKnownAsUnfinished) {
  const auto back_up = [](const std::string& root) {
    return OpenToRead(root + "/data")->Backup(root + "/copy");
  };
  const auto check = [&](const std::string& root) {
    if (HoldsNothing(root + "/copy")) return;
    const auto copy = Engine::Open({.directory = root + "/copy"});
    if (copy.ok()) return ExpectWhole(**copy);
    const auto unfinished = FailsWith(Reason::kForeignDirectory, "did not finish");
    EXPECT_THAT(copy, unfinished);
    EXPECT_THAT(Repair({.directory = root + "/copy"}), unfinished);
    EXPECT_THAT(back_up(root), unfinished);
  };
  KillAtEachStep({[](const std::string& root) { MakeData(root, 2); }, back_up, check});
}

TEST(KilledOperation, ASecondBackupLeavesTheEarlierOneOrTheNewOne) {
  const auto back_up = [](const std::string& root, const char* from = "/data",
                          const char* to = "/copy") {
    return OpenToRead(root + from)->Backup(root + to);
  };
  const auto prepare = [&](const std::string& root) {
    MakeData(root, 2);
    const auto engine = Must(Engine::Open({.directory = root + "/data"}));
    const auto store = Must(engine->runtime().OpenStore("s"));
    Must(store->Write({{{"end", "30"}}}));
    Must(engine->Backup(root + "/copy"));
    AppendEach(*engine, kT0, Numbers(30, 35));
    Must(store->Write({{{"end", "35"}}}));
  };
  // Returns how many records the backup has.
  const auto restore = [](const std::string& directory) {
    const auto engine = Must(Engine::Open({.directory = directory}));
    const int end = std::stoi(Must(Must(engine->runtime().OpenStore("s"))->Get("end")).value());
    ExpectWhole(*engine, Numbers(0, end));
    EXPECT_THAT(engine->RecentEvents(), IsEmpty());
    return end;
  };
  std::map<int, int> times_found;
  const auto check = [&](const std::string& root) {
    fs::copy(root + "/copy", root + "/restored", fs::copy_options::recursive);
    const int end = restore(root + "/restored");
    // Every kill after the switch, and a sample of the many before it.
    if (++times_found[end] % 8 != 0 && end == 30) return;
    // A reader, which can move nothing, sees the same records and stores.
    Must(back_up(root, "/copy", "/read"));
    EXPECT_EQ(restore(root + "/read"), end);
    Must(back_up(root));
    EXPECT_EQ(restore(root + "/copy"), 35);
  };
  KillAtEachStep({prepare, back_up, check});
  if (ChildArgument()) return;
  EXPECT_GT(times_found[30], 10);
  EXPECT_GT(times_found[35], 10);
}

TEST(KilledOperation, AnExportIsWholeOrIsKnownAsUnfinished) {
  const auto work = [](const std::string& root) {
    return OpenToRead(root + "/data")->Export(kT0, root + "/t-0").status();
  };
  const auto check = [](const std::string& root) {
    if (HoldsNothing(root + "/t-0")) return;
    const auto imported =
        ImportPartition({.directory = root + "/other", .partition = kT0, .source = root + "/t-0"});
    if (imported.ok()) {
      EXPECT_EQ(ValuesIn(*OpenToRead(root + "/other"), kT0), kThirty);
    } else {
      EXPECT_THAT(imported, FailsWith(Reason::kForeignDirectory, "did not finish"));
    }
  };
  KillAtEachStep({[](const std::string& root) { MakeData(root, 1); }, work, check});
}

TEST(KilledOperation, AnImportLeavesAllOrNothingAndCanBeRunAgain) {
  const Strings kept = Numbers(14, 30);
  const auto prepare = [](const std::string& root) {
    MakeData(root, 2);
    const auto engine = Must(Engine::Open({.directory = root + "/data"}));
    Must(engine->admin().DeleteRecords(kT0, 14));
    Must(engine->Export(kT0, root + "/t-0"));
  };
  const TopicPartition u0{"u", 0};
  const auto import = [&](const std::string& root) {
    return ImportPartition({.directory = root + "/data",
                            .partition = u0,
                            .source = root + "/t-0",
                            .replication_factor = 2})
        .status();
  };
  const auto check = [&](const std::string& root) {
    const auto imported = [&] {
      const auto engine = Must(Engine::Open({.directory = root + "/data"}));
      Must(engine->AwaitInSync(absl::Seconds(30)));
      EXPECT_THAT(Must(engine->Verify()).findings, IsEmpty());
      EXPECT_OK(engine->Health());
      return engine->admin().DescribeTopic("u").ok() ? ValuesIn(*engine, u0) : Strings();
    };
    if (const Strings found = imported(); !found.empty()) {
      EXPECT_EQ(found, kept);
    } else {
      Must(import(root));
      EXPECT_EQ(imported(), kept);
    }
    for (const char* broker : {"/data/broker-1", "/data/broker-2"})
      EXPECT_FALSE(fs::exists(root + broker + "/importing"));
  };
  KillAtEachStep({prepare, import, check});
}

absl::Status RepairAll(const std::string& root) {
  INLOG_ASSIGN_OR_RETURN(const RepairReport report,
                         Repair({.directory = root + "/data", .give_up = true}));
  EXPECT_THAT(report.remaining, IsEmpty());
  return absl::OkStatus();
}

TEST(KilledOperation, ARepairOfRecordsGivesUpNoMoreForIt) {
  constexpr size_t kBatch = 69;
  std::string lost_bytes;
  const auto prepare = [&](const std::string& root) {
    MakeData(root, 2);
    // Offset 2 is lost, and each has the other's 4 or 6.
    for (const size_t offset : {2, 4}) FlipByte(FirstSegment(root, 1), (offset * kBatch) + 30);
    for (const size_t offset : {2, 6}) FlipByte(FirstSegment(root, 2), (offset * kBatch) + 30);
    lost_bytes = ReadBytes(FirstSegment(root, 1)).substr(2 * kBatch, kBatch);
  };
  const auto check = [&](const std::string& root) {
    Must(RepairAll(root));
    Strings kept = kThirty;
    kept.erase(kept.begin() + 2);
    ExpectWhole(*OpenToRead(root + "/data"), kept);
    const fs::path bytes =
        fs::path(FirstSegment(root, 1)).replace_filename(absl::StrFormat("%020d.damaged", 2));
    EXPECT_THAT(ReadBytes(bytes), StartsWith(lost_bytes));
  };
  KillAtEachStep({prepare, RepairAll, check});
}

TEST(KilledOperation, ARepairKeepsTheLastCopyOfTheMetadata) {
  const auto prepare = [](const std::string& root) {
    MakeData(root, 3);
    for (const char* lost : {"broker-2/metadata", "broker-3/metadata", "cluster.layout"})
      fs::remove_all(root + "/data/" + lost);
  };
  const auto check = [](const std::string& root) {
    Must(RepairAll(root));
    ExpectWhole(*OpenToRead(root + "/data"));
  };
  KillAtEachStep({prepare, RepairAll, check});
}

TEST(KilledOperation, ARepairOfDamagedStoresSavesEveryRow) {
  const auto prepare = [](const std::string& root) {
    MakeData(root, 1);
    Must(Must(Must(Engine::Open({.directory = root + "/data"}))->runtime().OpenStore("s"))
             ->Write({{{"k", "v"}}}));
    for (const char* lost : {"broker-1/metadata/CURRENT", "stores/s/CURRENT"})
      fs::remove(root + "/data/" + lost);
  };
  const auto check = [](const std::string& root) {
    Must(RepairAll(root));
    const auto engine = Must(Engine::Open({.directory = root + "/data"}));
    ExpectWhole(*engine);
    EXPECT_EQ(Must(Must(engine->runtime().OpenStore("s"))->Get("k")), "v");
  };
  KillAtEachStep({prepare, RepairAll, check});
}

TEST(KilledOperation, ARepairFromTheLogsAloneFindsEveryRecord) {
  const auto prepare = [](const std::string& root) {
    MakeData(root, 2);
    for (const char* lost :
         {"broker-1/metadata", "broker-2/metadata", "broker-1/synced-marks", "inlog.format"})
      fs::remove_all(root + "/data/" + lost);
  };
  const auto check = [](const std::string& root) {
    Must(RepairAll(root));
    const auto engine = OpenToRead(root + "/data");
    EXPECT_THAT(Must(engine->admin().ListTopics()), ElementsAre("t"));
    EXPECT_EQ(ValuesIn(*engine, kT0), kThirty);
  };
  KillAtEachStep({prepare, RepairAll, check});
}

}  // namespace
}  // namespace inlog::test
