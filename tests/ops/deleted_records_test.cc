// Deleted records stay in their segment for a while. They do not travel, and do not come back.
#include "ops/kafka_directory.h"

namespace inlog::test {
namespace {

namespace fs = std::filesystem;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;

class DeletedRecords : public DirectoryTest {
 protected:
  // Two batches of two records each. Only the last record is to be kept.
  static void Write(Engine& engine, Compression codec = Compression::kNone) {
    const auto producer = Must(engine.NewProducer({.compression = codec}));
    for (const char* second : {"secret", "kept"}) {
      Must(producer->AppendBatch(
          {{{.topic = "t", .value = "secret"}, {.topic = "t", .value = second}}}));
    }
  }
  std::unique_ptr<Engine> OpenAndDelete(int32_t brokers = 1) const {
    auto engine = Open({.brokers = brokers});
    Must(engine->admin().CreateTopic({.name = "t", .replication_factor = brokers}));
    Write(*engine);
    Must(engine->admin().DeleteRecords(t0_, 3));
    return engine;
  }
  static Strings FilesWithSecrets(const std::string& directory) {
    Strings names;
    for (const auto& [name, bytes] : FilesIn(directory)) {
      if (bytes.find("secret") != std::string::npos) names.push_back(name);
    }
    return names;
  }
  void ExpectOnlyTheKeptRecord(const std::string& directory) const {
    const auto engine = Open({.directory = directory});
    EXPECT_THAT(ValuesIn(*engine, t0_), ElementsAre("kept"));
    EXPECT_EQ(Must(Must(engine->NewConsumer())->Offsets(t0_)), (OffsetRange{3, 4}));
    EXPECT_THAT(Must(engine->Verify({.decode = true})).findings, IsEmpty());
  }
  absl::StatusOr<TransferReport> ImportFrom(const std::string& source) const {
    return ImportPartition({.directory = copy_, .partition = t0_, .source = source});
  }
  void LoseMetadataAndRepair(int32_t brokers) const {
    for (BrokerId id = 1; id <= brokers; ++id) {
      for (const char* name : {"metadata", "synced-marks"})
        fs::remove_all(absl::StrFormat("%s/broker-%d/%s", directory_, id, name));
    }
    EXPECT_THAT(Must(Repair({.directory = directory_})).remaining, IsEmpty());
  }

  const std::string copy_ = temp_ / "copy";
  const std::string kafka_ = temp_ / "kafka";
};

TEST_F(DeletedRecords, AreNotInABackup) {
  Must(OpenAndDelete(3)->Backup(copy_));
  EXPECT_THAT(FilesWithSecrets(copy_), IsEmpty());
  ExpectOnlyTheKeptRecord(copy_);
}

TEST_F(DeletedRecords, AreNotInABackupThatHadCopiedThemBeforeTheDeletion) {
  for (const char* segment_bytes : {"64", "100000"}) {
    fs::remove_all(directory_);
    fs::remove_all(copy_);
    const auto engine = Open();
    Must(
        engine->admin().CreateTopic({.name = "t", .settings = {{"segment.bytes", segment_bytes}}}));
    Must(engine->admin().CreateTopic({.name = "u", .settings = {{"segment.bytes", "64"}}}));
    Must(engine->admin().AlterTopic("t", {{"retention.bytes", "1000000"}}));  // So it is held open.
    Write(*engine);
    AppendEach(*engine, {"u", 0}, Numbers(0, 3));
    Must(engine->Backup(copy_, [&](uint64_t /*done*/, uint64_t /*total*/) {
      Must(engine->admin().DeleteRecords(t0_, 3));
      Must(engine->admin().DeleteRecords({"u", 0}, 2));  // This calls for a second pass.
      return true;
    }));
    EXPECT_THAT(FilesWithSecrets(copy_), IsEmpty());
    EXPECT_THAT(Open({.directory = copy_})->RecentEvents(), IsEmpty());
    ExpectOnlyTheKeptRecord(copy_);
  }
}

TEST_F(DeletedRecords, AreNotInAnExportWhichKeepsTheFirstOffset) {
  Must(OpenAndDelete()->Export(t0_, kafka_));
  EXPECT_THAT(FilesWithSecrets(kafka_), IsEmpty());
  EXPECT_EQ(ReadBytes(kafka_ + "/leader-epoch-checkpoint"), "0\n1\n0 3\n");
  EXPECT_THAT(Must(ImportFrom(kafka_)).notes, IsEmpty());
  ExpectOnlyTheKeptRecord(copy_);
}

TEST_F(DeletedRecords, AreNotImportedFromKafka) {
  WriteKafkaSegment(kafka_, 0, DataBatch(0, {"secret"}));
  WriteKafkaSegment(kafka_, 1, DataBatch(1, {"secret"}) + DataBatch(2, {"secret", "kept"}));
  WriteBytes(kafka_ + "/leader-epoch-checkpoint", "0\n1\n0 5\n");
  EXPECT_THAT(ImportFrom(kafka_), FailsWith(Reason::kCorruption, "starts at offset 5"));

  WriteBytes(kafka_ + "/leader-epoch-checkpoint", "0\n1\n0 3\n");
  const TransferReport report = Must(ImportFrom(kafka_));
  EXPECT_EQ(report.records, 1);
  EXPECT_THAT(report.notes, ElementsAre(HasSubstr("left out offsets 0 to 2")));
  EXPECT_THAT(FilesWithSecrets(copy_), IsEmpty());
  ExpectOnlyTheKeptRecord(copy_);
}

TEST_F(DeletedRecords, AreNotImportedFromAnotherEnginesPartition) {
  Must(OpenAndDelete()->Close());
  Must(ImportFrom(directory_ + "/broker-1/t-0"));
  EXPECT_THAT(FilesWithSecrets(copy_), IsEmpty());
  ExpectOnlyTheKeptRecord(copy_);
}

TEST_F(DeletedRecords, DoNotComeBackWhenAllMetadataIsLost) {
  Must(OpenAndDelete(3)->Close());
  LoseMetadataAndRepair(3);
  ExpectOnlyTheKeptRecord(directory_);
}

TEST_F(DeletedRecords, DoNotComeBackFromAReplicaThatWasMadeLater) {
  {
    const auto engine = OpenAndDelete();
    Must(engine->admin().MoveReplicas(t0_, {Must(engine->AddBroker())}));
    Must(engine->AwaitInSync(absl::Seconds(30)));
    ASSERT_TRUE(
        Eventually([&] { return fs::exists(directory_ + "/broker-2/t-0/log-start-offset"); }));
  }
  LoseMetadataAndRepair(2);
  ExpectOnlyTheKeptRecord(directory_);
}

TEST_F(DeletedRecords, TheirOffsetsHoldRecordsAgainAfterAnUncleanElection) {
  {
    const auto engine = Open({.brokers = 2});
    Must(engine->admin().CreateTopic({.name = "t", .replica_assignment = {{1, 2}}}));
    Must(engine->StopBroker(2));
    Write(*engine);
    Must(engine->admin().DeleteRecords(t0_, 3));
    Must(engine->StopBroker(1));
    Must(engine->StartBroker(2));
    Must(engine->admin().ElectUncleanLeader(t0_));
    AppendEach(*engine, t0_, Numbers(0, 5));
    Must(engine->StartBroker(1));
    Must(engine->AwaitInSync(absl::Seconds(30)));
  }
  LoseMetadataAndRepair(2);
  EXPECT_EQ(ValuesIn(*Open(), t0_), Numbers(0, 5));
}

}  // namespace
}  // namespace inlog::test
