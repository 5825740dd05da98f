#include "fuzz/plain_decoder.h"

#include <cstdint>

namespace inlog::test {
namespace {

uint32_t BitwiseCrc32c(std::string_view bytes) {
  uint32_t crc = ~0U;
  for (const char byte : bytes) {
    crc ^= static_cast<uint8_t>(byte);
    for (int bit = 0; bit < 8; ++bit) crc = (crc >> 1) ^ ((crc & 1) * 0x82F63B78);
  }
  return ~crc;
}

template <typename T>
T Field(std::string_view bytes, size_t position) {
  uint64_t number = 0;
  for (const char byte : bytes.substr(position, sizeof(T))) {
    number = (number << 8) | static_cast<uint8_t>(byte);
  }
  return static_cast<T>(number);
}

struct Malformed {};

std::string_view Take(std::string_view& in, int64_t size) {
  if (size < 0 || size > std::ssize(in)) throw Malformed();
  const std::string_view taken = in.substr(0, static_cast<size_t>(size));
  in.remove_prefix(taken.size());
  return taken;
}

int64_t TakeVarint(std::string_view& in) {
  uint64_t zigzag = 0;
  for (int index = 0; index < 10; ++index) {
    const auto byte = static_cast<uint8_t>(Take(in, 1)[0]);
    zigzag += uint64_t{byte % 128U} << (7 * index);
    const auto half = static_cast<int64_t>(zigzag / 2);
    if (byte < 128) return zigzag % 2 == 0 ? half : -half - 1;
  }
  throw Malformed();
}

PlainRecord::Bytes TakeNullable(std::string_view& in) {
  const int64_t size = TakeVarint(in);
  return size == -1 ? PlainRecord::Bytes() : std::string(Take(in, size));
}

void DecodeRecords(std::string_view bytes, PlainBatch& batch) {
  const auto attributes = Field<uint16_t>(bytes, 21);
  // A marker, or a batch without records, is passed over unopened.
  if ((attributes & 32) != 0 || Field<int32_t>(bytes, 57) == 0) return;
  if (attributes % 8 != 0) throw Malformed();  // Bytes from a fuzzer are no codec's output.
  std::string_view body = bytes.substr(61);
  int64_t last_delta = -1;
  for (auto left = Field<int32_t>(bytes, 57); left > 0; --left) {
    std::string_view in = Take(body, TakeVarint(body));
    Take(in, 1);
    const int64_t timestamp_delta = TakeVarint(in);
    const int64_t delta = TakeVarint(in);
    PlainRecord record{.key = TakeNullable(in), .value = TakeNullable(in)};
    int64_t headers = TakeVarint(in);
    for (; headers > 0; --headers) {
      const std::string key(Take(in, TakeVarint(in)));
      record.headers.emplace_back(key, TakeNullable(in));
    }
    if (headers < 0 || !in.empty() || (left == 1 && !body.empty())) throw Malformed();
    const int64_t delta_max = batch.offsets.end - batch.offsets.start - left;
    if (delta <= last_delta || delta > delta_max) throw Malformed();
    last_delta = delta;
    if ((attributes & 8) != 0) {
      record.timestamp_ms = Field<int64_t>(bytes, 35);
    } else if (__builtin_add_overflow(Field<int64_t>(bytes, 27), timestamp_delta,
                                      &record.timestamp_ms)) {
      throw Malformed();
    }
    batch.records[batch.offsets.start + delta] = record;
  }
}

}  // namespace

std::optional<PlainBatch> DecodePlainly(std::string_view bytes) {
  if (bytes.size() < 61 || bytes[16] != 2) return std::nullopt;
  const size_t size = size_t{12} + Field<uint32_t>(bytes, 8);
  const auto base = Field<int64_t>(bytes, 0);
  const auto last_delta = Field<int32_t>(bytes, 23);
  if (size < 61 || size > bytes.size() || base < 0 || base > INT64_MAX / 2 || last_delta < 0 ||
      Field<int32_t>(bytes, 57) < 0 ||
      Field<uint32_t>(bytes, 17) != BitwiseCrc32c(bytes.substr(21, size - 21))) {
    return std::nullopt;
  }
  PlainBatch batch{size, {base, base + last_delta + 1}, Field<int32_t>(bytes, 12)};
  try {
    DecodeRecords(bytes.substr(0, size), batch);
  } catch (const Malformed&) {
    batch.malformed = true;
  }
  return batch;
}

}  // namespace inlog::test
