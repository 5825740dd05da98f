// Files that Kafka and its clients wrote, against what they are known to hold.
#include "support/samples.h"

#include <filesystem>
#include <fstream>
#include <nlohmann/json.hpp>
#include <sstream>

#include "absl/strings/escaping.h"
#include "absl/strings/str_split.h"
#include "format/murmur2.h"
#include "format/record_decoder.h"
#include "format/record_encoder.h"
#include "log/index_planner.h"
#include "support/engine_fixture.h"

namespace inlog::internal {
namespace {

namespace fs = std::filesystem;
using nlohmann::json;
using ::testing::ElementsAre;

std::string Contents(const fs::path& path) {
  std::ostringstream contents;
  contents << std::ifstream(path, std::ios::binary).rdbuf();
  return contents.str();
}

std::vector<std::string> Lines(const fs::path& path) {
  return absl::StrSplit(Contents(path), '\n', absl::SkipEmpty());
}

json Hex(NullableBytes bytes) {
  return bytes ? json(absl::BytesToHexString(std::string(*bytes))) : json();
}

std::vector<BatchView> Batches(std::string_view bytes) {
  std::vector<BatchView> batches;
  while (!bytes.empty()) {
    const BatchView batch(bytes.data());
    if (!batch.IsFramed(bytes.size()) || batch.crc() != batch.ComputeCrc()) {
      throw std::runtime_error("bad batch");
    }
    batches.push_back(batch);
    bytes.remove_prefix(batch.size());
  }
  return batches;
}

// The views last until the next call.
std::vector<RecordView> Decode(BatchView batch) {
  static ByteBuffer expanded;
  expanded.Resize(0);
  if (batch.has(kCodecBits))
    EXPECT_OK(Decompress(batch.attributes() & kCodecBits, batch.body(), expanded));
  std::vector<RecordView> records;
  for (RecordDecoder decoder(batch, batch.has(kCodecBits) ? expanded.view() : batch.body());
       decoder.left() > 0;) {
    EXPECT_TRUE(decoder.Next(records.emplace_back()));
  }
  return records;
}

class Samples : public ::testing::Test {
 protected:
  void SetUp() override {
    const std::optional<fs::path> directory = test::SamplesDirectory();
    if (!directory) GTEST_SKIP() << "the samples are not beside the checkout";
    partitions_ = *directory / "kafka-partitions";
    clients_ = *directory / "client-batches";
  }

  test::Strings ValuesIn(const std::string& file) {
    test::Strings values;
    const std::string bytes = Contents(clients_ / file);
    for (const BatchView batch : Batches(bytes)) {
      for (const RecordView& record : Decode(batch))
        values.emplace_back(record.value.value_or("<null>"));
    }
    return values;
  }

  fs::path partitions_;
  fs::path clients_;
};

TEST_F(Samples, KafkasBatchesDecodeToTheirExpectedRecords) {
  int compared = 0;
  for (const auto& entry : fs::recursive_directory_iterator(partitions_)) {
    if (entry.path().extension() != ".log") continue;
    SCOPED_TRACE(entry.path());
    std::map<Offset, json> expected;
    for (const std::string& line : Lines(entry.path().parent_path() / "expected.jsonl")) {
      const json record = json::parse(line);
      expected[record["offset"]] = record;
    }
    const std::string bytes = Contents(entry.path());
    for (const BatchView batch : Batches(bytes)) {
      const std::vector<RecordView> records = Decode(batch);
      EXPECT_EQ(std::ssize(records), std::distance(expected.lower_bound(batch.base_offset()),
                                                   expected.lower_bound(batch.end_offset())));
      for (const RecordView& record : records) {
        json headers = json::array();
        for (const Header& header : record.headers) {
          headers.push_back({{"key", header.key}, {"value_hex", Hex(header.value)}});
        }
        const json& want = expected.at(record.offset);
        EXPECT_EQ(want["timestamp"], record.timestamp_ms);
        EXPECT_EQ(want["key_hex"], Hex(record.key));
        EXPECT_EQ(want["value_hex"], Hex(record.value));
        EXPECT_EQ(want["headers"], headers);
        EXPECT_EQ(want["producer_id"], batch.producer_id());
        EXPECT_EQ(want["control"], batch.has(kControlBit));
        ++compared;
      }
    }
  }
  EXPECT_GT(compared, 1000);
}

TEST_F(Samples, OtherClientsBatchesDecode) {
  EXPECT_THAT(ValuesIn("rskafka/plain-empty-key.batches"), ElementsAre("hello kafka"));
  EXPECT_THAT(ValuesIn("kafka-python/plain-null-empty-header.batches"),
              ElementsAre("123", "", "", "123", "hdr"));
  EXPECT_EQ(ValuesIn("kafkajs/plain-headers.batches").size(), 3);
  EXPECT_EQ(ValuesIn("kafkajs/plain-six-batches.batches").size(), 6);
  EXPECT_EQ(ValuesIn("kafka-go/gzip-plain-gzip.batches").size(), 6);
  for (const std::string codec : {"gzip", "lz4", "snappy-raw", "zstd"}) {
    EXPECT_THAT(ValuesIn("rskafka/" + codec + ".batches"), ElementsAre("hello kafka"));
  }
  EXPECT_THAT(ValuesIn("rskafka/snappy-xerial.batches"), ElementsAre("hello kafka", "some value"));
  EXPECT_EQ(ValuesIn("kafkajs/gzip-two-batches.batches").size(), 6);
  EXPECT_EQ(ValuesIn("kafkajs/snappy-raw.batches").size(), 1);
  const std::string appended = Contents(clients_ / "kafkajs/gzip-log-append-time.batches");
  EXPECT_EQ(Decode(Batches(appended).at(0)).at(0).timestamp_ms, 1597425188809);
  EXPECT_EQ(ValuesIn("metaras-Kafka/cities-0/00000000000000000000.log").back(), "Chiangmai");
  EXPECT_EQ(ValuesIn("Bheem6005-kafka/cities-0/00000000000000000000.log").back(), "Toronto");
}

TEST_F(Samples, OurEncoderWritesKafkasBytes) {
  for (const char* name : {"none", "headers", "nulls", "utf8_japanese"}) {
    const std::string bytes = Contents(partitions_ / name / "00000000000000000000.log");
    for (const BatchView batch : Batches(bytes)) {
      std::vector<Record> records;
      BatchBuilder builder;
      for (const RecordView& view : Decode(batch)) {
        records.push_back({.key = view.key,
                           .value = view.value,
                           .headers = view.headers.ToVector(),
                           .timestamp_ms = view.timestamp_ms});
        ASSERT_TRUE(builder.Add(records.back(), view.timestamp_ms, kBatchBytesMax));
      }
      const BatchShape shape = MeasureBatch(records, 0);
      std::string encoded(shape.size, '\0');
      EncodeBatch(records, 0, shape, encoded.data());
      const std::span<char> built = builder.Seal();
      for (char* data : {encoded.data(), built.data()}) {
        PlaceBatch(data, batch.base_offset(), batch.leader_epoch());
        EXPECT_EQ(BatchView(data).bytes(), batch.bytes()) << name << " " << batch.base_offset();
      }
    }
  }
}

TEST_F(Samples, OurIndexEntriesAreKafkas) {
  for (const auto& entry : fs::directory_iterator(partitions_ / "segments")) {
    fs::path path = entry.path();
    if (path.extension() != ".log") continue;
    const std::string bytes = Contents(path);
    const Offset base = std::stoll(path.stem());
    IndexPlanner planner;
    WireWriter offsets;
    WireWriter times;
    for (const BatchView batch : Batches(bytes)) {
      const auto entries = planner.Add(static_cast<uint32_t>(batch.bytes().data() - bytes.data()),
                                       static_cast<int32_t>(batch.end_offset() - 1 - base),
                                       batch.max_timestamp_ms(), 512);
      if (entries)
        offsets.Fixed(static_cast<int32_t>(entries->offset.key)).Fixed(entries->offset.value);
      if (entries && entries->time) times.Fixed(entries->time->key).Fixed(entries->time->value);
    }
    if (const auto last = planner.TakeTimeEntry()) times.Fixed(last->key).Fixed(last->value);
    EXPECT_EQ(offsets.str(), Contents(path.replace_extension(".index"))) << path;
    EXPECT_EQ(times.str(), Contents(path.replace_extension(".timeindex"))) << path;
  }
}

TEST_F(Samples, KeysHashAsInKafka) {
  const std::vector<std::string> lines = Lines(partitions_ / "murmur2.tsv");
  ASSERT_GT(lines.size(), 300);
  for (const std::string& line : std::span(lines).subspan(1)) {
    const std::vector<std::string> columns = absl::StrSplit(line, '\t');
    const std::string key = absl::HexStringToBytes(columns[0]);
    EXPECT_EQ(static_cast<int32_t>(Murmur2(key)), std::stoi(columns[1]));
    EXPECT_EQ(PartitionForKey(key, 3), std::stoi(columns[2]));
    EXPECT_EQ(PartitionForKey(key, 12), std::stoi(columns[4]));
  }
}

}  // namespace
}  // namespace inlog::internal
