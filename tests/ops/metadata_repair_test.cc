// Repair makes the metadata again, from what is left of it and from the logs.
#include "ops/repair_fixture.h"

namespace inlog::test {
namespace {

namespace fs = std::filesystem;
using ::testing::Contains;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using Kind = Finding::Kind;

TEST_F(Repairs, LostMetadataIsMadeAgainFromTheLogs) {
  for (const int32_t brokers : {1, 3}) {
    for (const Strings& lost :
         {Strings{"metadata"}, Strings{"metadata", "t-0/partition.metadata"},
          Strings{"metadata", "../cluster.layout", "../inlog.format", "broker.identity"},
          Strings{"metadata", "synced-marks", "t-0/leader-epoch-checkpoint"},
          Strings{"metadata", "../cluster.layout", "../inlog.format", "broker.identity",
                  "synced-marks"}}) {
      SCOPED_TRACE(absl::StrFormat("%d brokers without %s", brokers, lost.back()));
      fs::remove_all(directory_);
      Fill(brokers);
      {
        const auto engine = Open();
        Must(engine->admin().DeleteRecords(t0_, 14));
        Must(engine->admin().CreateTopic({.name = "with-a-dash-1", .partitions = 3}));
        AppendEach(*engine, {"with-a-dash-1", 2}, {"x"});
      }
      for (BrokerId id = 1; id <= brokers; ++id) {
        for (const std::string& name : lost)
          fs::remove_all(absl::StrFormat("%s/broker-%d/%s", directory_, id, name));
      }
      ASSERT_FALSE(Engine::Open({.directory = directory_}).ok());
      const RepairReport report = Repaired();
      EXPECT_THAT(report.actions, Contains("recovered topic with-a-dash-1 with 3 partition(s)"));
      EXPECT_THAT(report.remaining, IsEmpty());
      ExpectSound(Without(0, 14));
      const auto engine = Open();
      EXPECT_EQ(Must(engine->admin().DescribeTopic("t")).replication_factor, brokers);
      AppendEach(*engine, {"with-a-dash-1", 2}, {"y"});
      EXPECT_THAT(ValuesIn(*engine, {"with-a-dash-1", 2}), ElementsAre("x", "y"));
    }
  }
}

TEST_F(Repairs, OneCopyOfTheMetadataKeepsOffsetsAndSettings) {
  Fill(3);
  Must(Open()->admin().ResetOffsets("g",
                                    {.topic = "t", .to = OffsetReset::To::kOffset, .offset = 7}));
  for (const char* lost : {"/broker-1/metadata", "/broker-3/metadata"})
    fs::remove_all(directory_ + lost);
  EXPECT_THAT(Repaired().remaining, IsEmpty());
  ExpectSound(values_);
  const auto engine = Open();
  EXPECT_EQ(Must(engine->admin().DescribeGroup("g")).partitions.at(0).committed, 7);
  EXPECT_EQ(Must(engine->admin().DescribeTopic("t")).settings.at("segment.bytes"), "1024");
}

// Cuts RocksDB's journal, which holds the changes since the engine was last opened.
// Returns whether it was longer.
bool LoseLastChanges(const std::string& broker_directory, uintmax_t bytes_kept = 40) {
  bool cut = false;
  for (const fs::directory_entry& file : fs::directory_iterator(broker_directory + "/metadata")) {
    if (file.path().extension() != ".log" || file.file_size() <= bytes_kept) continue;
    fs::resize_file(file, bytes_kept);
    cut = true;
  }
  return cut;
}

TEST_F(Repairs, MetadataThatWasCutShortIsRefusedAndFilledIn) {
  Fill();
  {
    const auto engine = Open();
    Must(engine->admin().CreateTopic({.name = "u"}));
    AppendEach(*engine, {"u", 0}, {"new"});
  }
  LoseLastChanges(directory_ + "/broker-1");
  for (const bool read_only : {false, false, true}) {
    EXPECT_THAT(Engine::Open({.directory = directory_, .read_only = read_only}),
                FailsWith(Reason::kCorruption, "lost its last changes"));
  }
  EXPECT_THAT(Repaired().actions, ElementsAre(HasSubstr("the writes before the damage were saved"),
                                              HasSubstr("lost+found/metadata"),
                                              HasSubstr("so it was filled in from the logs"),
                                              "recovered topic u with 1 partition(s)"));
  ExpectSound(values_);
  const auto engine = Open();
  EXPECT_THAT(ValuesIn(*engine, {"u", 0}), ElementsAre("new"));
  EXPECT_EQ(Must(engine->admin().DescribeTopic("t")).settings.at("segment.bytes"), "1024");
}

TEST_F(Repairs, OneCopyThatWasCutShortIsOutvoted) {
  Fill(3);
  LoseLastChanges(directory_ + "/broker-1");
  EXPECT_THAT(Findings(), ElementsAre(IsFinding(Kind::kDerivedFile, 0, true, "broker-1/metadata")));
  EXPECT_EQ(ValuesIn(*Open(), t0_), values_);
  ExpectSound(values_);
}

// Cuts every copy of the metadata, in a copy of `whole`, at each of its changes in turn.
void ForEachCut(const std::string& whole, const std::string& directory, int32_t brokers,
                const std::function<void()>& check) {
  // Each of RocksDB's records is longer than the step.
  for (uintmax_t kept = 0; !::testing::Test::HasFailure(); kept += 20) {
    SCOPED_TRACE(kept);
    fs::remove_all(directory);
    fs::copy(whole, directory, fs::copy_options::recursive);
    bool cut = false;
    for (BrokerId id = 1; id <= brokers; ++id)
      cut |= LoseLastChanges(absl::StrFormat("%s/broker-%d", directory, id), kept);
    if (!cut) return;
    check();
  }
}

TEST_F(Repairs, ATopicThatWasMadeAgainAndGrownOutlivesEveryCutOfTheMetadata) {
  Fill();
  {
    const auto engine = Open();
    Must(engine->admin().DeleteTopic("t"));
    Must(engine->admin().CreateTopic({.name = "t", .partitions = 2}));
    AppendEach(*engine, t0_, {"new"});
    Must(engine->admin().AddPartitions("t", 3));
    fs::copy(directory_, temp_ / "crashed", fs::copy_options::recursive);
  }
  fs::rename(directory_, temp_ / "closed");
  for (const char* whole : {"closed", "crashed"}) {
    SCOPED_TRACE(whole);
    ForEachCut(temp_ / whole, directory_, 1, [&] {
      Engine::Open({.directory = directory_}).IgnoreError();
      EXPECT_THAT(Repaired().remaining, IsEmpty());
      ExpectSound({"new"});
      EXPECT_EQ(Must(Open()->admin().DescribeTopic("t")).partitions.size(), 3);
    });
  }
}

TEST_F(Repairs, RecordsThatWereMovedThereAndBackOutliveEveryCutOfTheMetadata) {
  Must(Open({.brokers = 2})->admin().CreateTopic({.name = "t", .replica_assignment = {{1}}}));
  {
    const auto engine = Open();
    for (const BrokerId broker : {2, 1}) {
      Must(engine->admin().MoveReplicas(t0_, {broker}));
      Must(engine->AwaitInSync(absl::Seconds(30)));
      AppendEach(*engine, t0_, {std::to_string(broker)});
    }
    Must(engine->Verify());  // It waits for the move's last step.
    fs::copy(directory_, temp_ / "crashed", fs::copy_options::recursive);
  }
  ForEachCut(temp_ / "crashed", directory_, 2, [&] {
    Engine::Open({.directory = directory_}).IgnoreError();
    EXPECT_THAT(Repaired().remaining, IsEmpty());
    EXPECT_THAT(ValuesIn(*Open(), t0_), ElementsAre("2", "1"));
  });
  const std::string batches = ReadBytes(SegmentFile(0)).substr(0, 2 * kBatchBytes);
  ForEachCut(temp_ / "crashed", directory_, 2, [&] {
    Open({.open_without_majority = true});
    // It may have carried out the first move again.
    const BrokerId holder = fs::exists(SegmentFile(0)) ? 1 : 2;
    EXPECT_THAT(ReadBytes(SegmentFile(0, ".log", holder)), ::testing::StartsWith(batches));
  });
}

TEST_F(Repairs, OpeningRemovesNoRecordEvenIfTheRecoveryPointsAreLostToo) {
  Fill();
  {
    const auto engine = Open();
    Must(engine->admin().DeleteTopic("t"));
    Must(engine->admin().CreateTopic({.name = "t"}));
    AppendEach(*engine, t0_, {"n"});
  }
  fs::rename(directory_, temp_ / "whole");
  fs::remove(temp_ / "whole/broker-1/synced-marks");
  ForEachCut(temp_ / "whole", directory_, 1, [&] {
    Engine::Open({.directory = directory_}).IgnoreError();
    EXPECT_EQ(fs::file_size(SegmentFile(0)), size_t{kBatchBytes});
  });
}

TEST_F(Repairs, CopiesAndStrangersAreNamedAndLeftAlone) {
  Fill();
  const std::string home = directory_ + "/broker-1/";
  for (const char* name : {"a-copy-0", "t-1", "t-26"}) fs::copy(home + "t-0", home + name);
  AppendEach(*Open(), t0_, {"later"});
  {
    const auto other = Open({.directory = temp_ / "other"});
    Must(other->admin().CreateTopic({.name = "u"}));
    AppendEach(*other, {"u", 0}, {"foreign"});
  }
  fs::copy(temp_ / "other/broker-1/u-0", home + "u-0");
  Strings values = values_;
  values.emplace_back("later");
  const auto unknown = [](const char* name) {
    return IsFinding(Kind::kUnknownLog, 1, false, name);
  };
  const RepairReport report = Repaired();
  EXPECT_THAT(report.actions, IsEmpty());
  EXPECT_THAT(report.remaining,
              ElementsAre(unknown("a-copy-0"), unknown("t-1"), unknown("t-26"), unknown("u-0")));
  EXPECT_EQ(Must(Open()->Verify()).findings.size(), 4);

  fs::remove_all(home + "u-0");
  const auto copies = ElementsAre(unknown("a-copy-0"), unknown("t-1"), unknown("t-26"));
  LoseLastChanges(home, 0);
  EXPECT_THAT(Repaired().remaining, copies);
  fs::remove_all(home + "metadata");
  EXPECT_THAT(Repaired().remaining, copies);
  const auto engine = Open();
  EXPECT_THAT(Must(engine->admin().ListTopics()), ElementsAre("t"));
  EXPECT_EQ(Must(engine->admin().DescribeTopic("t")).partitions.size(), 1);
  EXPECT_EQ(ValuesIn(*engine, t0_), values);
}

TEST_F(Repairs, EmptyPartitionsPastALostOneComeBack) {
  {
    const auto engine = Open();
    Must(engine->admin().CreateTopic({.name = "t", .partitions = 5}));
    AppendEach(*engine, {"t", 3}, {"x"});
  }
  for (const char* lost : {"/broker-1/metadata", "/broker-1/t-1"})
    fs::remove_all(directory_ + lost);
  EXPECT_THAT(Repaired().remaining, IsEmpty());
  EXPECT_EQ(Must(Open()->admin().DescribeTopic("t")).partitions.size(), 5);
}

TEST_F(Repairs, ATopicThatWasMadeAgainBeatsTheOneThatAStaleCopyKnows) {
  Fill(3);
  fs::rename(directory_ + "/broker-3", temp_ / "away");
  {
    const auto engine = Open();
    Must(engine->admin().DeleteTopic("t"));
    Must(engine->admin().CreateTopic({.name = "t", .replica_assignment = {{1, 2}}}));
    Must(Must(engine->NewProducer())->Append({.topic = "t", .value = "new", .timestamp_ms = 5}));
  }
  fs::rename(temp_ / "away", directory_ + "/broker-3");
  for (const char* lost : {"/broker-1/metadata", "/broker-2/metadata"})
    fs::remove_all(directory_ + lost);
  EXPECT_THAT(Repaired().actions, Contains(HasSubstr("broker-3/lost+found/t-0")));
  ExpectSound({"new"});
}

TEST_F(Repairs, ATopicThatWasMadeAgainComesBackWithoutItsNamesake) {
  for (const bool all_is_lost : {false, true}) {
    fs::remove_all(directory_);
    Fill(3);
    {
      const auto engine = Open();
      if (all_is_lost) Must(engine->StopBroker(1));
      Must(engine->admin().DeleteTopic("t"));
      Must(engine->admin().CreateTopic(
          {.name = "t",
           .settings = {{"message.timestamp.after.max.ms", std::to_string(INT64_MAX)}},
           .replica_assignment = {{2}}}));
      Must(Must(engine->NewProducer())
               ->Append({.topic = "t", .value = "new", .timestamp_ms = int64_t{1} << 50}));
    }
    for (const char* broker : {"/broker-1", "/broker-2", "/broker-3"}) {
      LoseLastChanges(directory_ + broker);
      if (all_is_lost) fs::remove_all(directory_ + broker + "/metadata");
    }
    EXPECT_THAT(Repaired().actions,
                Contains(HasSubstr("broker-1/lost+found/t-0")).Times(all_is_lost ? 1 : 0));
    ExpectSound({"new"});
    EXPECT_EQ(Must(Open()->admin().DescribeTopic("t")).replication_factor, 1);
  }
}

TEST_F(Repairs, OneThatFailsSaysWhatItHadDone) {
  Fill();
  fs::remove_all(directory_ + "/broker-1/metadata");
  EXPECT_THAT(Repair({.directory = directory_, .topic = "typo"}),
              FailsWith(Reason::kUnknownTopic, "committed offsets and topic settings are lost"));
}

TEST_F(Repairs, LeavesAloneWhatIsNotItsOwn) {
  EXPECT_THAT(Repair({.directory = directory_}), FailsWith(Reason::kNotFound, "missing"));
  fs::create_directories(directory_ + "/t-0");
  EXPECT_THAT(Repair({.directory = directory_}), FailsWith(Reason::kForeignDirectory, "t-0"));
  EXPECT_EQ(FilesIn(directory_).size(), 1);
  fs::remove_all(directory_);
  const auto engine = Open();
  EXPECT_THAT(Repair({.directory = directory_}),
              FailsWith(Reason::kDirectoryLocked, "this process"));
}

}  // namespace
}  // namespace inlog::test
