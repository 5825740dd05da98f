#include "bench/key_source.h"

#include <algorithm>
#include <charconv>
#include <cmath>

namespace inlog::load {
namespace {

// Inverts the continuous form of Zipf's law, which needs no table. `even` is in [0, 1).
int32_t ZipfRank(double even, int32_t keys, double skew) {
  const double end = keys + 1.0;
  const double power = 1 - skew;
  const double rank = std::abs(power) < 1e-6
                          ? std::pow(end, even)
                          : std::pow(std::lerp(1.0, std::pow(end, power), even), 1 / power);
  return static_cast<int32_t>(std::clamp(rank, 1.0, end - 1)) - 1;
}

}  // namespace

Key KeySource::Next() {
  const double even = random_.Fraction();
  int32_t number = workload_.skew == 0 ? static_cast<int32_t>(even * workload_.keys)
                                       : ZipfRank(even, workload_.keys, workload_.skew);
  if (owner_) {
    number -= number % workload_.producers;
    if (*owner_ >= workload_.keys - number) number -= workload_.producers;
    number += *owner_;
  }
  char* const end = std::to_chars(text_.data(), text_.data() + text_.size(), number).ptr;
  return {number,
          {text_.data(), end},
          workload_.topic_names[static_cast<size_t>(number % workload_.topics())]};
}

}  // namespace inlog::load
