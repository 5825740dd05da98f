// Verify names each kind of damage, and Repair deals with it.
#include "support/directory_fixture.h"

namespace inlog::test {
namespace {

namespace fs = std::filesystem;
using ::testing::Contains;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using Kind = Finding::Kind;

MATCHER_P4(IsFinding, kind, broker, repairable, words, "") {
  *result_listener << arg.message;
  return arg.kind == kind && arg.broker == broker && arg.repairable == repairable &&
         arg.message.find(words) != std::string::npos;
}

// t-0 has 50 batches, 14 to a segment.
class Repairs : public DirectoryTest {
 protected:
  void Fill(int32_t brokers = 1) {
    const auto engine = Open({.brokers = brokers});
    Must(engine->admin().CreateTopic(
        {.name = "t",
         .replication_factor = brokers,
         .settings = {{"segment.bytes", "1024"}, {"index.interval.bytes", "200"}}}));
    AppendEach(*engine, t0_, values_);
  }
  std::vector<Finding> Findings() const { return Must(OpenReadOnly()->Verify()).findings; }
  RepairReport Repaired(RepairOptions options = {}) const {
    options.directory = directory_;
    return Must(Repair(options));
  }
  void ExpectSound(const Strings& values) const {
    EXPECT_THAT(Findings(), IsEmpty());
    const auto engine = Open();
    EXPECT_EQ(ValuesIn(*engine, t0_), values);
    EXPECT_OK(engine->Scrub());
    EXPECT_THAT(engine->RecentEvents(), IsEmpty());
  }
  Strings Without(Offset start, Offset end) const {
    Strings kept = values_;
    kept.erase(kept.begin() + start, kept.begin() + end);
    return kept;
  }

  const Strings values_ = [] {
    Strings values;
    for (char value = 'A'; values.size() < 50; ++value) values.emplace_back(1, value);
    return values;
  }();
};

TEST_F(Repairs, ASoundDirectoryIsCounted) {
  Fill(2);
  const VerifyReport report = Must(OpenReadOnly()->Verify({.decode = true}));
  EXPECT_THAT(report.findings, IsEmpty());
  EXPECT_EQ(std::tie(report.partitions, report.replicas, report.records, report.bytes),
            std::tuple(1, 2, 100, 100 * kBatchBytes));
  EXPECT_THAT(OpenReadOnly()->Verify({.topic = "u"}), FailsWith(Reason::kUnknownTopic, "\"u\""));
  EXPECT_THAT(Repaired().actions, IsEmpty());
}

TEST_F(Repairs, EveryByteOfASegmentAndItsIndexesIsChecked) {
  Fill();
  const auto engine = Open();
  for (const char* suffix : {".log", ".index", ".timeindex"}) {
    const std::string path = SegmentFile(14, suffix);
    ASSERT_GT(fs::file_size(path), 0);
    for (size_t position = 0; position < fs::file_size(path); ++position) {
      FlipByte(path, position);
      const std::vector<Finding> findings = Must(engine->Verify()).findings;
      FlipByte(path, position);
      ASSERT_EQ(findings.size(), 1) << path << " at " << position;
      EXPECT_THAT(findings[0].message, HasSubstr(path));
      if (findings[0].kind != Kind::kRecords) continue;
      const auto offset = static_cast<Offset>(14 + (position / kBatchBytes));
      EXPECT_EQ(findings[0].offsets, (OffsetRange{offset, offset + 1})) << position;
    }
  }
}

TEST_F(Repairs, BothHalvesOfALargeSegmentAreChecked) {
  constexpr size_t kRecords = 2200;
  {
    const auto engine = Open();
    Must(engine->admin().CreateTopic({.name = "t", .durability = Durability::kProcessCrash}));
    AppendEach(*engine, t0_, Strings(kRecords, std::string(500, 'v')));
  }
  const VerifyReport sound = Must(OpenReadOnly()->Verify());
  EXPECT_THAT(sound.findings, IsEmpty());
  EXPECT_EQ(sound.records, kRecords);
  ASSERT_EQ(sound.bytes, fs::file_size(SegmentFile(0)));

  const auto findings_after_flipping = [&](const std::string& path, size_t position) {
    FlipByte(path, position);
    std::vector<Finding> findings = Findings();
    FlipByte(path, position);
    return findings;
  };
  // The halves meet at an indexed batch, and every eighth is one.
  for (Offset offset = 1088; offset < 1112; ++offset) {
    const size_t position = (static_cast<size_t>(offset) * (sound.bytes / kRecords)) + 100;
    const std::vector<Finding> findings = findings_after_flipping(SegmentFile(0), position);
    ASSERT_EQ(findings.size(), 1) << offset;
    EXPECT_EQ(findings[0].offsets, (OffsetRange{offset, offset + 1}));
  }
  const std::string index = SegmentFile(0, ".index");
  for (size_t position = (fs::file_size(index) / 2) - 24;
       position < (fs::file_size(index) / 2) + 24; ++position) {
    EXPECT_THAT(findings_after_flipping(index, position),
                ElementsAre(IsFinding(Kind::kDerivedFile, 1, true, ".index")))
        << position;
  }
}

TEST_F(Repairs, DamageJustBeforeABatchThatIsCutShortIsFound) {
  Fill(2);
  const auto engine = Open();
  FlipByte(SegmentFile(0), (12 * kBatchBytes) + 30);
  fs::resize_file(SegmentFile(0), (14 * kBatchBytes) - 4);
  EXPECT_THAT(Must(engine->Verify()).findings,
              Contains(IsFinding(Kind::kRecords, 1, true, "offsets 12 to 13")));
}

TEST_F(Repairs, ReplicasHealOneAnother) {
  Fill(3);
  FlipByte(SegmentFile(0, ".log", 1), (2 * kBatchBytes) + 30);
  fs::remove(SegmentFile(14, ".log", 2));
  fs::resize_file(SegmentFile(14, ".log", 3), 100);
  const auto before = FilesIn(directory_);
  EXPECT_THAT(Findings(), ElementsAre(IsFinding(Kind::kRecords, 1, true, "offsets 2 to 2"),
                                      IsFinding(Kind::kRecords, 2, true, "offsets 14 to 27"),
                                      IsFinding(Kind::kRecords, 3, true, "offsets 15 to 27")));
  EXPECT_EQ(FilesIn(directory_), before);
  const RepairReport report = Repaired({.give_up = true});
  EXPECT_THAT(report.actions, Contains(HasSubstr("healed")).Times(3));
  EXPECT_THAT(report.given_up, IsEmpty());
  ExpectSound(values_);
}

TEST_F(Repairs, IndexesStrayBytesAndHeadersNeedNoReplica) {
  Fill();
  FlipByte(SegmentFile(0), (3 * kBatchBytes) + 7);
  FlipByte(SegmentFile(0), (9 * kBatchBytes) + 15);
  WriteBytes(SegmentFile(14), ReadBytes(SegmentFile(14)) + "stray");
  fs::remove(SegmentFile(28, ".index"));
  WriteBytes(SegmentFile(42, ".timeindex"), std::string(24, '\x7f'));
  EXPECT_THAT(Findings(), ElementsAre(IsFinding(Kind::kRecords, 1, false, "claims offset"),
                                      IsFinding(Kind::kRecords, 1, false, "claims leader epoch"),
                                      IsFinding(Kind::kStrayBytes, 1, true, "5 bytes"),
                                      IsFinding(Kind::kDerivedFile, 1, true, "28.index"),
                                      IsFinding(Kind::kDerivedFile, 1, true, "42.timeindex")));
  EXPECT_THAT(Repaired().remaining, IsEmpty());
  ExpectSound(values_);
}

TEST_F(Repairs, ARangeIsGivenUpOnlyWhenToldTo) {
  Fill(2);
  for (const BrokerId broker : {1, 2})
    FlipByte(SegmentFile(42, ".log", broker), (2 * kBatchBytes) + 67);
  FlipByte(SegmentFile(42, ".log", 1), (3 * kBatchBytes) + 67);
  const std::string damaged = ReadBytes(SegmentFile(42)).substr(2 * kBatchBytes, kBatchBytes);
  RepairReport report = Repaired();
  EXPECT_THAT(report.given_up, IsEmpty());
  EXPECT_THAT(report.remaining,
              ElementsAre(IsFinding(Kind::kRecords, 1, false, "offsets 44 to 44"),
                          IsFinding(Kind::kRecords, 2, false, "offsets 44 to 44")));

  fs::rename(directory_ + "/broker-2", temp_ / "away");
  EXPECT_THAT(Repair({.directory = directory_, .give_up = true}),
              FailsWith(Reason::kNoMajority, "broker-2"));
  fs::rename(temp_ / "away", directory_ + "/broker-2");

  report = Repaired({.give_up = true});
  EXPECT_THAT(report.given_up, ElementsAre(LostRange{t0_, {44, 45}}));
  EXPECT_THAT(report.remaining, IsEmpty());
  EXPECT_THAT(FilesIn(directory_),
              Contains(::testing::Pair(::testing::EndsWith("44.damaged"), damaged)));
  ExpectSound(Without(44, 45));
}

TEST_F(Repairs, AMarkerThatIsGivenUpStillEndsItsTransaction) {
  {
    const auto engine = Open();
    Must(engine->admin().CreateTopic({.name = "t"}));
    const auto producer = Must(engine->NewProducer({.transactional_id = "x"}));
    for (const std::string value : {"a", "c"}) {
      Must(producer->BeginTransaction());
      Must(producer->Append({.topic = "t", .value = value}));
      Must(value == "a" ? producer->AbortTransaction() : producer->CommitTransaction());
    }
  }
  for (const size_t position : {kBatchBytes + 30, fs::file_size(SegmentFile(0)) - 1})
    FlipByte(SegmentFile(0), position);
  EXPECT_THAT(Repaired({.give_up = true}).given_up,
              ElementsAre(LostRange{t0_, {1, 2}}, LostRange{t0_, {3, 4}}));
  ExpectSound({"c"});
  Must(OpenReadOnly()->Backup(temp_ / "copy"));
  EXPECT_THAT(ValuesIn(*Open({.directory = temp_ / "copy"}), t0_), ElementsAre("c"));
}

TEST_F(Repairs, AMissingFirstSegmentIsGivenUp) {
  Fill();
  fs::remove(SegmentFile(0));
  EXPECT_THAT(Findings(), ElementsAre(IsFinding(Kind::kRecords, 1, false, "offsets 0 to 13")));
  EXPECT_THAT(Repaired({.give_up = true}).given_up, ElementsAre(LostRange{t0_, {0, 14}}));
  ExpectSound(Without(0, 14));
}

TEST_F(Repairs, SoundReplicasThatDifferAreFound) {
  Fill(2);
  // The same place in another history.
  const auto other = Open({.directory = temp_ / "other"});
  Must(other->admin().CreateTopic({.name = "t"}));
  AppendEach(*other, t0_, Numbers(0, 3));
  std::string bytes = ReadBytes(SegmentFile(0, ".log", 2));
  bytes.replace(2 * kBatchBytes, kBatchBytes,
                ReadBytes(temp_ / "other/broker-1/t-0/00000000000000000000.log"), 2 * kBatchBytes,
                kBatchBytes);
  WriteBytes(SegmentFile(0, ".log", 2), bytes);
  EXPECT_THAT(Findings(), Contains(IsFinding(Kind::kReplicasDiffer, 2, false, "offsets 2 to 2")));
}

TEST_F(Repairs, LostMetadataIsMadeAgainFromTheLogs) {
  for (const int32_t brokers : {1, 3}) {
    for (const Strings& lost :
         {Strings{"metadata"}, Strings{"metadata/CURRENT", "t-0/partition.metadata"},
          Strings{"metadata", "../cluster.layout", "../inlog.format", "broker.identity"},
          Strings{"metadata", "synced-marks", "t-0/leader-epoch-checkpoint"}}) {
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
