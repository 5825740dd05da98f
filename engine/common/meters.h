// The counts behind Engine::Metrics that belong to no one partition.
#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdint>

#include "absl/time/time.h"

namespace inlog::internal {

// Safe to call from any thread.
struct Meters {
  static constexpr auto kSyncMicros =
      std::to_array<int64_t>({100, 250, 500, 1'000, 2'500, 5'000, 10'000, 25'000, 50'000, 100'000,
                              250'000, 1'000'000, 5'000'000});

  void NoteSync(absl::Duration took) {
    const int64_t nanos = absl::ToInt64Nanoseconds(took);
    const auto bound =
        std::lower_bound(kSyncMicros.begin(), kSyncMicros.end(), (nanos + 999) / 1000);
    ++syncs[static_cast<size_t>(bound - kSyncMicros.begin())];
    sync_nanos += nanos;
  }

  // One count for each bound in kSyncMicros, and a last count for the syncs that took longer.
  std::array<std::atomic<uint64_t>, kSyncMicros.size() + 1> syncs{};
  std::atomic<int64_t> sync_nanos{0};
  std::atomic<uint64_t> healed_batches{0};
};

}  // namespace inlog::internal
