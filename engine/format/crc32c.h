#pragma once

#include <isa-l/crc.h>

#include <cstdint>
#include <cstring>
#include <string_view>

#include "base/check.h"

namespace inlog::internal {

#ifdef __x86_64__
// ISA-L goes byte by byte up to an aligned address, which costs a small batch more than the rest.
[[gnu::target("sse4.2")]] inline uint32_t ShortCrc32c(std::string_view bytes) {
  const auto take = [&](auto word) {
    std::memcpy(&word, bytes.data(), sizeof word);
    bytes.remove_prefix(sizeof word);
    return word;
  };
  uint64_t wide = ~uint32_t{0};
#pragma GCC unroll 4
  for (size_t words = bytes.size() / 8; words > 0; --words) {
    wide = __builtin_ia32_crc32di(wide, take(uint64_t{}));
  }
  auto crc = static_cast<uint32_t>(wide);
  if (bytes.size() >= 4) crc = __builtin_ia32_crc32si(crc, take(uint32_t{}));
  while (!bytes.empty()) crc = __builtin_ia32_crc32qi(crc, take(uint8_t{}));
  return ~crc;
}
#endif

// CRC-32C of up to 2 GiB.
inline uint32_t Crc32c(std::string_view bytes) {
#ifdef __x86_64__
  if (bytes.size() < 256 && __builtin_cpu_supports("sse4.2")) return ShortCrc32c(bytes);
#endif
  INLOG_CHECK(bytes.size() <= INT32_MAX);
  // ISA-L does not write through the pointer.
  auto* data = reinterpret_cast<unsigned char*>(const_cast<char*>(bytes.data()));
  return ~crc32_iscsi(data, static_cast<int>(bytes.size()), ~uint32_t{0});
}

}  // namespace inlog::internal
