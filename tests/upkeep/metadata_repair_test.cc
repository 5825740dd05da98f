// Repair makes the metadata again, from what is left of it and from the logs.
#include "upkeep/repair_fixture.h"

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
         {Strings{"metadata"}, Strings{"metadata/CURRENT", "t-0/partition.metadata"},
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
  EXPECT_THAT(Repaired().actions, ElementsAre(HasSubstr("lost its last changes"),
                                              "recovered topic u with 1 partition(s)"));
  ExpectSound(values_);
  const auto engine = Open();
  EXPECT_THAT(ValuesIn(*engine, {"u", 0}), ElementsAre("new"));
  EXPECT_EQ(Must(engine->admin().DescribeTopic("t")).settings.at("segment.bytes"), "1024");
}

TEST_F(Repairs, OneCopyThatWasCutShortIsOutvoted) {
  Fill(3);
  LoseLastChanges(directory_ + "/broker-1");
  ExpectSound(values_);
}

TEST_F(Repairs, ALogThatTheMetadataLostInACrashIsFoundAndAdopted) {
  Fill();
  {
    const auto engine = Open();
    Must(engine->admin().AddPartitions("t", 2));
    AppendEach(*engine, kT1, {"new"});
    // Which marks the log.
    Must(engine->StopBroker(1));
    Must(engine->StartBroker(1));
    fs::create_directory(directory_ + "/broker-1/notes-1");
    fs::copy(directory_, temp_ / "crashed", fs::copy_options::recursive);
  }
  directory_ = temp_ / "crashed";
  LoseLastChanges(directory_ + "/broker-1");
  const auto found = ElementsAre(IsFinding(Kind::kUnknownLog, 1, true, "broker-1/t-1"));
  EXPECT_THAT(Findings(), found);
  EXPECT_THAT(Must(Open()->Verify()).findings, found);
  EXPECT_THAT(Repaired().actions, Contains("recovered topic t with 2 partition(s)"));
  EXPECT_THAT(Findings(), IsEmpty());
  EXPECT_EQ(ValuesIn(*Open(), t0_), values_);
  EXPECT_THAT(ValuesIn(*Open(), kT1), ElementsAre("new"));
}

TEST_F(Repairs, NoRecordIsLostWhereverTheMetadataIsCut) {
  Fill();
  {
    const auto engine = Open();
    Must(engine->admin().DeleteTopic("t"));
    Must(engine->admin().CreateTopic({.name = "t", .partitions = 2}));
    AppendEach(*engine, t0_, {"new"});
  }
  fs::rename(directory_, temp_ / "whole");
  // Each of RocksDB's records is longer than the step.
  for (uintmax_t kept = 0;; kept += 20) {
    SCOPED_TRACE(kept);
    fs::remove_all(directory_);
    fs::copy(temp_ / "whole", directory_, fs::copy_options::recursive);
    if (!LoseLastChanges(directory_ + "/broker-1", kept)) break;
    EXPECT_THAT(Repaired().remaining, IsEmpty());
    ExpectSound({"new"});
    EXPECT_EQ(Must(Open()->admin().DescribeTopic("t")).partitions.size(), 2);
  }
}

TEST_F(Repairs, OpeningAfterACrashRemovesNoTopicWhoseLastRowWasLost) {
  {
    const auto engine = Open();
    Must(engine->admin().CreateTopic({.name = "t", .partitions = 2}));
    AppendEach(*engine, t0_, {"new"});
    // Which marks the log.
    Must(engine->StopBroker(1));
    Must(engine->StartBroker(1));
    fs::copy(directory_, temp_ / "crashed", fs::copy_options::recursive);
  }
  for (uintmax_t kept = 0;; kept += 20) {
    SCOPED_TRACE(kept);
    fs::remove_all(directory_);
    fs::copy(temp_ / "crashed", directory_, fs::copy_options::recursive);
    if (!LoseLastChanges(directory_ + "/broker-1", kept + 40)) break;
    Open();
    EXPECT_THAT(Repaired().remaining, IsEmpty());
    EXPECT_THAT(ValuesIn(*Open(), t0_), ElementsAre("new"));
    EXPECT_EQ(Must(Open()->admin().DescribeTopic("t")).partitions.size(), 2);
  }
}

TEST_F(Repairs, CopiesAndStrangersAreNamedAndLeftAlone) {
  Fill();
  const std::string home = directory_ + "/broker-1/";
  for (const char* name : {"a-copy-0", "t-26"}) fs::copy(home + "t-0", home + name);
  AppendEach(*Open(), t0_, {"later"});
  {
    const auto other = Open({.directory = temp_ / "other"});
    Must(other->admin().CreateTopic({.name = "u"}));
    AppendEach(*other, {"u", 0}, {"foreign"});
  }
  fs::copy(temp_ / "other/broker-1/u-0", home + "u-0");
  Strings values = values_;
  values.emplace_back("later");
  const auto copy = IsFinding(Kind::kUnknownLog, 1, false, "a copy of another topic's");
  const auto stranger = IsFinding(Kind::kUnknownLog, 1, false, "no broker has a record");
  RepairReport report = Repaired();
  EXPECT_THAT(report.actions, IsEmpty());
  EXPECT_THAT(report.remaining, ElementsAre(copy, stranger, stranger));

  fs::remove_all(home + "u-0");
  LoseLastChanges(home, 0);
  EXPECT_THAT(Repaired().remaining, ElementsAre(copy, stranger));
  fs::remove_all(home + "t-26");
  fs::remove_all(home + "metadata");
  EXPECT_THAT(Repaired().remaining, ElementsAre(copy));
  const auto engine = Open();
  EXPECT_THAT(Must(engine->admin().ListTopics()), ElementsAre("t"));
  EXPECT_EQ(Must(engine->admin().DescribeTopic("t")).partitions.size(), 1);
  EXPECT_EQ(ValuesIn(*engine, t0_), values);
}

TEST_F(Repairs, AdoptingALogChangesNoOtherPartition) {
  Fill(3);
  const auto state = [&] { return Must(Open()->admin().DescribeTopic("t")).partitions.at(0); };
  {
    const auto engine = Open();
    Must(engine->admin().CreateTopic({.name = "u", .replica_assignment = {{1}}}));
    AppendEach(*engine, {"u", 0}, {"forgotten"});
  }
  // As if the metadata had forgotten it.
  for (const char* name : {"u-0", "synced-marks"})
    fs::copy(directory_ + "/broker-1/" + name, temp_ / name);
  Must(Open()->admin().DeleteTopic("u"));
  for (const char* name : {"u-0", "synced-marks"})
    fs::copy(temp_ / name, directory_ + "/broker-1/" + name,
             fs::copy_options::overwrite_existing | fs::copy_options::recursive);
  const LeaderEpoch before = state().leader_epoch;
  EXPECT_THAT(Repaired({.topic = "t"}).actions, IsEmpty());
  EXPECT_THAT(Repaired().actions, Contains("recovered topic u with 1 partition(s)"));
  EXPECT_LT(state().leader_epoch, before + 10);
  EXPECT_THAT(ValuesIn(*Open(), {"u", 0}), ElementsAre("forgotten"));
}

TEST_F(Repairs, ATopicThatWasMadeAgainBeatsTheOneThatAStaleCopyKnows) {
  Fill(3);
  fs::rename(directory_ + "/broker-3", temp_ / "away");
  {
    const auto engine = Open();
    Must(engine->admin().DeleteTopic("t"));
    Must(engine->admin().CreateTopic({.name = "t", .replica_assignment = {{1, 2}}}));
    Must(Must(engine->NewProducer())
             ->Append({.topic = "t", .value = "new", .timestamp_ms = int64_t{1} << 50}));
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
      Must(engine->admin().CreateTopic({.name = "t", .replica_assignment = {{2}}}));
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
