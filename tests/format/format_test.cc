#include <gtest/gtest.h>

#include <limits>

#include "format/murmur2.h"
#include "format/record_decoder.h"
#include "format/record_encoder.h"

namespace inlog::internal {
namespace {

TEST(Crc32c, ShortInputsAgreeWithTheLibrary) {
  std::string bytes(kShortCrcBytesMax + 9, '\0');
  for (size_t i = 0; i < bytes.size(); ++i) bytes[i] = static_cast<char>((i * i * 31) + 7);
  for (size_t start = 0; start < 8; ++start) {
    for (size_t size = 0; size <= kShortCrcBytesMax + 1; ++size) {
      auto* data = reinterpret_cast<unsigned char*>(&bytes[start]);
      ASSERT_EQ(Crc32c({&bytes[start], size}), ~crc32_iscsi(data, static_cast<int>(size), ~0U))
          << size;
    }
  }
}

TEST(Crc32c, ThreeMatchTogetherOnlyIfEachDoes) {
  for (size_t size = 8; size < 80; ++size) {
    std::array<std::string, 3> texts{std::string(size, 'a'), std::string(87 - size, 'b'),
                                     std::string(43, 'c')};
    std::array<Checksummed, 3> three;
    for (size_t i = 0; i < 3; ++i) three[i] = {texts[i], Crc32c(texts[i])};
    ASSERT_TRUE(AllMatch(three)) << size;
    for (std::string& text : texts) {
      for (char& byte : text) {
        byte ^= 1;
        ASSERT_FALSE(AllMatch(three)) << size;
        byte ^= 1;
      }
    }
  }
}

TEST(Format, ChecksumAndHashHaveTheirKnownValues) {
  EXPECT_EQ(Crc32c("123456789"), 0xE3069283);
  EXPECT_EQ(static_cast<int32_t>(Murmur2("")), 275646681);
  EXPECT_EQ(static_cast<int32_t>(Murmur2("abc")), 479470107);
  EXPECT_EQ(static_cast<int32_t>(Murmur2("a-little-bit-long-string")), -985981536);
}

TEST(Format, ChecksumFollowsItsDefinitionAtEveryLength) {
  std::string bytes;
  uint32_t remainder = ~uint32_t{0};
  for (int size = 0; size < 600; ++size) {
    ASSERT_EQ(Crc32c(bytes), ~remainder) << size;
    bytes.push_back(static_cast<char>((size * 37) + 11));
    remainder ^= static_cast<uint8_t>(bytes.back());
    for (int bit = 0; bit < 8; ++bit) remainder = (remainder >> 1) ^ ((remainder & 1) * 0x82F63B78);
  }
}

TEST(Format, VarintsRoundTripAtEveryWidth) {
  EXPECT_EQ(WireWriter().Varint(-1).Varint(1).Varint(64).str(), "\x01\x02\x80\x01");
  for (int bit = 0; bit < 63; ++bit) {
    const int64_t power = int64_t{1} << bit;
    for (const int64_t value :
         {power - 1, power, -power, -power - 1, std::numeric_limits<int64_t>::min()}) {
      const std::string bytes = WireWriter().Varint(value).str();
      EXPECT_EQ(bytes.size(), VarintSize(value));
      WireReader in(bytes);
      EXPECT_EQ(in.Varint(), value);
      EXPECT_TRUE(in.done());
    }
  }
}

TEST(Format, AReaderFailsInsteadOfOverrunning) {
  for (const std::string& bytes :
       {std::string("\x80"), std::string(11, '\x80'), std::string("\x08xy"), std::string("\x03")}) {
    WireReader in(bytes);
    in.Bytes();
    EXPECT_FALSE(in.ok());
  }
}

TEST(Format, EveryShortenedBodyIsMalformed) {
  BatchBuilder builder;
  for (int i = 0; i < 3; ++i)
    builder.Add({.key = "k", .value = "value", .headers = {{"h", "v"}}}, 5 - i, 1000);
  const BatchView batch(builder.Seal().data());
  for (size_t size = 0; size <= batch.body().size(); ++size) {
    const std::string body(batch.body().substr(0, size));
    RecordDecoder decoder(batch, body);
    RecordView record;
    bool sound = true;
    while (sound && decoder.left() > 0) sound = decoder.Next(record);
    EXPECT_EQ(sound, size == batch.body().size()) << size;
  }
}

// What a decoder gives for `body` when it uses Next alone, or PassPlain before each Next.
std::string Decoded(BatchView batch, std::string_view body, bool pass_plain) {
  WireWriter out;
  RecordDecoder decoder(batch, body);
  const auto add = [&](const PlainRecord& plain, Offset offset, int64_t timestamp_ms) {
    out.Varint(offset).Varint(timestamp_ms).Bytes(plain.key()).Bytes(plain.value()).Count(0);
  };
  for (RecordView record; decoder.left() > 0;) {
    if (pass_plain) decoder.PassPlain(100, 0, add);
    if (!decoder.Next(record)) return out.Raw("malformed").str();
    out.Varint(record.offset).Varint(record.timestamp_ms).Bytes(record.key).Bytes(record.value);
    out.Count(record.headers.size());
  }
  return out.str();
}

TEST(Format, PassingPlainRecordsAgreesWithNextOnAnyDamage) {
  for (const NullableBytes key : {NullableBytes(), NullableBytes("key")}) {
    for (const size_t value_bytes : {size_t{0}, size_t{5}, size_t{64}}) {
      // Offsets above 63 take a second byte.
      BatchBuilder builder;
      for (int i = 0; i < 70; ++i) {
        const std::string value(value_bytes + (i == 50 ? 1 : 0), static_cast<char>(i));
        builder.Add({.key = key, .value = value}, 1000 + (i / 30), SIZE_MAX);
      }
      const std::span<char> bytes = builder.Seal();
      PlaceBatch(bytes.data(), 7, 0);
      const BatchView batch(bytes.data());
      ASSERT_FALSE(Decoded(batch, batch.body(), true).ends_with("malformed"));
      for (size_t at = 0; at < batch.body().size(); ++at) {
        if (value_bytes > 5 && at > 400 && at + 600 < batch.body().size()) continue;
        for (const int flip : {0x01, 0x02, 0x80}) {
          std::string body(batch.body());
          body[at] = static_cast<char>(body[at] ^ flip);
          ASSERT_TRUE(Decoded(batch, body, true) == Decoded(batch, body, false)) << at;
        }
        const std::string cut(batch.body().substr(0, at));
        ASSERT_TRUE(Decoded(batch, cut, true) == Decoded(batch, cut, false)) << at;
      }
    }
  }
}

}  // namespace
}  // namespace inlog::internal
