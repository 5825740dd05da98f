// One test for each row of the table in log/recovery.h.
#include "absl/strings/str_cat.h"
#include "support/engine_fixture.h"

namespace inlog::test {
namespace {

using ::testing::ElementsAre;

const std::string kFirst = "broker-1/t-0/00000000000000000000.log";
const std::string kSecond = "broker-1/t-0/00000000000000000004.log";
const std::string kThird = "broker-1/t-0/00000000000000000008.log";
const std::string kRecoveryPoints = "broker-1/synced-marks";
constexpr size_t kBatchBytes = 69;

// Offsets 0 to 9, four to a segment, closed. `early_recovery_points_` is from a running engine at
// offset 2.
class Recovery : public EngineFixture {
 protected:
  void SetUp() override {
    EngineFixture::SetUp();
    FillLog();
  }

  virtual void FillLog() {
    Create("t", 1, {{"segment.bytes", std::to_string(4 * kBatchBytes)}});
    Append(kT0, Numbers(0, 2));
    Reopen();
    early_recovery_points_ = ReadFile(kRecoveryPoints);
    Append(kT0, Numbers(2, 10));
    Close();
  }

  void Flip(const std::string& path, size_t byte, int bit = 0) {
    std::string bytes = ReadFile(path);
    bytes.at(byte) ^= static_cast<char>(1 << bit);
    WriteFile(path, bytes);
  }

  // The values, with "!start-end" for each damaged range, which is skipped.
  Strings ReadPastDamage() {
    Strings seen;
    const auto consumer = Assigned({kT0}, {.max_poll_records = 3});
    while (true) {
      const absl::StatusOr<Records> polled = consumer->Poll(absl::ZeroDuration());
      if (polled.ok() && polled->empty()) return seen;
      if (polled.ok()) {
        for (const std::string& value : Values(*polled)) seen.push_back(value);
        continue;
      }
      EXPECT_THAT(polled, FailsWith(Reason::kCorruption, "t-0"));
      const OffsetRange range = UnreadableRange(polled.status()).value();
      seen.push_back(absl::StrCat("!", range.start, "-", range.end));
      Must(consumer->Seek(kT0, range.end));
    }
  }

  std::string early_recovery_points_;
};
INSTANTIATE_TEST_SUITE_P(, Recovery, ::testing::Values(World::kReal, World::kSimulated));

TEST_P(Recovery, DamageToAnyByteOfASyncedBatchCostsThatBatchAlone) {
  const std::string sound = ReadFile(kSecond);
  for (size_t byte = 0; byte < kBatchBytes; byte += GetParam() == World::kReal ? 5 : 1) {
    Flip(kSecond, kBatchBytes + byte, static_cast<int>(byte % 8));
    Reopen();
    EXPECT_THAT(ReadPastDamage(), ElementsAre("0", "1", "2", "3", "4", "!5-6", "6", "7", "8", "9"))
        << byte;
    EXPECT_THAT(engine().Health(), FailsWith(Reason::kCorruption, "offsets 5 to 5"));
    Close();
    EXPECT_EQ(ReadFile(kSecond).size(), sound.size());
    WriteFile(kSecond, sound);
  }
}

TEST_P(Recovery, AWrongBaseOffsetAfterADamagedBatchIsNotBelieved) {
  Flip(kSecond, kBatchBytes + 30);
  Flip(kSecond, (2 * kBatchBytes) + 30);
  Flip(kSecond, (3 * kBatchBytes) + 7);  // Offset 7 claims to be 6.
  Reopen();
  EXPECT_THAT(ReadPastDamage(), ElementsAre("0", "1", "2", "3", "4", "!5-8", "8", "9"));
}

TEST_P(Recovery, AShortenedLastSegmentIsReportedAndItsOffsetsAreNotUsedAgain) {
  WriteFile(kThird, ReadFile(kThird).substr(0, kBatchBytes + 10));
  Reopen();
  EXPECT_THAT(engine().Health(), FailsWith(Reason::kCorruption, "before offset 10"));
  Append(kT0, {"10"});
  Reopen();
  EXPECT_THAT(ReadPastDamage(),
              ElementsAre("0", "1", "2", "3", "4", "5", "6", "7", "8", "!9-10", "10"));
}

TEST_P(Recovery, MissingSegmentsAreDamage) {
  RemoveFile(kSecond);
  Reopen();
  EXPECT_THAT(ReadPastDamage(), ElementsAre("0", "1", "2", "3", "!4-8", "8", "9"));
  Close();
  RemoveFile(kFirst);
  Reopen();
  EXPECT_THAT(ReadPastDamage(), ElementsAre("!0-8", "8", "9"));
}

TEST_P(Recovery, AMissingDirectoryIsDamage) {
  RemoveFile("broker-1/t-0");
  Reopen();
  EXPECT_EQ(CountEvents(Event::Kind::kDamage), 1);
  Append(kT0, {"10"});
  EXPECT_THAT(ReadPastDamage(), ElementsAre("!0-10", "10"));
}

TEST_P(Recovery, SoundBatchesPastTheRecoveryPointAreKeptAndZerosAreTrimmed) {
  WriteFile(kRecoveryPoints, early_recovery_points_);
  for (const std::string& path : {kFirst, kThird})
    WriteFile(path, ReadFile(path) + std::string(5000, '\0'));
  Reopen();
  EXPECT_EQ(ReadAll(kT0), Numbers(0, 10));
  EXPECT_THAT(engine().RecentEvents(),
              ::testing::ElementsAre(::testing::Field(&Event::kind, Event::Kind::kRecovered)));
  EXPECT_EQ(ReadFile(kFirst).size(), 4 * kBatchBytes);
  EXPECT_EQ(Must(admin().DescribeTopic("t")).partitions[0].leader_epoch, 1);
}

TEST_P(Recovery, ATornWriteIsCutWithAllAfterItReportedAndKept) {
  Reopen();
  Must(admin().ResetOffsets("g", {.topic = "t", .to = OffsetReset::To::kLatest}));
  Close();
  WriteFile(kRecoveryPoints, early_recovery_points_);
  Flip(kSecond, kBatchBytes + 30);
  const std::string torn = ReadFile(kSecond).substr(kBatchBytes);
  Reopen();
  EXPECT_OK(engine().Health());
  EXPECT_EQ(CountEvents(Event::Kind::kTailCut), 2);
  EXPECT_TRUE(torn.starts_with(ReadFile("broker-1/t-0/00000000000000000005.cut")));
  EXPECT_THAT(FileNames("broker-1/t-0", ".cut"),
              ElementsAre("00000000000000000005.cut", "00000000000000000008.cut"));
  Append(kT0, {"new"});
  Reopen();
  EXPECT_THAT(ReadAll(kT0), ElementsAre("0", "1", "2", "3", "4", "new"));
  EXPECT_EQ(ReadFile("broker-1/t-0/leader-epoch-checkpoint"), "0\n2\n0 0\n1 5\n");
  EXPECT_THAT(Drain(*Subscribed({.group = "g"})), ElementsAre("new"));

  const auto consumer = Assigned({kT0});
  const TopicId id = Must(admin().DescribeTopic("t")).id;
  EXPECT_OK(consumer->Seek(kT0, Position{id, 5, 0}));
  EXPECT_THAT(consumer->Seek(kT0, Position{id, 6, 0}),
              FailsWith(Reason::kStalePosition, "lost offsets 5 to 5"));
  EXPECT_OK(consumer->Seek(kT0, Position{id, 6, 1}));
}

TEST_P(Recovery, WithoutItsRecoveryPointALogLosesNothingSound) {
  Flip(kRecoveryPoints, 128 + 40);
  Flip(kFirst, kBatchBytes + 30);
  Flip(kSecond, (3 * kBatchBytes) + 30);
  for (int open = 0; open < 2; ++open) {
    Reopen();
    EXPECT_THAT(ReadPastDamage(),
                ElementsAre("0", "!1-2", "2", "3", "4", "5", "6", "!7-8", "8", "9"));
  }
}

TEST_P(Recovery, AWrongEpochFileIsRebuilt) {
  for (const char* text : {"0\n1\n1 0\n", "0\n1\n0 1\n", "garbage", ""}) {
    WriteFile("broker-1/t-0/leader-epoch-checkpoint", text);
    Reopen();
    EXPECT_EQ(ReadAll(kT0), Numbers(0, 10));
    EXPECT_EQ(ReadFile("broker-1/t-0/leader-epoch-checkpoint"), "0\n1\n0 0\n");
    Close();
  }
}

TEST_P(Recovery, AnotherTopicsDirectoryIsLeftAloneAndOtherTopicsServe) {
  const std::string identity = "version: 0\ntopic_id: AAAAAAAAAAAAAAAAAAAAAQ";
  WriteFile("broker-1/t-0/partition.metadata", identity);
  Reopen();
  EXPECT_THAT(NewProducer()->Append({.topic = "t"}),
              FailsWith(Reason::kCorruption, "another topic"));
  EXPECT_THAT(Subscribed({.group = "g"})->Poll(absl::ZeroDuration()),
              FailsWith(Reason::kCorruption, "another topic"));
  EXPECT_EQ(Must(admin().DescribeTopic("t")).partitions[0].leader, std::nullopt);
  Create("u");
  Append({"u", 0}, {"fine"});
  EXPECT_EQ(ReadFile("broker-1/t-0/partition.metadata"), identity);
}

// The marks are those of a process that died before its first checkpoint, so only the synced end
// says that the records were acknowledged.
class RecoveryPastTheRecoveryPoint : public Recovery {
 protected:
  void FillLog() override {
    options().sync_interval = absl::Hours(1);
    Reopen();
    Create("t", 1, {{"segment.bytes", std::to_string(4 * kBatchBytes)}});
    Append(kT0, Numbers(0, 10));
    const std::string recovery_points = ReadFile(kRecoveryPoints);
    Close();
    WriteFile(kRecoveryPoints, recovery_points);
  }

  void ExpectAfterReopening(const Strings& seen) {
    Reopen();
    EXPECT_THAT(engine().Health(), FailsWith(Reason::kCorruption, "t-0"));
    EXPECT_EQ(CountEvents(Event::Kind::kTailCut), 0);
    EXPECT_EQ(ReadPastDamage(), seen);
    EXPECT_EQ(Must(NewProducer()->Append({.topic = "t"})).offset, 10);
  }
};
INSTANTIATE_TEST_SUITE_P(, RecoveryPastTheRecoveryPoint,
                         ::testing::Values(World::kReal, World::kSimulated));

TEST_P(RecoveryPastTheRecoveryPoint, ABadBatchThatWasAcknowledgedIsDamageAndNoTornWrite) {
  // A broken length, and the zeros of a reservation, hide where the sound batches are.
  WriteFile(kSecond, ReadFile(kSecond) + std::string(1000, '\0'));
  Flip(kSecond, kBatchBytes + 10);
  ExpectAfterReopening({"0", "1", "2", "3", "4", "!5-6", "6", "7", "8", "9"});
}

TEST_P(RecoveryPastTheRecoveryPoint, ALastSegmentThatIsShortGivesNoOffsetTwice) {
  WriteFile(kThird, ReadFile(kThird).substr(0, kBatchBytes));
  ExpectAfterReopening({"0", "1", "2", "3", "4", "5", "6", "7", "8", "!9-10"});
}

TEST_P(RecoveryPastTheRecoveryPoint, AMissingSegmentCostsNoLaterOne) {
  RemoveFile(kSecond);
  ExpectAfterReopening({"0", "1", "2", "3", "!4-8", "8", "9"});
}

TEST_P(Recovery, ARecoveryPointFromBeforeACompactionCutsNothing) {
  Reopen();
  Create("u", 1, {{"cleanup.policy", "compact"}});
  const auto append = [&](const std::string& key, size_t size) {
    Must(NewProducer()->Append({.topic = "u", .key = key, .value = std::string(size, 'v')}));
  };
  append("a", 1);
  Close();
  const std::string recovery_points = ReadFile(kRecoveryPoints);
  Reopen();
  for (const char* key : {"a", "b"}) append(key, 100);
  Must(engine().Clean("u"));
  append("c", 100);
  Close();
  WriteFile(kRecoveryPoints, recovery_points);
  Reopen();
  EXPECT_EQ(ReadAll({"u", 0}).size(), 3);
  EXPECT_EQ(CountEvents(Event::Kind::kRebuilt), 1);
  EXPECT_OK(engine().Health());
}

}  // namespace
}  // namespace inlog::test
