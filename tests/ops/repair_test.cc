// Verify names each kind of damage, and Repair deals with it.
#include "ops/repair_fixture.h"

namespace inlog::test {
namespace {

namespace fs = std::filesystem;
using ::testing::Contains;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using Kind = Finding::Kind;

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
  EXPECT_THAT(Findings(), ElementsAre(IsFinding(Kind::kRecords, 1, true, "claims offset"),
                                      IsFinding(Kind::kRecords, 1, true, "claims leader epoch"),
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

}  // namespace
}  // namespace inlog::test
