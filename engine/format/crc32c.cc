// ISA-L goes byte by byte up to an aligned address, which costs a small batch more than the rest.
// Each step here waits three cycles for the one before it, so three chains are run side by side.
#include "format/crc32c.h"

#ifdef __x86_64__
#include <nmmintrin.h>
#include <wmmintrin.h>

#include <algorithm>
#include <array>
#include <cstring>

namespace inlog::internal {
namespace {

constexpr uint32_t kPolynomial = 0x82F63B78;

// Multiplying a checksum by entry n, which is x^(64n-33), moves it past n words of zeros.
constexpr auto kShifts = [] {
  std::array<uint32_t, (2 * (kShortCrcBytesMax / 24)) + 1> shifts{};
  uint32_t power = 1;  // x^31
  for (size_t words = 1; words < shifts.size(); ++words) {
    shifts[words] = power;
    for (int bit = 0; bit < 64; ++bit) power = (power >> 1) ^ ((power & 1) * kPolynomial);
  }
  return shifts;
}();

// Entry n is the state that n bytes of zeros turn into the initial one.
constexpr auto kBeforeZeros = [] {
  std::array<uint32_t, 8> states{};
  uint32_t state = ~uint32_t{0};
  for (uint32_t& entry : states) {
    entry = state;
    for (int bit = 0; bit < 8; ++bit)
      state = (state >> 31) != 0 ? ((state ^ kPolynomial) << 1) | 1 : state << 1;
  }
  return states;
}();

uint64_t WordAt(const char* at) {
  uint64_t word = 0;
  std::memcpy(&word, at, sizeof word);
  return word;
}

// A checksum with only whole words to go.
struct Chain {
  // Takes the odd bytes first, padded in front to a word.
  [[gnu::target("sse4.2")]] explicit Chain(std::string_view bytes)
      : words((bytes.size() - 1) / 8), at(bytes.data() + bytes.size() - (8 * words)) {
    const size_t zeros = -bytes.size() % 8;
    crc = _mm_crc32_u64(kBeforeZeros[zeros], WordAt(bytes.data()) << (8 * zeros));
  }
  [[gnu::target("sse4.2")]] void Take(size_t word) {
    crc = _mm_crc32_u64(crc, WordAt(at + (8 * word)));
  }
  [[gnu::target("sse4.2")]] uint32_t FinishFrom(size_t word) {
    for (; word < words; ++word) Take(word);
    return ~static_cast<uint32_t>(crc);
  }

  const size_t words;
  const char* const at;
  uint64_t crc = 0;
};

[[gnu::target("pclmul")]] inline __m128i Shift(uint64_t crc, size_t words) {
  return _mm_clmulepi64_si128(_mm_cvtsi64_si128(static_cast<int64_t>(crc)),
                              _mm_cvtsi64_si128(kShifts[words]), 0);
}

}  // namespace

[[gnu::target("sse4.2,pclmul")]] uint32_t ShortCrc32c(std::string_view bytes) {
  Chain first(bytes);
  const size_t words = first.words / 3;
  if (words == 0) return first.FinishFrom(0);
  const size_t odd = first.words - (3 * words);
  for (size_t word = 0; word < odd; ++word) first.Take(word);

  const char* at = first.at + (8 * odd);
  uint64_t second = 0;
  uint64_t third = 0;
  for (size_t left = words; true; at += 8) {
    first.crc = _mm_crc32_u64(first.crc, WordAt(at));
    second = _mm_crc32_u64(second, WordAt(at + (8 * words)));
    if (--left == 0) break;
    third = _mm_crc32_u64(third, WordAt(at + (16 * words)));
  }
  const auto others = static_cast<uint64_t>(
      _mm_cvtsi128_si64(_mm_xor_si128(Shift(first.crc, 2 * words), Shift(second, words))));
  return ~static_cast<uint32_t>(_mm_crc32_u64(third, WordAt(at + (16 * words)) ^ others));
}

[[gnu::target("sse4.2")]] uint32_t InterleavedMismatches(const std::array<Checksummed, 3>& three) {
  Chain first(three[0].bytes);
  Chain second(three[1].bytes);
  Chain third(three[2].bytes);
  const size_t shared = std::min({first.words, second.words, third.words});
#pragma GCC unroll 2
  for (size_t word = 0; word < shared; ++word) {
    first.Take(word);
    second.Take(word);
    third.Take(word);
  }
  return (first.FinishFrom(shared) ^ three[0].crc) | (second.FinishFrom(shared) ^ three[1].crc) |
         (third.FinishFrom(shared) ^ three[2].crc);
}

}  // namespace inlog::internal
#endif
