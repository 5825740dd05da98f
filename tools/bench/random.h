#pragma once

#include <cstdint>

#include "bench/tally.h"

namespace inlog::load {

enum class Draw : uint8_t { kValues, kKeys, kSamples, kLookups };

// Each thread has a seed of its own for each thing that it draws.
inline uint64_t SeedOf(int32_t thread, Draw draw) {
  return (static_cast<uint64_t>(thread + 1) << 8) + static_cast<uint64_t>(draw);
}

// SplitMix64, a fast generator of random numbers.
class Random {
 public:
  explicit Random(uint64_t seed) : state_(Scramble(seed)) {}

  uint64_t Next() { return Scramble(state_ += 0x9E3779B97F4A7C15); }
  // In [0, 1).
  double Fraction() { return static_cast<double>(Next() >> 11) * 0x1p-53; }

 private:
  uint64_t state_;
};

}  // namespace inlog::load
