// Damage to RocksDB's files and to the directories' markers, as an operator meets it.
#include <fstream>

#include "ops/repair_fixture.h"

namespace inlog::test {
namespace {

namespace fs = std::filesystem;
using ::testing::Contains;
using ::testing::ElementsAre;
using ::testing::Field;
using ::testing::HasSubstr;
using ::testing::IsEmpty;

class StoreRepairs : public Repairs {
 protected:
  // The last by name.
  std::string FileIn(const std::string& store, const std::string& part) const {
    std::string found;
    for (const fs::directory_entry& file : fs::directory_iterator(directory_ + "/" + store)) {
      if (file.path().filename().string().find(part) != std::string::npos)
        found = std::max(found, file.path().string());
    }
    return found;
  }
  void Commit(Engine& engine, Offset offset) const {
    Must(Must(engine.NewConsumer({.group = "g"}))->Commit({{t0_, offset, std::string(900, 'm')}}));
  }
  Offset Committed(Engine& engine) const {
    return Must(Must(engine.NewConsumer({.group = "g"}))->Committed(t0_)).value().offset;
  }
  // Under a disk budget there is no journal, so every commit goes to the store's own log.
  std::unique_ptr<Engine> OpenWithoutJournal() const {
    return Open({.disk_budget_bytes = 1 << 30});
  }
  // Leaves the directory as the death of the engine's process would.
  void Kill(std::unique_ptr<Engine> engine) const {
    // The copy fails if one of the engine's threads removes a file meanwhile.
    std::error_code error;
    for (int tries = 0; tries == 0 || (error && tries < 10); ++tries) {
      fs::remove_all(temp_ / "killed");
      fs::copy(directory_, temp_ / "killed", fs::copy_options::recursive, error);
    }
    ASSERT_FALSE(error) << error.message();
    engine.reset();
    fs::remove_all(directory_);
    fs::rename(temp_ / "killed", directory_);
  }
  static void ZeroLastSector(const std::string& path) {
    const uintmax_t size = fs::file_size(path);
    fs::resize_file(path, (size - 1) / 512 * 512);
    fs::resize_file(path, size);
  }

  // Only the last table says that the group is at 9, and that the old records are to be kept.
  void FillTables(int32_t brokers) {
    Fill(brokers);
    {
      const auto engine = Open();
      Commit(*engine, 4);
      Must(engine->admin().CreateTopic(
          {.name = "old", .replication_factor = brokers, .settings = {{"retention.ms", "1000"}}}));
    }
    {
      const auto engine = Open();
      Commit(*engine, 9);
      Must(engine->admin().AlterTopic("old", {}, {"retention.ms"}));
      Must(Must(engine->NewProducer())
               ->Append({.topic = "old", .value = "kept", .timestamp_ms = 5}));
    }
    Open();
  }
  void CutManifest() const {
    const std::string manifest = FileIn("broker-1/metadata", "MANIFEST");
    fs::resize_file(manifest, fs::file_size(manifest) - 100);
  }
  void ExpectOldRecordIsKept(Engine& engine) const {
    Must(engine.Clean(""));
    EXPECT_THAT(ValuesIn(engine, {"old", 0}), ElementsAre("kept"));
  }
};

// A scan of all rows reads no filter, but a lookup of one key fails on a damaged filter.
TEST_F(StoreRepairs, DamageAnywhereInATableIsFound) {
  Fill();
  Must(Must(Open()->runtime().OpenStore("s"))->Write({{{"k", "v"}}}));
  Must(Open()->runtime().OpenStore("s"));
  const std::string table = FileIn("stores/s", ".sst");
  const auto flip = [&](std::streamoff at) {
    std::fstream file(table, std::ios::in | std::ios::out | std::ios::binary);
    const auto byte = static_cast<char>(file.seekg(at).get() ^ 1);
    file.seekp(at).put(byte);
  };
  for (std::streamoff at = 0; at < static_cast<std::streamoff>(fs::file_size(table)); at += 23) {
    flip(at);
    ASSERT_THAT(Findings(), ElementsAre(IsFinding(Finding::Kind::kStore, 0, false, "stores/s")))
        << "at byte " << at;
    flip(at);
  }
  EXPECT_THAT(Findings(), IsEmpty());
}

TEST_F(StoreRepairs, ALastCommitThatLooksTornIsNamedAndTheRestOpens) {
  Fill();
  auto engine = OpenWithoutJournal();
  for (const Offset offset : {4, 9}) Commit(*engine, offset);
  for (const char* value : {"1", "2"})
    Must(Must(engine->runtime().OpenStore("s"))->Write({{{"k", value + std::string(900, ' ')}}}));
  Kill(std::move(engine));
  ZeroLastSector(FileIn("broker-1/metadata", ".log"));
  ZeroLastSector(FileIn("stores/s", ".log"));

  EXPECT_THAT(Findings(), ElementsAre(IsFinding(Finding::Kind::kStore, 0, false, "stores/s"),
                                      IsFinding(Finding::Kind::kStore, 0, false, "metadata")));
  engine = Open();
  EXPECT_THAT(engine->Health(), FailsWith(Reason::kCorruption, "metadata"));
  EXPECT_EQ(Committed(*engine), 4);
  EXPECT_EQ(Must(Must(engine->runtime().OpenStore("s"))->Get("k")).value().front(), '1');
  EXPECT_THAT(engine->RecentEvents(), Contains(Field(&Event::message, HasSubstr("stores/s"))));
}

TEST_F(StoreRepairs, WritesUpToEarlierDamageAreSalvaged) {
  Fill();
  auto engine = Open();
  auto store = Must(engine->runtime().OpenStore("s"));
  for (const Offset offset : {1, 2, 3, 4}) {
    Commit(*engine, offset);
    Must(store->Write({{{"k", std::to_string(offset) + std::string(950, ' ')}}}));
  }
  store.reset();
  Kill(std::move(engine));
  FlipByte(FileIn("stores/s", ".log"), 2400);
  EXPECT_THAT(Open()->runtime().OpenStore("s"), FailsWith(Reason::kCorruption, "stores/s"));
  engine = OpenWithoutJournal();
  for (const Offset offset : {5, 6, 7, 8}) Commit(*engine, offset);
  Kill(std::move(engine));
  FlipByte(FileIn("broker-1/metadata", ".log"), 2400);
  EXPECT_THAT(Engine::Open({.directory = directory_}), FailsWith(Reason::kCorruption, ".log"));

  EXPECT_THAT(Repaired().actions, Contains(HasSubstr("before the damage were saved")).Times(2));
  ExpectSound(values_);
  engine = Open();
  EXPECT_EQ(Committed(*engine), 6);
  EXPECT_EQ(Must(Must(engine->runtime().OpenStore("s"))->Get("k")).value().front(), '2');
}

TEST_F(StoreRepairs, CommitsThatOnlyTheJournalHasAreNoLoss) {
  Fill();
  auto engine = Open({.sync_interval = absl::Hours(1)});
  for (Offset offset = 1; FileIn("broker-1", ".journal").empty(); ++offset)
    Commit(*engine, offset % 2);
  Commit(*engine, 9);
  Kill(std::move(engine));
  EXPECT_THAT(Findings(), IsEmpty());
  EXPECT_THAT(Repaired().actions, IsEmpty());
  EXPECT_EQ(Committed(*Open()), 9);
}

TEST_F(StoreRepairs, SoundCopiesWinOverOneThatForgotATable) {
  for (const bool is_format_1 : {false, true}) {
    fs::remove_all(directory_);
    FillTables(3);
    CutManifest();
    if (is_format_1) fs::remove(directory_ + "/broker-1/metadata/SYNCED");
    EXPECT_THAT(Findings(), ElementsAre(IsFinding(Finding::Kind::kDerivedFile, 0, true, "copies")));
    {
      const auto engine = Open();
      EXPECT_EQ(Committed(*engine), 9);
      ExpectOldRecordIsKept(*engine);
    }
    ExpectSound(values_);
  }
}

TEST_F(StoreRepairs, TheOnlyCopyIsRefusedWithoutItsManifestAndRepairedWhole) {
  FillTables(1);
  CutManifest();
  EXPECT_THAT(Engine::Open({.directory = directory_}), FailsWith(Reason::kCorruption, "MANIFEST"));
  EXPECT_THAT(Repaired().actions, Contains(HasSubstr("every row was saved")));
  const auto engine = Open();
  EXPECT_EQ(Committed(*engine), 9);
  ExpectOldRecordIsKept(*engine);
}

TEST_F(StoreRepairs, ARetentionThatWasRemovedDeletesNothingAfterARepair) {
  Must(Open()->admin().CreateTopic({.name = "old", .settings = {{"retention.ms", "1000"}}}));
  {
    const auto engine = Open();
    Must(engine->admin().AlterTopic("old", {}, {"retention.ms"}));
    Must(Must(engine->NewProducer())->Append({.topic = "old", .value = "kept", .timestamp_ms = 5}));
  }
  fs::remove(FileIn("broker-1/metadata", ".log"));
  EXPECT_THAT(Repaired().actions, Contains(HasSubstr("removed retention.ms=1000 from topic old")));
  ExpectOldRecordIsKept(*Open());
}

TEST_F(StoreRepairs, RowsOnBothSidesOfADamagedBlockAreSalvaged) {
  constexpr int kRows = 2000;
  {
    const auto engine = Open();
    std::vector<StoreWrite> rows;
    for (int i = 0; i < kRows; ++i)
      rows.push_back({absl::StrFormat("%04d", i), absl::StrFormat("%100d", i)});
    Must(Must(engine->runtime().OpenStore("s"))->Write(rows));
    Must(engine->runtime().OpenStore("s"));
  }
  const std::string table = FileIn("stores/s", ".sst");
  FlipByte(table, fs::file_size(table) / 3);
  EXPECT_THAT(Findings(), ElementsAre(IsFinding(Finding::Kind::kStore, 0, false, "stores/s")));
  EXPECT_THAT(Repaired().remaining, IsEmpty());
  int saved = 0;
  Must(Must(Open()->runtime().OpenStore("s"))->Scan("", [&](auto, auto) { return ++saved > 0; }));
  EXPECT_LT(saved, kRows);
  EXPECT_GT(saved, kRows - 50);
}

TEST_F(StoreRepairs, ADamagedTableThatSpansAllKeysCostsNoOtherTable) {
  {
    const auto engine = Open();
    const auto write = [&](const std::vector<StoreWrite>& rows) {
      Must(Must(engine->runtime().OpenStore("s"))->Write(rows));
    };
    write({{"a", "old"}, {"b", "old"}, {"c", "old"}, {"m", "old"}, {"y", "old"}});
    write({{"m", std::nullopt}});
    write({{"a", "new"}, {"y", "new"}});
    write({{"c", "newest"}});
  }
  Strings tables;
  for (const fs::directory_entry& file : fs::directory_iterator(directory_ + "/stores/s")) {
    if (file.path().extension() == ".sst") tables.push_back(file.path());
  }
  std::ranges::sort(tables);
  ASSERT_EQ(tables.size(), 3);
  FlipByte(tables[2], 10);
  EXPECT_THAT(Repaired().remaining, IsEmpty());
  Strings rows;
  Must(Must(Open()->runtime().OpenStore("s"))->Scan("", [&](auto key, auto value) {
    return !rows.emplace_back(std::string(key) + "=" + std::string(value)).empty();
  }));
  EXPECT_THAT(rows, ElementsAre("a=old", "b=old", "c=newest", "y=old"));
}

TEST_F(StoreRepairs, ATopologysStoreIsLeftToItsChangelog) {
  {
    const auto engine = Open();
    Must(engine->admin().CreateTopic({.name = "app-counts-changelog"}));
    Must(Must(engine->runtime().OpenStore("app-counts-0"))->Write({{{"k", "v"}}}));
  }
  fs::remove(directory_ + "/stores/app-counts-0/CURRENT");
  EXPECT_THAT(Repaired().actions, Contains(HasSubstr("from its changelog")));
  EXPECT_FALSE(fs::exists(directory_ + "/stores/app-counts-0"));
  EXPECT_THAT(Findings(), IsEmpty());
}

TEST_F(StoreRepairs, EveryFlippedBitOfAMarkerIsMended) {
  Fill();
  for (const char* name : {"/broker-1/broker.identity", "/inlog.format"}) {
    const std::string sound = ReadBytes(directory_ + name);
    for (size_t bit = 0; bit < 8 * sound.size(); bit += 3) {
      std::string damaged = sound;
      damaged[bit / 8] = static_cast<char>(damaged[bit / 8] ^ (1 << (bit % 8)));
      WriteBytes(directory_ + name, damaged);
      ASSERT_THAT(Repaired().remaining, IsEmpty()) << damaged;
      ASSERT_EQ(ReadBytes(directory_ + name), sound);
    }
  }
}

TEST_F(StoreRepairs, BrokersThatChangedPlacesKeepTheirIdentities) {
  Fill(2);
  fs::rename(directory_ + "/broker-1", temp_ / "first");
  fs::rename(directory_ + "/broker-2", directory_ + "/broker-1");
  fs::rename(temp_ / "first", directory_ + "/broker-2");
  EXPECT_THAT(Repair({.directory = directory_}), FailsWith(Reason::kNoMajority, "belongs to"));
  EXPECT_THAT(ReadBytes(directory_ + "/broker-1/broker.identity"), HasSubstr("broker 2 of"));
}

}  // namespace
}  // namespace inlog::test
