// The percentiles that results have, and how many samples each needs.
#pragma once

#include <array>
#include <cmath>
#include <cstdint>

namespace inlog::load {

struct Percentile {
  const char* label;
  // The end of the figure's name.
  const char* figure;
  double fraction;
};

inline constexpr std::array<Percentile, 5> kPercentiles = {{{"50", "p50_ns", 0.5},
                                                            {"90", "p90_ns", 0.9},
                                                            {"99", "p99_ns", 0.99},
                                                            {"99.9", "p99_9_ns", 0.999},
                                                            {"99.99", "p99_99_ns", 0.9999}}};

// Five samples must lie above a quantile. With fewer, it says little more than the maximum does.
inline int64_t SamplesNeeded(double fraction) {
  return fraction == 0 ? 1 : std::llround(5 / (1 - fraction));
}

// A latency curve has the quantiles 1 - 10^(-step / kCurveSteps), for each step from 0.
inline constexpr int32_t kCurveSteps = 8;
inline constexpr int32_t kCurveStepLast = 4 * kCurveSteps;
inline double CurveFraction(int32_t step) { return 1 - std::pow(10, -step / double{kCurveSteps}); }

}  // namespace inlog::load
