#pragma once

#include <algorithm>
#include <cstddef>
#include <span>

#include "inlog/record.h"

namespace inlog::internal {

inline bool IsDeadLetterHeader(const Header& header) {
  return header.key.starts_with("inlog.dead-letter.");
}

// The bytes by which a record with these headers may exceed max.message.bytes. A dead letter's own
// headers do not count, so that a record which fitted its topic can always be set aside.
inline size_t DeadLetterRoom(std::span<const Header> headers) {
  constexpr size_t kBytesMax = 4096;
  size_t bytes = 0;
  for (const Header& header : headers) {
    if (IsDeadLetterHeader(header)) bytes += header.key.size() + header.value.value_or("").size();
  }
  return std::min(bytes, kBytesMax);
}

}  // namespace inlog::internal
