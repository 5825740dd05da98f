#include "format/codec.h"

#include "absl/strings/str_cat.h"
#include "format/batch.h"
#include "support/engine_fixture.h"

namespace inlog::test {
namespace {

using internal::ByteBuffer;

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
