#include "format/murmur2.h"

#include "base/check.h"
#include "inlog/producer.h"

namespace inlog {
namespace internal {
namespace {

uint32_t LittleEndian(std::string_view bytes) {
  uint32_t word = 0;
  for (size_t i = 0; i < bytes.size(); ++i)
    word |= uint32_t{static_cast<uint8_t>(bytes[i])} << (8 * i);
  return word;
}

}  // namespace

uint32_t Murmur2(std::string_view key) {
  constexpr uint32_t kSeed = 0x9747b28c;
  constexpr uint32_t kMultiplier = 0x5bd1e995;
  uint32_t hash = kSeed ^ static_cast<uint32_t>(key.size());
  for (; key.size() >= 4; key.remove_prefix(4)) {
    const uint32_t word = LittleEndian({key.data(), 4}) * kMultiplier;
    hash = (hash * kMultiplier) ^ ((word ^ (word >> 24)) * kMultiplier);
  }
  if (!key.empty()) hash = (hash ^ LittleEndian(key)) * kMultiplier;
  hash = (hash ^ (hash >> 13)) * kMultiplier;
  return hash ^ (hash >> 15);
}

}  // namespace internal

int32_t PartitionForKey(std::string_view key, int32_t partitions) {
  INLOG_CHECK(partitions > 0);
  return static_cast<int32_t>(internal::Murmur2(key) & 0x7fffffffU) % partitions;
}

}  // namespace inlog
