#pragma once

#include <isa-l/crc.h>

#include <cstdint>
#include <string_view>

#include "base/check.h"

namespace inlog::internal {

inline constexpr size_t kShortCrcBytesMax = 383;

#ifdef __x86_64__
// Needs SSE 4.2 and PCLMUL.
uint32_t ShortCrc32c(std::string_view bytes);
#endif

// CRC-32C of up to 2 GiB.
inline uint32_t Crc32c(std::string_view bytes) {
#ifdef __x86_64__
  if (bytes.size() <= kShortCrcBytesMax && __builtin_cpu_supports("sse4.2") &&
      __builtin_cpu_supports("pclmul")) {
    return ShortCrc32c(bytes);
  }
#endif
  INLOG_CHECK(bytes.size() <= INT32_MAX);
  // ISA-L does not write through the pointer.
  auto* data = reinterpret_cast<unsigned char*>(const_cast<char*>(bytes.data()));
  return ~crc32_iscsi(data, static_cast<int>(bytes.size()), ~uint32_t{0});
}

}  // namespace inlog::internal
