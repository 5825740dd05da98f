#pragma once

#include <cstdint>
#include <string_view>

namespace inlog::internal {

inline bool IsUtf8(std::string_view text) {
  for (size_t at = 0; at < text.size();) {
    const auto lead = static_cast<uint8_t>(text[at++]);
    if (lead < 0x80) continue;
    const size_t more = lead >= 0xF0 ? 3 : (lead >= 0xE0 ? 2 : 1);
    if (lead < 0xC2 || lead > 0xF4 || at + more > text.size()) return false;
    uint32_t code = lead & (0x3FU >> more);
    for (const char next : text.substr(at, more)) {
      if ((next & 0xC0) != 0x80) return false;
      code = (code << 6) | (static_cast<uint8_t>(next) & 0x3FU);
    }
    at += more;
    const bool overlong = code < (more == 3 ? 0x10000U : (more == 2 ? 0x800U : 0x80U));
    if (overlong || code > 0x10FFFF || (code >= 0xD800 && code <= 0xDFFF)) return false;
  }
  return true;
}

}  // namespace inlog::internal
