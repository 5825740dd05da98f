// One test body over many seeds, with any test framework.
#pragma once

#include <cstdint>
#include <functional>

#include "absl/status/status.h"

namespace inlog::testing {

struct Seeds {
  uint64_t first = 1;
  uint64_t count = 100;
};

// Calls `body` with each seed. Returns the first error or exception, with its seed and instructions
// to replay it. If the environment has INLOG_SEED=N, only seed N runs, and a Simulation with that
// seed prints its trace.
absl::Status RunSeeds(Seeds seeds, const std::function<absl::Status(uint64_t seed)>& body);

}  // namespace inlog::testing
