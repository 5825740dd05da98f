// Importing, exporting and dumping, against partitions that Kafka wrote.
#include <nlohmann/json.hpp>

#include "absl/strings/escaping.h"
#include "absl/strings/str_split.h"
#include "format/batch.h"
#include "support/directory_fixture.h"
#include "support/samples.h"

namespace inlog::test {
namespace {

namespace fs = std::filesystem;
using nlohmann::json;
using ::testing::Contains;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;

std::vector<json> JsonLines(const fs::path& path) {
  std::vector<json> lines;
  for (const absl::string_view line : absl::StrSplit(ReadBytes(path), '\n', absl::SkipEmpty()))
    lines.push_back(json::parse(line));
  return lines;
}

json Hex(const NullableBytes& bytes) {
  return bytes ? json(absl::BytesToHexString(std::string(*bytes))) : json();
}

// In the form of expected.jsonl.
std::vector<json> RecordsIn(Engine& engine, const TopicPartition& partition) {
  std::vector<json> records;
  for (const RecordView& record :
       Must(Must(engine.NewConsumer())->Read(partition, {0, INT64_MAX}))) {
    json headers = json::array();
    for (const Header& header : record.headers)
      headers.push_back({{"key", header.key}, {"value_hex", Hex(header.value)}});
    records.push_back({{"offset", record.offset},
                       {"timestamp", record.timestamp_ms},
                       {"key_hex", Hex(record.key)},
                       {"value_hex", Hex(record.value)},
                       {"headers", headers}});
  }
  return records;
}

// What a consumer is to see once open transactions are aborted.
std::vector<json> Expected(const fs::path& sample) {
  std::vector<json> records = JsonLines(sample / "expected.jsonl");
  std::erase_if(records, [](const json& record) {
    return record["control"] == true || record["aborted"] == true || record["open"] == true;
  });
  for (json& record : records) {
    for (const char* key : {"producer_id", "control", "aborted", "open"}) record.erase(key);
  }
  return records;
}

struct Dumped {
  Strings lines;
  absl::Status status;
};
Dumped Dump(const std::string& path, const DumpOptions& options = {}) {
  Dumped dumped;
  dumped.status = DumpFile(path, options, [&](std::string_view line) {
    dumped.lines.emplace_back(line);
    return absl::OkStatus();
  });
  return dumped;
}

class KafkaFiles : public DirectoryTest {
 protected:
  void SetUp() override {
    if (!SamplesDirectory()) GTEST_SKIP() << "there are no samples beside the checkout";
    samples_ = *SamplesDirectory() / "kafka-partitions";
  }
  std::vector<fs::path> AllSamples() const {
    std::vector<fs::path> all;
    for (const auto& entry : fs::directory_iterator(samples_)) {
      if (entry.is_directory()) all.push_back(entry);
    }
    EXPECT_GT(all.size(), 10);
    return all;
  }
  // One that can be damaged.
  std::string CopyOf(const std::string& sample) const {
    const std::string copy = temp_ / "copy";
    fs::remove_all(copy);
    fs::create_directory(copy);
    for (const auto& [name, bytes] : FilesIn(samples_ / sample))
      WriteBytes(copy + "/" + name, bytes);
    return copy;
  }
  absl::StatusOr<TransferReport> Import(const std::string& source,
                                        const TopicPartition& partition = {"t", 0}) const {
    return ImportPartition({.directory = directory_, .partition = partition, .source = source});
  }

  fs::path samples_;
};

TEST_F(KafkaFiles, EverySampleIsImportedAndSurvivesARoundTrip) {
  for (const fs::path& sample : AllSamples()) {
    SCOPED_TRACE(sample);
    const TopicPartition in{sample.filename(), 0};
    const TopicPartition back{sample.filename(), 1};
    const TransferReport imported = Must(Import(sample, in));
    const std::string exported = temp_ / sample.filename().string();
    EXPECT_EQ(Must(OpenReadOnly()->Export(in, exported)).offsets, imported.offsets);
    EXPECT_FALSE(fs::exists(exported + "/partition.metadata"));
    for (const auto& [name, bytes] : FilesIn(exported)) {
      if (name != "leader-epoch-checkpoint")
        EXPECT_OK(Dump(exported + "/" + name, {.deep_iteration = true}).status);
    }
    EXPECT_THAT(Must(Import(exported, back)).notes, IsEmpty());

    const auto engine = Open();
    EXPECT_THAT(engine->RecentEvents(), IsEmpty());
    EXPECT_EQ(RecordsIn(*engine, in), Expected(sample));
    EXPECT_EQ(RecordsIn(*engine, back), Expected(sample));
    EXPECT_EQ(Must(Must(engine->NewProducer())->Append({.topic = in.topic, .partition = 0})).offset,
              imported.offsets.end);
  }
  EXPECT_THAT(Must(OpenReadOnly()->Verify({.decode = true})).findings, IsEmpty());
}

TEST_F(KafkaFiles, AnExportIsByteForByteWhatKafkaWroteButWithEpochZero) {
  Must(ImportPartition({.directory = directory_,
                        .partition = t0_,
                        .source = samples_ / "segments",
                        .settings = {{"segment.bytes", "4096"}, {"index.interval.bytes", "512"}}}));
  Must(Open()->Export(t0_, temp_ / "out"));
  auto exported = FilesIn(temp_ / "out");
  exported.erase("leader-epoch-checkpoint");
  auto original = FilesIn(samples_ / "segments");
  std::erase_if(original, [](const auto& file) { return !file.first.starts_with("0"); });
  for (auto& [name, bytes] : original) {
    if (!name.ends_with(".log")) continue;
    for (size_t at = 0; at < bytes.size(); at += internal::BatchView(&bytes[at]).size())
      internal::PlaceBatch(&bytes[at], internal::BatchView(&bytes[at]).base_offset(), 0);
  }
  EXPECT_EQ(exported, original);
}

TEST_F(KafkaFiles, AnOpenTransactionIsAbortedAndSaidTo) {
  EXPECT_THAT(Must(Import(samples_ / "transactions")).notes,
              ElementsAre(HasSubstr("left open from offset 22")));
  EXPECT_THAT(
      ReadBytes(SegmentFile(0, ".txnindex")),
      ::testing::StartsWith(ReadBytes(samples_ / "transactions/00000000000000000000.txnindex")));
  EXPECT_EQ(RecordsIn(*OpenReadOnly(), t0_), Expected(samples_ / "transactions"));
}

TEST_F(KafkaFiles, AnExportLeavesOutDeletedRecords) {
  Must(Import(samples_ / "gzip"));
  const auto engine = Open();
  Must(engine->admin().DeleteRecords(t0_, 100));
  EXPECT_EQ(Must(engine->Export(t0_, temp_ / "out")).records, 40);
  EXPECT_THAT(engine->Export({"t", 1}, temp_ / "none"), FailsWith(Reason::kUnknownPartition, "1"));
  FlipByte(SegmentFile(0), fs::file_size(SegmentFile(0)) - 1);
  EXPECT_THAT(engine->Export(t0_, temp_ / "none"), FailsWith(Reason::kCorruption, "139"));
  EXPECT_FALSE(fs::exists(temp_ / "none"));
}

TEST_F(KafkaFiles, EveryReplicaGetsTheImport) {
  Open({.brokers = 3});
  const TransferReport report = Must(ImportPartition({.directory = directory_,
                                                      .partition = t0_,
                                                      .source = samples_ / "compacted",
                                                      .replication_factor = 3}));
  EXPECT_EQ(report.offsets.start, 1000);
  const auto engine = Open();
  Must(engine->StopBroker(1));
  EXPECT_EQ(RecordsIn(*engine, t0_), Expected(samples_ / "compacted"));
  EXPECT_EQ(Must(Must(engine->NewConsumer())->Offsets(t0_)), report.offsets);
}

TEST_F(KafkaFiles, SettingsThatAnExistingTopicLacksAreSaidToBeLeftOut) {
  const auto notes = [&](int32_t partition, const std::string& retention) {
    return Must(ImportPartition({.directory = directory_,
                                 .partition = {"t", partition},
                                 .source = samples_ / "compacted",
                                 .settings = {{"retention.bytes", retention}}}))
        .notes;
  };
  EXPECT_THAT(notes(0, "1000000000"), ::testing::IsEmpty());
  EXPECT_THAT(notes(1, "1000000000"), ::testing::IsEmpty());
  EXPECT_THAT(notes(2, "2000000000"),
              ::testing::ElementsAre(::testing::HasSubstr("keeps its own settings")));
}

TEST_F(KafkaFiles, ABadSourceIsRefusedByItsCauseAndLeavesNothing) {
  const auto segment = [&](int base) {
    return absl::StrFormat("%s/%020d.log", temp_ / "copy", base);
  };
  std::string source = CopyOf("segments");
  std::string old = ReadBytes(segment(44));
  old[16] = 1;
  WriteBytes(segment(44), old);
  EXPECT_THAT(Import(source), FailsWith(Reason::kUnsupportedFormat, "message format v1"));
  EXPECT_THAT(Import(samples_), FailsWith(Reason::kNotFound, "not a Kafka partition"));
  EXPECT_FALSE(fs::exists(directory_));

  source = CopyOf("segments");
  FlipByte(segment(86), 100);
  EXPECT_THAT(Import(source), FailsWith(Reason::kCorruption, "byte 0 of " + segment(86)));
  source = CopyOf("segments");
  fs::resize_file(segment(44), 1000);
  EXPECT_THAT(Import(source), FailsWith(Reason::kCorruption, "cut short"));
  source = CopyOf("segments");
  FlipByte(segment(132), 9);  // A length that reaches past the end, with indexed batches after it.
  EXPECT_THAT(Import(source), FailsWith(Reason::kCorruption, "cut short"));
  EXPECT_THAT(Must(Open()->admin().ListTopics()), IsEmpty());
  EXPECT_FALSE(fs::exists(directory_ + "/broker-1/importing"));

  Must(Import(samples_ / "nulls"));
  EXPECT_THAT(Import(samples_ / "compacted"), FailsWith(Reason::kUnexpectedEnd, "empty partition"));
  const auto engine = Open();
  EXPECT_EQ(RecordsIn(*engine, t0_), Expected(samples_ / "nulls"));
  EXPECT_THAT(Import(samples_ / "nulls", {"u", 0}),
              FailsWith(Reason::kDirectoryLocked, "this process"));
}

TEST_F(KafkaFiles, ACopyFromARunningBrokerIsImported) {
  const std::string source = CopyOf("segments");
  const std::string last = source + "/00000000000000000132.log";
  fs::resize_file(source + "/00000000000000000086.log", 8192);
  fs::resize_file(last, fs::file_size(last) - 3);
  const TransferReport report = Must(Import(source));
  EXPECT_THAT(report.notes, ElementsAre(HasSubstr("left out the last")));
  std::vector<json> expected = Expected(samples_ / "segments");
  expected.resize(JsonLines(samples_ / "segments/batches.jsonl").back()["base_offset"]);
  EXPECT_EQ(RecordsIn(*Open(), t0_), expected);
}

TEST_F(KafkaFiles, ADumpHasEveryBatchAndIndexEntry) {
  for (const fs::path& sample : AllSamples()) {
    std::map<std::string, Strings> expected;
    for (const json& b : JsonLines(sample / "batches.jsonl")) {
      expected[b["file"]].push_back(absl::StrFormat(
          "baseOffset: %s lastOffset: %s count: %s baseSequence: %s .* producerId: %s "
          "producerEpoch: %s "
          "partitionLeaderEpoch: %s isTransactional: %s isControl: %s deleteHorizonMs: "
          "OptionalLong.%s.? position: %s %s: %s "
          "size: %s magic: 2 compresscodec: %s crc: %s isvalid: true",
          b["base_offset"].dump(), b["last_offset"].dump(), b["count"].dump(),
          b["base_sequence"].dump(), b["producer_id"].dump(), b["producer_epoch"].dump(),
          b["leader_epoch"].dump(), b["transactional"].dump(), b["control"].dump(),
          b["delete_horizon"].is_null() ? "empty" : b["delete_horizon"].dump(),
          b["position"].dump(), b["timestamp_type"].get<std::string>(), b["max_timestamp"].dump(),
          b["size"].dump(), b["codec"].get<std::string>(), b["crc"].dump()));
    }
    for (const json& e : JsonLines(sample / "indexes.jsonl")) {
      const auto field = [&](const char* name) { return e[name].dump(); };
      expected[e["file"]].push_back(
          e.contains("position") ? "offset: " + field("offset") + " position: " + field("position")
          : e.contains("timestamp")
              ? "timestamp: " + field("timestamp") + " offset: " + field("offset")
              : "version: 0 producerId: " + field("producer_id") + " firstOffset: " +
                    field("first_offset") + " lastOffset: " + field("last_offset") +
                    " lastStableOffset: " + field("last_stable_offset"));
    }
    for (const auto& [file, patterns] : expected) {
      SCOPED_TRACE(sample / file);
      const Dumped dumped = Dump(sample / file);
      EXPECT_OK(dumped.status);
      const size_t heading = file.ends_with(".log") ? 2 : 1;
      ASSERT_EQ(dumped.lines.size(), heading + patterns.size());
      for (size_t i = 0; i < patterns.size(); ++i)
        EXPECT_THAT(dumped.lines[heading + i], ::testing::MatchesRegex(patterns[i]));
    }
  }
  EXPECT_THAT(
      Dump(samples_ / "transactions/00000000000000000000.log", {.deep_iteration = true}).lines,
      Contains(HasSubstr("headerKeys: [] endTxnMarker: ABORT coordinatorEpoch: ")).Times(4));
}

using Dumps = DirectoryTest;

TEST_F(Dumps, ShowRecordsAndDamage) {
  {
    const auto engine = Open();
    Must(engine->admin().CreateTopic(
        {.name = "t",
         .settings = {{"index.interval.bytes", "0"}, {"segment.ms", "9000000000000"}}}));
    Must(Must(engine->NewProducer())
             ->Append({.topic = "t",
                       .key = "k",
                       .value = "v",
                       .headers = {{"a", "1"}, {"b", "2"}},
                       .timestamp_ms = 5}));
    AppendEach(*engine, t0_, {"x", "y"});
  }
  const std::string log = SegmentFile(0);
  EXPECT_THAT(Dump(log, {.print_data = true, .max_bytes = 100}).lines,
              ElementsAre("Dumping " + log, "Log starting offset: 0", HasSubstr("lastSequence: -1"),
                          "| offset: 0 CreateTime: 5 keySize: 1 valueSize: 1 sequence: -1 "
                          "headerKeys: [a,b] key: k payload: v"));
  const std::string index = SegmentFile(0, ".index");
  EXPECT_THAT(Dump(index, {.index_sanity_check = true}).lines,
              Contains(index + " passed sanity check."));
  FlipByte(index, 15);
  EXPECT_THAT(Dump(index, {.verify_index_only = true}).status,
              FailsWith(Reason::kCorruption, "byte 8 of"));

  FlipByte(log, 70);
  fs::resize_file(log, fs::file_size(log) - 9);
  const Dumped dumped = Dump(log);
  EXPECT_THAT(dumped.status, FailsWith(Reason::kCorruption, "checksum"));
  EXPECT_THAT(dumped.lines, ElementsAre(::testing::_, ::testing::_, HasSubstr("isvalid: false"),
                                        HasSubstr("isvalid: true"),
                                        "Found 60 invalid bytes at the end of " + log));
  EXPECT_THAT(Dump(directory_ + "/inlog.format").status,
              FailsWith(Reason::kInvalidArgument, ".txnindex"));
}

}  // namespace
}  // namespace inlog::test
