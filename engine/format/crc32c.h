#pragma once

#include <isa-l/crc.h>

#include <cstdint>
#include <string_view>

#include "base/check.h"

namespace inlog::internal {

// CRC-32C of up to 2 GiB.
inline uint32_t Crc32c(std::string_view bytes) {
  INLOG_CHECK(bytes.size() <= INT32_MAX);
  // ISA-L does not write through the pointer.
  auto* data = reinterpret_cast<unsigned char*>(const_cast<char*>(bytes.data()));
  return ~crc32_iscsi(data, static_cast<int>(bytes.size()), ~uint32_t{0});
}

}  // namespace inlog::internal
