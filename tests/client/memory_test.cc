// How much memory reading and copying large batches holds.
#include <malloc.h>

#include "format/codec.h"
#include "support/engine_fixture.h"

namespace inlog::test {
namespace {

using ::testing::ElementsAre;

constexpr int64_t kMebibyte = int64_t{1} << 20;

int64_t HeapBytes() {
  const struct mallinfo2 heap = mallinfo2();
  return static_cast<int64_t>(heap.uordblks + heap.hblkhd);
}

// On real files, because the simulator's files are on the heap. Under a sanitizer, HeapBytes()
// never changes.
class LargeBatches : public EngineFixture {
 protected:
  static constexpr int32_t kPartitions = 10;
  static constexpr Offset kRecords = 80;
  static constexpr int64_t kValueBytes = 100'000;
  static constexpr int64_t kBatchBytes = kRecords * kValueBytes;

  // With several brokers, even a batch that is not compressed is read into a buffer.
  LargeBatches() : EngineFixture(/*brokers=*/2) {}

  void AppendBatch(int32_t partition, Compression codec) {
    const std::string value(kValueBytes, 'v');
    const std::vector<Record> records(kRecords, {.topic = "t",
                                                 .partition = partition,
                                                 .value = value,
                                                 .headers = {{"a", "b"}, {"null", std::nullopt}}});
    Must(NewProducer({.compression = codec})->AppendBatch(records));
  }
  // Gives each partition `batches` batches.
  std::vector<TopicPartition> Fill(Compression codec, int batches = 1) {
    Create("t", kPartitions, {{"durability", "process-crash"}});
    std::vector<TopicPartition> partitions;
    for (int32_t partition = 0; partition < kPartitions; ++partition) {
      for (int batch = 0; batch < batches; ++batch) AppendBatch(partition, codec);
      partitions.push_back({"t", partition});
    }
    return partitions;
  }

  void ExpectOneBatchAtATime(Compression codec) {
    const auto consumer = Assigned(Fill(codec, /*batches=*/2), {.max_poll_bytes = 700'000});
    const int64_t before = HeapBytes();
    int64_t most = 0;
    // The partitions that were read, without repeats.
    std::vector<int32_t> turns;
    std::vector<Offset> next(kPartitions);
    for (Records records; !(records = Must(consumer->Poll(absl::ZeroDuration()))).empty();) {
      for (const RecordView& record : records) {
        ASSERT_EQ(record.offset, next[record.partition]++);
        if (turns.empty() || turns.back() != record.partition) turns.push_back(record.partition);
      }
      most = std::max(most, HeapBytes() - before);
    }
    EXPECT_EQ(next, std::vector(kPartitions, 2 * kRecords));
    EXPECT_LT(most, 2 * kBatchBytes);
    // One turn for each batch: no batch was loaded twice, and no partition kept the others waiting.
    EXPECT_EQ(turns.size(), 2 * kPartitions);
  }
};
INSTANTIATE_TEST_SUITE_P(, LargeBatches, ::testing::Values(World::kReal),
                         [](const auto& /*row*/) { return "Real"; });

TEST_P(LargeBatches, AConsumerKeepsOneCompressedBatch) {
  ExpectOneBatchAtATime(Compression::kZstd);
}

TEST_P(LargeBatches, AConsumerKeepsOneCopiedBatch) { ExpectOneBatchAtATime(Compression::kNone); }

TEST_P(LargeBatches, PartitionsTakeShortTurnsWhileTheirBatchesFitInTheLimit) {
  Fill(Compression::kZstd);
  const auto consumer = Assigned({kT0, kT1}, {.max_poll_records = 1});
  std::vector<int32_t> turns;
  for (int i = 0; i < 4; ++i)
    turns.push_back(Must(consumer->Poll(absl::ZeroDuration()))[0].partition);
  EXPECT_THAT(turns, ElementsAre(0, 1, 0, 1));
}

TEST_P(LargeBatches, APollOfTheLastRecordsKeepsNoBatch) {
  const auto consumer = Assigned(Fill(Compression::kZstd));
  for (const TopicPartition& partition : consumer->assignment())
    Must(consumer->Seek(partition, kRecords - 1));
  const int64_t before = HeapBytes();
  const Records records = Must(consumer->Poll(absl::ZeroDuration()));
  EXPECT_EQ(records.size(), kPartitions);
  EXPECT_LT(HeapBytes() - before, kBatchBytes / 2);
}

TEST_P(LargeBatches, ReadKeepsOnlyTheRecordsThatItReturns) {
  Create("t");
  AppendBatch(0, Compression::kNone);
  AppendBatch(0, Compression::kLz4);
  const auto consumer = NewConsumer();
  const int64_t before = HeapBytes();
  const Records records = Must(consumer->Read(kT0, {kRecords - 1, kRecords + 1}));
  EXPECT_LT(HeapBytes() - before, 2 * kMebibyte);
  ASSERT_EQ(records.size(), 2);
  for (const RecordView& record : records) {
    EXPECT_EQ(record.key, std::nullopt);
    EXPECT_TRUE(record.value == std::string(kValueBytes, 'v'));
    EXPECT_EQ(record.headers.size(), 2);
    EXPECT_EQ(record.headers.Find("a")->value, "b");
    EXPECT_EQ(record.headers.Find("null")->value, std::nullopt);
  }
}

TEST_P(LargeBatches, AFollowerKeepsNoBatch) {
  Must(admin().CreateTopic({.name = "t", .replication_factor = 2}));
  Append(kT0, {"starts the threads"});
  const int64_t before = HeapBytes();
  AppendBatch(0, Compression::kNone);
  // The follower copies this record only after it has finished with the batch.
  Append(kT0, {"small"});
  EXPECT_LT(HeapBytes() - before, kBatchBytes / 2);
}

TEST(ZstdContext, DoesNotKeepALargeWindow) {
  // A frame with no declared size, a window of 64 MiB, and one raw block of one byte.
  const std::string frame("\x28\xb5\x2f\xfd\x00\x80\x09\x00\x00x", 10);
  const int64_t before = HeapBytes();
  internal::ByteBuffer out;
  ASSERT_OK(internal::Decompress(static_cast<unsigned>(Compression::kZstd), frame, out));
  EXPECT_EQ(out.view(), "x");
  EXPECT_LT(HeapBytes() - before, kMebibyte);
}

}  // namespace
}  // namespace inlog::test
