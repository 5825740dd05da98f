// A frame is its body's size and CRC-32C, in four bytes each, and then the body, which is not
// empty.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "format/crc32c.h"
#include "format/wire.h"

namespace inlog::internal {

inline std::string Framed(const WireWriter& body) {
  const std::string& bytes = body.str();
  return WireWriter()
      .Fixed(static_cast<uint32_t>(bytes.size()))
      .Fixed(Crc32c(bytes))
      .Raw(bytes)
      .str();
}

// The next frame's body. Nothing if the frame is missing, torn or damaged.
inline std::optional<WireReader> TakeFrame(WireReader& in) {
  const auto size = in.Fixed<uint32_t>();
  const auto crc = in.Fixed<uint32_t>();
  const std::string_view body = in.Raw(size);
  if (body.empty() || body.size() > INT32_MAX || Crc32c(body) != crc) return std::nullopt;
  return WireReader(body);
}

}  // namespace inlog::internal
