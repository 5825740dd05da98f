#include "format/codec.h"

#include <latch>
#include <random>
#include <set>
#include <thread>

#include "absl/strings/str_cat.h"
#include "format/batch.h"
#include "format/record_encoder.h"
#include "inlog/testing/simulation.h"
#include "support/engine_fixture.h"

namespace inlog::test {
namespace {

using internal::ByteBuffer;
using std::string_view_literals::operator""sv;

constexpr std::array kCodecs{Compression::kGzip, Compression::kSnappy, Compression::kLz4,
                             Compression::kZstd};

std::string Compressed(Compression codec, std::string_view bytes) {
  ByteBuffer out;
  internal::Compress(codec, bytes, out);
  return std::string(out.view());
}

absl::StatusOr<std::string> Expanded(Compression codec, std::string_view bytes) {
  ByteBuffer out;
  const absl::Status status = internal::Decompress(static_cast<unsigned>(codec), bytes, out);
  EXPECT_LE(out.capacity(), 2 * internal::kExpandedBytesMax);
  if (!status.ok()) return status;
  return std::string(out.view());
}

std::string Noise(size_t size) {
  std::string bytes(size, '\0');
  std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed): the same in every run.
  for (char& byte : bytes) byte = static_cast<char>(random());
  return bytes;
}

TEST(Codecs, UseTheFramingsThatJavaReads) {
  const std::string bytes(200'000, 'x');
  EXPECT_TRUE(Compressed(Compression::kGzip, bytes).starts_with("\x1f\x8b"));
  EXPECT_TRUE(Compressed(Compression::kSnappy, bytes)
                  .starts_with(std::string("\x82SNAPPY\0\0\0\0\1\0\0\0\1", 16)));
  // Independent blocks, of up to 64 KiB or 256 KiB, and no checksums.
  EXPECT_TRUE(Compressed(Compression::kLz4, bytes.substr(0, 1000))
                  .starts_with("\x04\x22\x4d\x18\x60\x40\x82"));
  EXPECT_TRUE(Compressed(Compression::kLz4, bytes).starts_with("\x04\x22\x4d\x18\x60\x50\xfb"));
  EXPECT_TRUE(Compressed(Compression::kZstd, bytes).starts_with("\x28\xb5\x2f\xfd"));
}

TEST(Codecs, RoundTripAndRefuseWhatIsCutShort) {
  std::string text;
  for (int i = 0; text.size() < 150'000; ++i) absl::StrAppend(&text, i * i, ",");
  for (const Compression codec : kCodecs) {
    for (const size_t size : {size_t{1}, size_t{256}, size_t{65536}, text.size()}) {
      const std::string compressed = Compressed(codec, text.substr(0, size));
      EXPECT_TRUE(Must(Expanded(codec, compressed)) == text.substr(0, size));
      EXPECT_THAT(Expanded(codec, compressed.substr(0, compressed.size() - 1)),
                  FailsWith(Reason::kCorruption, "decompress"));
    }
  }
  EXPECT_THAT(Expanded(Compression{7}, "x"), FailsWith(Reason::kCorruption, "unknown codec 7"));
}

TEST(Codecs, RoundTripWhatDoesNotCompress) {
  const std::string noise = Noise(1'000'000);
  for (const Compression codec : kCodecs) {
    for (const size_t size : {0U, 7U, 65'535U, 65'536U, 131'071U, 1'000'000U}) {
      const std::string bytes = noise.substr(0, size);
      EXPECT_TRUE(Must(Expanded(codec, Compressed(codec, bytes))) == bytes) << size;
    }
  }
}

TEST(Codecs, ABatchThatGrowsTakesOnlyTheMemoryThatItNeeds) {
  for (const Compression codec : kCodecs) {
    internal::BatchBuilder batch;
    batch.Add({.value = Noise(100'000)}, 0, 1);
    batch.Compress(codec);
    EXPECT_EQ(batch.capacity(), batch.shape().size);
  }
}

// zlib compressed these members. The last has an extra field, a name, a comment and a checksum in
// its header.
constexpr std::string_view kMemberText = "orders, orders, orders";
constexpr std::string_view kCodedMember =
    "\x1f\x8b\x08\x00\x00\x00\x00\x00\x00\x03\xcb\x2f\x4a\x49\x2d\x2a\xd6\x51\xc8\x47"
    "\xa1\x01\xa9\xb4\xe3\x09\x16\x00\x00\x00"sv;
constexpr std::string_view kStoredMember =
    "\x1f\x8b\x08\x00\x00\x00\x00\x00\x00\x03\x01\x16\x00\xe9\xff\x6f\x72\x64\x65\x72"
    "\x73\x2c\x20\x6f\x72\x64\x65\x72\x73\x2c\x20\x6f\x72\x64\x65\x72\x73\xa9\xb4\xe3"
    "\x09\x16\x00\x00\x00"sv;
constexpr std::string_view kMemberWithFields =
    "\x1f\x8b\x08\x1e\x00\x00\x00\x00\x00\x03\x04\x00\x41\x42\x00\x00\x6e\x61\x6d\x65"
    "\x00\x6e\x6f\x74\x65\x00\x56\x0f\xcb\x2f\x4a\x49\x2d\x2a\xd6\x51\xc8\x47\xa1\x01"
    "\xa9\xb4\xe3\x09\x16\x00\x00\x00"sv;

TEST(Gzip, ReadsEveryMemberAndSkipsHeaderFields) {
  std::string stream;
  std::string text;
  for (size_t size = 0; size < 300; ++size) {
    const std::string own(size, 'x');
    stream.append(kCodedMember).append(Compressed(Compression::kGzip, own));
    stream.append(kStoredMember).append(kMemberWithFields);
    text.append(kMemberText).append(own).append(kMemberText).append(kMemberText);
  }
  EXPECT_TRUE(Must(Expanded(Compression::kGzip, stream)) == text);
}

// Each thread has its working memory at another address, as each run of a seed has.
TEST(Gzip, GivesTheSameBytesAtEveryAddressDuringASimulation) {
  const testing::Simulation simulation;
  const std::string text =
      R"({"id":95845,"name":"user139","kind":"order"}{"id":86368,"name":"user263","kind":"order"})";
  std::vector<std::string> results(512);
  std::latch all_alive(std::ssize(results));
  std::vector<std::jthread> threads;
  threads.reserve(results.size());
  for (std::string& result : results) {
    threads.emplace_back([&] {
      result = Compressed(Compression::kGzip, text);
      all_alive.arrive_and_wait();
    });
  }
  threads.clear();
  EXPECT_EQ(std::set(results.begin(), results.end()).size(), 1);
  EXPECT_EQ(Must(Expanded(Compression::kGzip, results[0])), text);
}

TEST(Gzip, RefusesABadMemberInAnyPlace) {
  const auto flipped = [](std::string_view member, size_t at, int bits) {
    std::string bytes(member);
    bytes[at] = static_cast<char>(bytes[at] ^ bits);
    return bytes;
  };
  std::vector<std::string> bad = {
      flipped(kCodedMember, 0, 1),                        // The magic.
      flipped(kCodedMember, 2, 1),                        // The method.
      flipped(kCodedMember, 3, 0x20),                     // A reserved flag.
      flipped(kCodedMember, kCodedMember.size() - 8, 1),  // The checksum.
      flipped(kCodedMember, kCodedMember.size() - 4, 1),  // The size.
      flipped(kMemberWithFields, 16, 1),                  // The name, under the header's checksum.
      std::string(20, '\0')};
  for (size_t size = 1; size < kMemberWithFields.size(); ++size)
    bad.emplace_back(kMemberWithFields.substr(0, size));
  for (const std::string& member : bad) {
    for (const std::string& stream : {member, std::string(kCodedMember) + member}) {
      EXPECT_THAT(Expanded(Compression::kGzip, stream),
                  FailsWith(Reason::kCorruption, "decompress"));
    }
  }
  EXPECT_THAT(Expanded(Compression::kGzip, ""), FailsWith(Reason::kCorruption, "decompress"));
}

TEST(Codecs, RefuseToExpandPastTheLimit) {
  const std::string zeros(size_t{1} << 20, '\0');
  for (const Compression codec : kCodecs) {
    const std::string frame = Compressed(codec, zeros);
    std::string bomb = frame;
    for (int i = 0; i < 200; ++i) bomb += codec == Compression::kSnappy ? frame.substr(16) : frame;
    EXPECT_THAT(Expanded(codec, bomb), FailsWith(Reason::kCorruption, "limit of 67108864"));
  }
}

INLOG_TEST_IN_BOTH_WORLDS(Compressing);

TEST_P(Compressing, ThreadsThatCompressFullBatchesKeepTheirOrder) {
  constexpr int kThreads = 4;
  constexpr int kRecords = 2000;
  Create("t", 1, {{"durability", "process-crash"}});
  const auto producer =
      NewProducer({.buffer_bytes = 20'000, .batch_bytes = 1000, .compression = Compression::kZstd});
  std::vector<std::shared_ptr<Task>> tasks;
  for (int thread = 0; thread < kThreads; ++thread) {
    tasks.push_back(Spawn([&, thread] {
      for (int i = 0; i < kRecords; ++i) {
        EXPECT_OK(producer->Send({.topic = "t", .value = absl::StrCat(thread, " ", i)}));
        if (i % 500 == 499) EXPECT_OK(producer->Flush());
      }
    }));
  }
  tasks.clear();
  std::array<int, kThreads> counts{};
  for (const std::string& value : Drain(*Assigned({{"t", 0}}))) {
    const auto thread = static_cast<size_t>(value[0] - '0');
    ASSERT_EQ(value, absl::StrCat(thread, " ", counts.at(thread)++));
  }
  EXPECT_THAT(counts, ::testing::Each(kRecords));
}

TEST_P(Compressing, EveryRecordHasAnOutcomeIfItsTopicIsDeletedMeanwhile) {
  for (int round = 0; round < 10; ++round) {
    Create("t", 1, {{"durability", "process-crash"}});
    const auto producer = NewProducer({.batch_bytes = 20'000, .compression = Compression::kZstd});
    const std::string value = Noise(5000);
    std::atomic<int> without_outcome = 0;
    const auto send = [&] {
      const bool accepted =
          producer->Send({.topic = "t", .value = value}, [&](const auto&) { --without_outcome; })
              .ok();
      if (accepted) ++without_outcome;
      return accepted;
    };
    const std::shared_ptr<Task> task = Spawn([&] {
      for (int i = 0; i < 1000 && send();) ++i;
    });
    for (int i = 0; i < 50; ++i) send();
    Must(admin().DeleteTopic("t"));
    task->Join();
    producer->Flush().IgnoreError();
    EXPECT_EQ(without_outcome, 0);
  }
}

TEST_P(Compressing, TheTopicsCodecOutranksTheProducers) {
  const std::string value(5000, 'v');
  const std::map<std::string, int> codecs{
      {"producer", 3}, {"uncompressed", 0}, {"gzip", 1}, {"snappy", 2}, {"zstd", 4}};
  for (const auto& [setting, codec] : codecs) {
    Create(setting, 1,
           {{"compression.type", setting}, {"message.timestamp.type", "LogAppendTime"}});
    const auto producer = NewProducer({.compression = Compression::kLz4});
    Must(producer->Append({.topic = setting, .value = value}));
    for (int i = 0; i < 3; ++i) Must(producer->Send({.topic = setting, .value = value}));
  }
  Reopen();
  for (const auto& [setting, codec] : codecs) {
    EXPECT_TRUE(Drain(*Assigned({{setting, 0}}, {.max_poll_records = 2})) == Strings(4, value));
    const std::string log = ReadFile("broker-1/" + setting + "-0/00000000000000000000.log");
    for (size_t at = 0; at < log.size(); at += internal::BatchView(&log[at]).size()) {
      EXPECT_EQ(internal::BatchView(&log[at]).attributes() & internal::kCodecBits, codec)
          << setting;
    }
    EXPECT_EQ(log.size() < value.size(), codec != 0);
  }
}

}  // namespace
}  // namespace inlog::test
