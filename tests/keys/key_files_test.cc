// The files of a key index: their format, and how they are built, merged and rebuilt.
#include "keys/helpers.h"
#include "keys/key_index.h"
#include "support/directory_fixture.h"

namespace inlog::test {
namespace {

namespace fs = std::filesystem;

class KeyFiles : public DirectoryTest {
 protected:
  static constexpr Offset kManyOffsets = internal::KeyIndex::kTableOffsetsMax + 1000;

  // With these settings, every few batches get a file.
  std::unique_ptr<Engine> OpenWithTopic(Settings settings = kKeyIndex, EngineOptions options = {}) {
    options.sync_interval = absl::Milliseconds(5);
    std::unique_ptr<Engine> engine = Open(options);
    Must(engine->admin().CreateTopic(
        {.name = "t", .durability = Durability::kProcessCrash, .settings = std::move(settings)}));
    return engine;
  }

  std::vector<fs::path> Files(const std::string& directory = "") const {
    std::vector<fs::path> files;
    for (const fs::path& path :
         fs::directory_iterator((directory.empty() ? directory_ : directory) + "/broker-1/t-0")) {
      if (path.extension() == ".keyindex") files.push_back(path);
    }
    std::ranges::sort(files);
    return files;
  }

  static int64_t Lag(Engine& engine) {
    return Must(engine.admin().DescribeTopic("t")).partitions[0].key_index_lag;
  }
  static int Rebuilds(const Engine& engine) {
    return static_cast<int>(std::ranges::count(engine.RecentEvents(absl::LogSeverity::kInfo),
                                               Event::Kind::kRebuilt, &Event::kind));
  }
};

TEST_F(KeyFiles, AreBuiltForExistingRecordsAndUsedByOtherEngines) {
  std::unique_ptr<Engine> engine = OpenWithTopic({});
  PutMany(*engine, 2, 1);
  // Most records have no key, so that the test is quick.
  const std::vector<Record> filler(kManyOffsets, {.topic = "t"});
  Must(Must(engine->NewProducer())->AppendBatch(filler));
  PutMany(*engine, 2, 1);
  const Offsets all{0, 1, kManyOffsets + 2, kManyOffsets + 3};
  Must(engine->admin().AlterTopic("t", kKeyIndex));
  EXPECT_EQ(OffsetsOf(*engine, {.key = "k0"}), all);
  ASSERT_TRUE(Eventually([&] { return Lag(*engine) == 0; }));

  const std::string backup = temp_ / "backup";
  Must(engine->Backup(backup));
  const auto check_reader = [&](const std::string& directory, int64_t lag) {
    const auto reader = Must(Engine::Open({.directory = directory, .read_only = true}));
    EXPECT_EQ(Lag(*reader), lag);
    EXPECT_EQ(OffsetsOf(*reader, {.key = "k0"}), all);
    EXPECT_EQ(OffsetsOf(*reader, {.key = "k0", .direction = Direction::kBackward}),
              Offsets(all.rbegin(), all.rend()));
  };
  check_reader(directory_, 0);
  engine.reset();
  check_reader(directory_, 0);
  check_reader(backup, kManyOffsets + 4);
  const auto restored = Must(Engine::Open({.directory = backup}));
  EXPECT_TRUE(Eventually([&] { return Lag(*restored) == 0; }));
  EXPECT_EQ(OffsetsOf(*restored, {.key = "k0"}), all);

  Must(restored->admin().AlterTopic("t", {}, {"key.index"}));
  EXPECT_TRUE(Eventually([&] { return Files(backup).empty(); }));
}

TEST_F(KeyFiles, AReadTouchesOnlyItsOwnRecords) {
  std::unique_ptr<Engine> engine = OpenWithTopic();
  PutMany(*engine, 2000, 2000, /*batch_size=*/2000);
  ASSERT_TRUE(Eventually([&] { return !Files().empty(); }));
  engine.reset();
  // A scan of the batch would now fail, and so would building the index again.
  FlipByte(SegmentFile(0), ReadBytes(SegmentFile(0)).find("k1000"));

  for (const bool read_only : {true, false}) {
    engine = Open({.read_only = read_only});
    EXPECT_EQ(OffsetsOf(*engine, {.key = "k1999"}), Offsets{1999});
    EXPECT_EQ(OffsetsOf(*engine, {.key = "absent"}), Offsets{});
    EXPECT_THAT(engine->ReadLatest("t", "k1000"), FailsWith(Reason::kCorruption, "t-0"));
  }
}

TEST_F(KeyFiles, DamageAnywhereChangesNoAnswer) {
  std::unique_ptr<Engine> engine = OpenWithTopic({{"key.index", "true"}, {"segment.bytes", "64"}});
  PutMany(*engine, 24, 5);
  ASSERT_TRUE(Eventually([&] { return !Files().empty(); }));
  engine.reset();
  const fs::path path = Files().at(0);
  const std::string sound = ReadBytes(path);
  for (size_t position = 0; position < sound.size(); position += 23) {
    FlipByte(path, position);
    ExpectIndexEqualsScan(*OpenReadOnly());
    WriteBytes(path, sound);
  }

  // The owner also replaces the file, even if it is shortened while it is mapped.
  for (const size_t position : {size_t{10}, sound.size() - 10}) {
    const fs::path spoiled = Files().at(0);
    FlipByte(spoiled, position);
    engine = Open();
    ExpectIndexEqualsScan(*engine);
    EXPECT_TRUE(Eventually([&] { return Files().size() == 1 && Files()[0] != spoiled; }));
    EXPECT_EQ(Rebuilds(*engine), 1);
    EXPECT_OK(engine->Health());
    engine.reset();
  }
  engine = Open();
  EXPECT_EQ(Lag(*engine), 0);
  fs::resize_file(Files().at(0), 0);
  ExpectIndexEqualsScan(*engine);
  EXPECT_EQ(Rebuilds(*engine), 1);
}

TEST_F(KeyFiles, AreMergedAndFollowCompaction) {
  const auto engine = OpenWithTopic({{"key.index", "true"}, {"segment.bytes", "500"}});
  const auto reader = OpenReadOnly();
  for (int round = 0; round < 16; ++round) {
    const std::vector<fs::path> before = Files();
    PutMany(*engine, 100, 3, /*batch_size=*/100);
    ASSERT_TRUE(Eventually([&] { return Files() != before; }));
    Must(reader->ReadLatest("t", "k0"));
  }
  EXPECT_TRUE(Eventually([&] { return Files().size() <= 6; }));
  ExpectIndexEqualsScan(*engine);
  ASSERT_TRUE(Eventually([&] { return ValuesIn(*reader, t0_).size() == 1600; }));
  ExpectIndexEqualsScan(*reader);

  Must(engine->admin().AlterTopic("t", {{"cleanup.policy", "compact"}}));
  Must(engine->Clean("t"));
  ExpectIndexEqualsScan(*engine);
  EXPECT_TRUE(Eventually([&] {
    uintmax_t bytes = 0;
    std::error_code removed;
    for (const fs::path& path : Files())
      bytes += std::min<uintmax_t>(fs::file_size(path, removed), 9999);
    return bytes < 2000;
  }));
  ExpectIndexEqualsScan(*engine);
  ASSERT_TRUE(Eventually([&] { return OffsetsOf(*reader, {.key = "k0"}).size() == 1; }));
  ExpectIndexEqualsScan(*reader);
}

TEST_F(KeyFiles, AnImportedPartitionIsIndexed) {
  std::unique_ptr<Engine> engine = OpenWithTopic({});
  PutMany(*engine, 100, 7);
  Aborted(*Transacting(*engine), t0_, {"k1", "gone"});
  Must(engine->Export(t0_, temp_ / "t-0"));
  const std::string copy = temp_ / "copy";
  for (const int32_t partition : {1, 0}) {
    Must(ImportPartition({.directory = copy,
                          .partition = {"t", partition},
                          .source = temp_ / "t-0",
                          .settings = kKeyIndex}));
  }
  const auto grown =
      ImportPartition({.directory = copy, .partition = {"t", 2}, .source = temp_ / "t-0"});
  EXPECT_EQ(ReasonOf(grown.status()), Reason::kMisuse);
  engine = Must(Engine::Open({.directory = copy}));
  EXPECT_EQ(OffsetsOf(*engine, {.partition = 1, .key = "k1"}).size(), 15U);
  ExpectIndexEqualsScan(*engine, {"gone"});
}

}  // namespace
}  // namespace inlog::test
