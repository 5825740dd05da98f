// The counts behind Engine::Metrics that belong to no one partition.
#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdint>

#include "absl/time/time.h"

namespace inlog::internal {

// A histogram of durations. Safe to call from any thread.
struct LatencyMeter {
  static constexpr auto kBoundsMicros =
      std::to_array<int64_t>({1, 10, 100, 250, 500, 1'000, 2'500, 5'000, 10'000, 25'000, 50'000,
                              100'000, 250'000, 1'000'000, 5'000'000});

  // `weight` is the number of calls that this measurement stands for.
  void Note(absl::Duration took, uint32_t weight = 1) {
    const int64_t nanos = absl::ToInt64Nanoseconds(took);
    const auto bound = std::ranges::lower_bound(kBoundsMicros, (nanos + 999) / 1000);
    counts[static_cast<size_t>(bound - kBoundsMicros.begin())] += weight;
    sum_nanos += nanos * weight;
  }

  // One count for each bound, and a last count for what took longer.
  std::array<std::atomic<uint64_t>, kBoundsMicros.size() + 1> counts{};
  std::atomic<int64_t> sum_nanos{0};
};

// EngineMetrics says what each one measures.
struct Meters {
  LatencyMeter sync;
  LatencyMeter append;
  LatencyMeter send;
  LatencyMeter commit;
  LatencyMeter transaction;
  std::atomic<uint64_t> healed_batches{0};
};

}  // namespace inlog::internal
