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

// Calls `body` with each seed, and returns its first error or exception with the seed and the way
// to replay it. With INLOG_SEED=N in the environment it runs N alone, and a Simulation of that seed
// prints its trace.
absl::Status RunSeeds(Seeds seeds, const std::function<absl::Status(uint64_t seed)>& body);

}  // namespace inlog::testing
