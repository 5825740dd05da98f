#pragma once

#include <isa-l/crc.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <string_view>

#include "base/check.h"

namespace inlog::internal {

inline constexpr size_t kShortCrcBytesMax = 383;

struct Checksummed {
  std::string_view bytes;
  uint32_t crc = 0;
};

#ifdef __x86_64__
// These need at least 8 bytes. ShortCrc32c needs SSE 4.2 and PCLMUL.
uint32_t ShortCrc32c(std::string_view bytes);
// Zero if all match. Needs SSE 4.2.
uint32_t InterleavedMismatches(const std::array<Checksummed, 3>& three);
#endif

// The CRC-32C of some bytes followed by `bytes`, where `crc` is that of the former. Up to 2 GiB.
inline uint32_t ExtendCrc32c(uint32_t crc, std::string_view bytes) {
  INLOG_CHECK(bytes.size() <= INT32_MAX);
  // ISA-L does not write through the pointer.
  auto* data = reinterpret_cast<unsigned char*>(const_cast<char*>(bytes.data()));
  return ~crc32_iscsi(data, static_cast<int>(bytes.size()), ~crc);
}

// CRC-32C of up to 2 GiB.
inline uint32_t Crc32c(std::string_view bytes) {
#ifdef __x86_64__
  if (bytes.size() >= 8 && bytes.size() <= kShortCrcBytesMax && __builtin_cpu_supports("sse4.2") &&
      __builtin_cpu_supports("pclmul")) {
    return ShortCrc32c(bytes);
  }
#endif
  return ExtendCrc32c(0, bytes);
}

// Whether all three checksums match. For short inputs of similar size, this is faster than checking
// them one by one. Each input must have at least 8 bytes.
inline bool AllMatch(const std::array<Checksummed, 3>& three) {
#ifdef __x86_64__
  if (__builtin_cpu_supports("sse4.2")) return InterleavedMismatches(three) == 0;
#endif
  return std::ranges::all_of(three, [](Checksummed one) { return Crc32c(one.bytes) == one.crc; });
}

}  // namespace inlog::internal
