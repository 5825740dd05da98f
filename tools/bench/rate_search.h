// The search for the highest rate at which latency stays within a bound.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "bench/result.h"

namespace inlog::load {

inline constexpr char kHighestRate[] = "highest_records_per_second";
inline constexpr int64_t kRateMax = 1'000'000'000;

struct LatencyBound {
  // Such as "end_to_end_p99_ns".
  std::string figure{};
  int64_t most_ns = 0;
};

// Runs the workload at a rate, or at full speed. It fails with Cancelled if it is interrupted
// before it has measured anything.
using RunAtRate = std::function<absl::StatusOr<Result>(std::optional<int64_t> rate)>;

// Tries no rate above `ceiling`. Returns the run at the highest rate that passed, with that rate
// as the figure kHighestRate. If no rate passed, that figure is 0 and the run is the last one.
absl::StatusOr<Result> SearchRate(const LatencyBound& bound, std::optional<int64_t> ceiling,
                                  const RunAtRate& run);

}  // namespace inlog::load
