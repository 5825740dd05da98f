// ISA-L goes byte by byte up to an aligned address, which costs a small batch more than the rest.
#include "format/crc32c.h"

#ifdef __x86_64__
#include <nmmintrin.h>
#include <wmmintrin.h>

#include <array>
#include <cstring>

namespace inlog::internal {
namespace {

// Multiplying a checksum by entry n, which is x^(64n-33), moves it past n words of zeros.
constexpr auto kShifts = [] {
  constexpr uint32_t kPolynomial = 0x82F63B78;
  std::array<uint32_t, (2 * (kShortCrcBytesMax / 24)) + 1> shifts{};
  uint32_t power = 1;  // x^31
  for (size_t words = 1; words < shifts.size(); ++words) {
    shifts[words] = power;
    for (int bit = 0; bit < 64; ++bit) power = (power >> 1) ^ ((power & 1) * kPolynomial);
  }
  return shifts;
}();

template <typename Word>
Word WordAt(const char* at) {
  Word word;
  std::memcpy(&word, at, sizeof word);
  return word;
}

[[gnu::target("pclmul")]] inline __m128i Shift(uint64_t crc, size_t words) {
  return _mm_clmulepi64_si128(_mm_cvtsi64_si128(static_cast<int64_t>(crc)),
                              _mm_cvtsi64_si128(kShifts[words]), 0);
}

}  // namespace

// Each step waits three cycles for the one before it, so three thirds are taken side by side.
[[gnu::target("sse4.2,pclmul")]] uint32_t ShortCrc32c(std::string_view bytes) {
  const size_t words = bytes.size() / 24;
  const char* at = bytes.data();
  uint64_t first = ~uint32_t{0};
  size_t odd = bytes.size() - (24 * words);
  for (; odd >= 8; odd -= 8, at += 8) first = _mm_crc32_u64(first, WordAt<uint64_t>(at));
  auto head = static_cast<uint32_t>(first);
  if ((odd & 4) != 0) head = _mm_crc32_u32(head, WordAt<uint32_t>(at));
  if ((odd & 2) != 0) head = _mm_crc32_u16(head, WordAt<uint16_t>(at + (odd & 4)));
  if ((odd & 1) != 0) head = _mm_crc32_u8(head, WordAt<uint8_t>(at + (odd & 6)));
  if (words == 0) return ~head;

  first = head;
  at += odd;
  uint64_t second = 0;
  uint64_t third = 0;
  for (size_t left = words; true; at += 8) {
    first = _mm_crc32_u64(first, WordAt<uint64_t>(at));
    second = _mm_crc32_u64(second, WordAt<uint64_t>(at + (8 * words)));
    if (--left == 0) break;
    third = _mm_crc32_u64(third, WordAt<uint64_t>(at + (16 * words)));
  }
  const auto others = static_cast<uint64_t>(
      _mm_cvtsi128_si64(_mm_xor_si128(Shift(first, 2 * words), Shift(second, words))));
  return ~static_cast<uint32_t>(_mm_crc32_u64(third, WordAt<uint64_t>(at + (16 * words)) ^ others));
}

}  // namespace inlog::internal
#endif
