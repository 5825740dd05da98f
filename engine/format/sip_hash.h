// SipHash-1-3 with 128 bits of output. Without its key, nobody can make two inputs collide.
#pragma once

#include <array>
#include <bit>
#include <cstdint>
#include <cstring>
#include <string_view>

namespace inlog::internal {

using Hash128 = std::array<uint64_t, 2>;

// Reads words in the machine's own byte order, so a stored result is valid only on machines
// with that order.
inline Hash128 SipHash(const Hash128& key, std::string_view bytes) {
  uint64_t a = key[0] ^ 0x736f6d6570736575U;
  uint64_t b = key[1] ^ 0x646f72616e646f6dU ^ 0xeeU;
  uint64_t c = key[0] ^ 0x6c7967656e657261U;
  uint64_t d = key[1] ^ 0x7465646279746573U;
  const auto mix = [&](int rounds) {
    for (; rounds > 0; --rounds) {
      a += b;
      c += d;
      b = std::rotl(b, 13) ^ a;
      d = std::rotl(d, 16) ^ c;
      a = std::rotl(a, 32) + d;
      c += b;
      b = std::rotl(b, 17) ^ c;
      d = std::rotl(d, 21) ^ a;
      c = std::rotl(c, 32);
    }
    return a ^ b ^ c ^ d;
  };
  const auto absorb = [&](uint64_t word) {
    d ^= word;
    mix(1);
    a ^= word;
  };
  uint64_t last = uint64_t{bytes.size()} << 56;
  for (uint64_t word = 0; bytes.size() >= 8; bytes.remove_prefix(8)) {
    std::memcpy(&word, bytes.data(), 8);
    absorb(word);
  }
  for (size_t i = 0; i < bytes.size(); ++i)
    last |= uint64_t{static_cast<uint8_t>(bytes[i])} << (8 * i);
  absorb(last);
  c ^= 0xeeU;
  const uint64_t low = mix(3);
  b ^= 0xddU;
  return {low, mix(3)};
}

}  // namespace inlog::internal
