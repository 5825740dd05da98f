// A backup into the directory of an earlier one.
#include <set>

#include "support/directory_fixture.h"

namespace inlog::test {
namespace {

namespace fs = std::filesystem;
using ::testing::ElementsAre;
using ::testing::IsEmpty;

class SecondBackup : public DirectoryTest {
 protected:
  // A batch of Write. Five fit in a segment.
  static constexpr uint64_t kBatch = 200;
  static constexpr uint64_t kSegment = 5 * kBatch;

  void Start(int32_t brokers = 1, Settings settings = {}) {
    owner_ = Open({.brokers = brokers});
    settings.emplace("segment.bytes", "1024");
    Must(owner_->admin().CreateTopic({.name = "t",
                                      .replication_factor = brokers,
                                      .durability = Durability::kProcessCrash,
                                      .settings = settings}));
  }
  void Write(int count, char fill = 'v') {
    AppendEach(*owner_, t0_, Strings(static_cast<size_t>(count), std::string(130, fill)));
  }
  void Put(const std::string& key, const std::optional<std::string>& value) {
    Must(Must(owner_->NewProducer())->Append({.topic = "t", .key = key, .value = value}));
  }

  // Backs up over the earlier backup, and compares the result with a backup into an empty
  // directory. Returns the size of the files with this suffix that were not reused.
  uint64_t BackUpAgain(Engine& engine, const std::string& suffix = ".log") {
    const std::string earlier = temp_ / "earlier";
    const std::string fresh = temp_ / "fresh";
    for (const std::string& used : {earlier, fresh}) fs::remove_all(used);
    fs::copy(copy_, earlier, fs::copy_options::recursive | fs::copy_options::create_hard_links);
    const auto before = FilesIn(earlier);
    Must(engine.Backup(copy_));
    EXPECT_TRUE(FilesIn(earlier) == before) << "a file of the earlier backup was written to";
    Must(engine.Backup(fresh));
    EXPECT_TRUE(LogsIn(copy_) == LogsIn(fresh));
    const auto copy = OpenCopy();
    EXPECT_THAT(Must(copy->Verify()).findings, IsEmpty());
    EXPECT_THAT(copy->RecentEvents(), IsEmpty());

    uint64_t copied = 0;
    for (const auto& [name, bytes] : FilesIn(copy_)) {
      std::error_code missing;
      if (name.ends_with(suffix) && (suffix != ".log" || IsSegment(name)) &&
          !fs::equivalent(fs::path(copy_) / name, fs::path(earlier) / name, missing)) {
        copied += bytes.size();
      }
    }
    return copied;
  }
  uint64_t BackUpAgain() { return BackUpAgain(*owner_); }

  void ExpectRefused(Reason reason, const std::string& why) {
    const auto before = FilesIn(copy_);
    EXPECT_THAT(owner_->Backup(copy_), FailsWith(reason, why));
    EXPECT_TRUE(FilesIn(copy_) == before);
  }
  std::unique_ptr<Engine> OpenCopy() const { return Open({.directory = copy_, .read_only = true}); }
  std::string CopyOfSegment(Offset base, BrokerId broker = 1) const {
    return copy_ + SegmentFile(base, ".log", broker).substr(directory_.size());
  }

  const std::string copy_ = temp_ / "copy";
  std::unique_ptr<Engine> owner_;

 private:
  static bool IsSegment(const std::string& name) {
    return name.ends_with(".log") && fs::path(name).stem().string().size() == 20;
  }
  // The batches of each replica, wherever its segments begin.
  static std::map<std::string, std::string> LogsIn(const std::string& directory) {
    std::map<std::string, std::string> logs;
    for (const auto& [name, bytes] : FilesIn(directory)) {
      if (IsSegment(name)) logs[fs::path(name).parent_path()] += bytes;
    }
    return logs;
  }
};

TEST_F(SecondBackup, CopiesOnlyTheNewRecords) {
  Start(3);
  Write(23);
  Must(owner_->Backup(copy_));
  EXPECT_EQ(BackUpAgain(), 0);
  Write(4);
  Must(owner_->admin().ResetOffsets("g", {.topic = "t", .to = OffsetReset::To::kLatest}));
  EXPECT_EQ(BackUpAgain(), 3 * (4 * kBatch));
  Write(3);
  EXPECT_EQ(BackUpAgain(*OpenReadOnly()), 3 * (3 * kBatch));
  Write(2);
  owner_.reset();
  EXPECT_EQ(BackUpAgain(*OpenReadOnly()), 3 * (2 * kBatch));

  const auto restored = Open({.directory = copy_});
  EXPECT_THAT(restored->RecentEvents(), IsEmpty());
  EXPECT_EQ(restored->DescribeBrokers().at(2).directory, copy_ + "/broker-3");
  EXPECT_EQ(Must(restored->admin().DescribeGroup("g")).partitions.at(0).committed, 27);
  AppendEach(*restored, t0_, {"restored"});
  EXPECT_EQ(ValuesIn(*restored, t0_).size(), 33);
}

TEST_F(SecondBackup, JoinsASmallLastSegmentWithWhatFollows) {
  Start(1, {{"segment.bytes", "1000000"}});
  Write(1);
  Must(owner_->Backup(copy_));
  Write(1);
  EXPECT_EQ(BackUpAgain(), 2 * kBatch);
  EXPECT_EQ(fs::file_size(CopyOfSegment(0)), 2 * kBatch);
}

TEST_F(SecondBackup, DropsWhatWasDeletedAndKeepsTheRest) {
  Start(1, {{"retention.bytes", "3000"}});
  Write(23);
  Must(owner_->Backup(copy_));
  Must(owner_->Clean("t"));
  EXPECT_EQ(BackUpAgain(), 0);
  EXPECT_FALSE(fs::exists(CopyOfSegment(0)));
  Must(owner_->admin().DeleteRecords(t0_, 12));
  EXPECT_EQ(BackUpAgain(), 3 * kBatch);
  EXPECT_EQ(BackUpAgain(), 0);
}

TEST_F(SecondBackup, CopiesOnlyTheFirstBatchAgainIfItsStartIsDeleted) {
  Start();
  const std::vector<Record> batch = {{.topic = "t", .value = "secret"},
                                     {.topic = "t", .value = "kept"}};
  Must(Must(owner_->NewProducer())->AppendBatch(batch));
  Write(12);
  Must(owner_->Backup(copy_));
  Must(owner_->admin().DeleteRecords(t0_, 1));
  EXPECT_LT(BackUpAgain(), kSegment);
  EXPECT_EQ(ReadBytes(CopyOfSegment(0)).find("secret"), std::string::npos);
  EXPECT_LT(BackUpAgain(), kBatch);
}

TEST_F(SecondBackup, DoesNotKeepAKeyWhoseTombstoneCameAndWent) {
  Start(1, {{"cleanup.policy", "compact"}, {"delete.retention.ms", "0"}});
  for (const std::string& key : Numbers(10, 40)) Put(key, std::string(128, 'v'));
  Must(owner_->Clean("t"));
  Must(owner_->Backup(copy_));
  Put("22", std::nullopt);
  ASSERT_TRUE(Eventually([&] {
    Put("last", "v");
    Must(owner_->Clean("t"));
    return ValuesIn(*owner_, t0_).size() == 30;
  }));
  EXPECT_LT(BackUpAgain(), 2 * kSegment);
  EXPECT_EQ(ValuesIn(*OpenCopy(), t0_), ValuesIn(*owner_, t0_));
}

TEST_F(SecondBackup, ReusesWhatAnotherLeaderWrote) {
  Start(3);
  Write(12);
  Must(owner_->Backup(copy_));
  Must(
      owner_->StopBroker(Must(owner_->admin().DescribeTopic("t")).partitions.at(0).leader.value()));
  Write(3);
  EXPECT_EQ(BackUpAgain(), 3 * (3 * kBatch));
}

TEST_F(SecondBackup, FollowsALogThatWentBackAndGrewAgainInTheSameEpoch) {
  Start();
  Write(7);
  owner_.reset();
  fs::copy(directory_, temp_ / "older", fs::copy_options::recursive);
  owner_ = Open();
  Write(8, 'a');
  Must(owner_->Backup(copy_));
  owner_.reset();
  fs::remove_all(directory_);
  fs::rename(temp_ / "older", directory_);
  owner_ = Open();
  Write(8, 'b');
  EXPECT_EQ(BackUpAgain(), 2 * kSegment);
  EXPECT_EQ(ValuesIn(*OpenCopy(), t0_), ValuesIn(*owner_, t0_));
}

TEST_F(SecondBackup, FollowsTopicsAndBrokers) {
  Start();
  Must(owner_->admin().CreateTopic({.name = "gone"}));
  Write(10, 'a');
  Must(owner_->Backup(copy_));
  for (const char* topic : {"t", "gone"}) Must(owner_->admin().DeleteTopic(topic));
  Must(owner_->admin().CreateTopic({.name = "t", .settings = {{"segment.bytes", "1024"}}}));
  Write(10, 'b');
  EXPECT_EQ(BackUpAgain(), 2 * kSegment);
  EXPECT_FALSE(fs::exists(copy_ + "/broker-1/gone-0"));

  Must(owner_->AddBroker());
  Must(owner_->admin().SetReplicationFactor("t", 2));
  Must(owner_->AwaitInSync(absl::Seconds(30)));
  EXPECT_EQ(BackUpAgain(), 4 * kSegment);
  EXPECT_EQ(BackUpAgain(), 0);
}

TEST_F(SecondBackup, LearnsHowTheTransactionsInReusedSegmentsEnded) {
  Start();
  const auto aborting = Must(owner_->NewProducer({.transactional_id = "a"}));
  const auto committing = Must(owner_->NewProducer({.transactional_id = "c"}));
  Must(aborting->BeginTransaction());
  Must(committing->BeginTransaction());
  for (int i = 0; i < 10; ++i) {
    Must(aborting->Append({.topic = "t", .value = "aborted"}));
    Must(committing->Append({.topic = "t", .value = "committed"}));
  }
  Must(owner_->Backup(copy_));
  EXPECT_THAT(ValuesIn(*OpenCopy(), t0_), IsEmpty());
  Must(aborting->AbortTransaction());
  Must(committing->CommitTransaction());
  Must(owner_->Clean("t"));
  EXPECT_LT(BackUpAgain(), kBatch);
  EXPECT_EQ(ValuesIn(*Open({.directory = copy_}), t0_), Strings(10, "committed"));
}

TEST_F(SecondBackup, WritesOnlyTheChangedRowsOfAStore) {
  Start();
  const auto rows_of = [](Store& store) {
    std::map<std::string, std::string> rows;
    Must(store.Scan("", [&](std::string_view key, std::string_view value) {
      return rows.emplace(key, value).second;
    }));
    return rows;
  };
  const auto store = Must(owner_->runtime().OpenStore("kept"));
  Must(Must(owner_->runtime().OpenStore("gone"))->Write({{{"key", "value"}}}));
  // More than is compared at one time.
  for (const std::string& key : Numbers(10, 20))
    Must(store->Write({{{key, std::string(1 << 20, key.back())}}}));
  Must(owner_->Backup(copy_));
  // The first backup can leave its rows in RocksDB's log, which the second turns into a table.
  BackUpAgain();

  fs::remove_all(directory_ + "/stores/gone");
  Must(store->Write(
      {{{"10", std::nullopt}, {"14", "changed"}, {"19", std::nullopt}, {"2", "new"}}}));
  EXPECT_EQ(BackUpAgain(*owner_, ".sst"), 0);
  uint64_t logged = 0;
  for (const auto& [name, bytes] : FilesIn(copy_ + "/stores/kept"))
    logged += name.ends_with(".log") ? bytes.size() : 0;
  EXPECT_LT(logged, 1 << 20);
  EXPECT_FALSE(fs::exists(copy_ + "/stores/gone"));
  EXPECT_TRUE(rows_of(*Must(Open({.directory = copy_})->runtime().OpenStore("kept"))) ==
              rows_of(*store));
}

TEST_F(SecondBackup, CopiesAgainWhatIsDamagedInTheEarlierOne) {
  Start(2);
  Write(30);
  Must(Must(owner_->runtime().OpenStore("state"))->Write({{{"key", "value"}}}));
  Must(owner_->Backup(copy_));
  FlipByte(CopyOfSegment(0), 100);
  // A batch's epoch, which its checksum does not cover.
  FlipByte(CopyOfSegment(10, 2), 15);
  fs::resize_file(CopyOfSegment(20), kBatch);
  WriteBytes(copy_ + "/stores/state/CURRENT", "damaged");
  fs::remove(copy_ + "/cluster.layout");
  fs::remove_all(copy_ + "/broker-1/metadata");
  EXPECT_EQ(BackUpAgain(), 2 * (3 * kSegment));
  EXPECT_EQ(Must(Must(Open({.directory = copy_})->runtime().OpenStore("state"))->Get("key")),
            "value");
}

TEST_F(SecondBackup, NeverTradesRecordsForDamageInTheSource) {
  Start();
  Write(10);
  Must(owner_->Backup(copy_));
  const Strings values = ValuesIn(*owner_, t0_);
  FlipByte(SegmentFile(0), 100);
  EXPECT_OK(owner_->Backup(copy_));
  EXPECT_EQ(ValuesIn(*OpenCopy(), t0_), values);

  // Without its last batch, the source's segment cannot be compared.
  FlipByte(SegmentFile(0), kSegment - 10);
  ExpectRefused(Reason::kIoError, "it has records that a new one would lack: offsets 0 to 0");
  Must(owner_->StopBroker(1));
  ExpectRefused(Reason::kIoError, "would lack: all of t-0");
}

TEST_F(SecondBackup, NamesDamageInNewRecordsAndCopiesThemOnceMended) {
  Start();
  Write(5);
  Must(owner_->Backup(copy_));
  Write(10);
  FlipByte(SegmentFile(5), kBatch + 100);
  for (int round = 0; round < 2; ++round)
    EXPECT_THAT(owner_->Backup(copy_), FailsWith(Reason::kCorruption, "except for offsets 6 to 6"));
  FlipByte(SegmentFile(5), kBatch + 100);
  EXPECT_EQ(BackUpAgain(), 2 * kBatch);
}

TEST_F(SecondBackup, ThatIsCancelledLeavesTheEarlierOneAsItWas) {
  Start();
  Write(10);
  Must(owner_->Backup(copy_));
  WriteBytes(copy_ + "/notes", "mine");
  const auto before = FilesIn(copy_);
  Write(10);
  for (const bool at_the_end : {false, true}) {
    const auto go_on = [&](uint64_t done, uint64_t total) { return at_the_end && done < total; };
    EXPECT_THAT(owner_->Backup(copy_, go_on), FailsWith(Reason::kClosed, "interrupted"));
    EXPECT_TRUE(FilesIn(copy_) == before);
  }
  EXPECT_EQ(BackUpAgain(), 2 * kSegment);
  EXPECT_EQ(ReadBytes(copy_ + "/notes"), "mine");
}

TEST_F(SecondBackup, DoesNotReplaceAnotherClustersBackup) {
  Start();
  Must(Open({.directory = temp_ / "other"})->Backup(copy_));
  ExpectRefused(Reason::kForeignDirectory, "a backup of another cluster");
  WriteBytes(copy_ + "/inlog.backup", "damaged");
  ExpectRefused(Reason::kForeignDirectory, "inlog.backup is damaged");
}

TEST_F(SecondBackup, DoesNotReplaceOneThatWasRestored) {
  Start();
  Must(owner_->Backup(copy_));
  const std::string mark = ReadBytes(copy_ + "/inlog.backup");
  auto restored = Open({.directory = copy_});
  AppendEach(*restored, t0_, {"only here"});
  EXPECT_THAT(owner_->Backup(copy_), FailsWith(Reason::kDirectoryLocked, "copy"));
  restored.reset();
  ExpectRefused(Reason::kForeignDirectory, "opened for writing");
  // As a release that does not know the mark leaves it.
  WriteBytes(copy_ + "/inlog.backup", mark);
  ExpectRefused(Reason::kForeignDirectory, "opened for writing");
  EXPECT_THAT(ValuesIn(*OpenCopy(), t0_), ElementsAre("only here"));
}

TEST_F(SecondBackup, DoesNotReplaceOneOfAnotherRelease) {
  Start();
  Must(owner_->Backup(copy_));
  const std::string format = ReadBytes(copy_ + "/inlog.format");
  WriteBytes(copy_ + "/inlog.format", "inlog 99\n");
  ExpectRefused(Reason::kUnsupportedFormat, "version 99");
  WriteBytes(copy_ + "/inlog.format", format);
  fs::remove(copy_ + "/inlog.backup");
  ExpectRefused(Reason::kForeignDirectory, "an earlier release");
}

TEST_F(SecondBackup, CanBeMadeOfABackup) {
  Start();
  const std::string near = temp_ / "near";
  Write(10);
  Must(owner_->Backup(near));
  Must(Open({.directory = near, .read_only = true})->Backup(copy_));
  Write(5);
  Must(owner_->Backup(near));
  EXPECT_EQ(BackUpAgain(*Open({.directory = near, .read_only = true})), kSegment);
}

// Backs up 30 records and a store to /copy, and then changes both. `fault` is aimed at the second
// backup. Returns whether that succeeded.
bool BackUpTwice(testing::Simulation& sim, const std::function<void()>& fault) {
  Must(sim.engine().admin().CreateTopic(
      {.name = "t", .replication_factor = 2, .settings = {{"segment.bytes", "1024"}}}));
  const auto write = [&](int from, int to) {
    AppendEach(sim.engine(), kT0, Numbers(from, to));
    Must(Must(sim.engine().runtime().OpenStore("s"))->Write({{{"end", std::to_string(to)}}}));
  };
  write(0, 30);
  Must(sim.engine().Backup("/copy"));
  write(30, 35);
  fault();
  const bool finished = sim.engine().Backup("/copy").ok();
  sim.disk().Heal();
  return finished;
}

// Restores /copy, and returns how many records it has.
int RestoreWhole(testing::Simulation& sim) {
  sim.engine_options().directory = "/copy";
  sim.engine_options().create_if_missing = false;
  sim.Reopen();
  const int end = std::stoi(Must(Must(sim.engine().runtime().OpenStore("s"))->Get("end")).value());
  EXPECT_EQ(ValuesIn(sim.engine(), kT0), Numbers(0, end));
  EXPECT_THAT(sim.engine().RecentEvents(), IsEmpty());
  for (const std::string& path : sim.disk().Files("/copy", ""))
    EXPECT_EQ(path.find("next-backup"), std::string::npos) << path;
  return end;
}

TEST(SecondBackupInSimulation, APowerCutLeavesTheEarlierOneOrTheNewOne) {
  std::set<int> ends;
  bool finished = false;
  for (int64_t skip = 0; !finished && !HasFailure(); ++skip) {
    SCOPED_TRACE(skip);
    testing::Simulation sim({.seed = static_cast<uint64_t>(skip), .brokers = 2});
    finished = BackUpTwice(sim, [&] {
      sim.PowerCutAt({.path = "/copy", .op = testing::DiskOp::kChange, .skip = skip});
    });
    sim.PowerCut(testing::Unsynced::kLost);
    const int end = RestoreWhole(sim);
    EXPECT_TRUE(end == 35 || !finished);
    if (!finished) ends.insert(end);
  }
  EXPECT_THAT(ends, ElementsAre(30, 35));
}

TEST(SecondBackupInSimulation, AFailedCallLeavesTheEarlierOneOrTheNewOne) {
  std::set<int> ends;
  // Reads too, and a failed link, after which the backup copies the segment and succeeds.
  for (int64_t skip = 0; skip < 450 && !HasFailure(); ++skip) {
    SCOPED_TRACE(skip);
    testing::Simulation sim({.seed = static_cast<uint64_t>(skip), .brokers = 2});
    const bool finished =
        BackUpTwice(sim, [&] { sim.disk().Fail({.path = "/copy", .skip = skip}, 1); });
    sim.PowerCut();
    const int end = RestoreWhole(sim);
    EXPECT_TRUE(end == 35 || !finished);
    if (!finished) ends.insert(end);
  }
  EXPECT_THAT(ends, ElementsAre(30, 35));
}

TEST(SecondBackupInSimulation, AFullDiskLeavesTheEarlierOne) {
  testing::Simulation sim({.brokers = 2});
  Strings before;
  EXPECT_FALSE(BackUpTwice(sim, [&] {
    before = sim.disk().Files("/copy", "");
    sim.disk().Fill("/copy", 1000);
  }));
  EXPECT_EQ(sim.disk().Files("/copy", ""), before);
  EXPECT_EQ(RestoreWhole(sim), 30);
}

}  // namespace
}  // namespace inlog::test
