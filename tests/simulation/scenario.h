// A configuration, a workload and faults, all drawn from one seed and checked against a model.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>

namespace inlog::scenario {

struct Outcome {
  // The first promise that was broken.
  std::optional<std::string> failure;
  uint64_t trace_hash = 0;
  std::map<std::string, int64_t> rare_paths;
};

// One process after another opens the engine. Every third seed then also plays PlaySharedDirectory.
Outcome Play(uint64_t seed);
// Several processes use one directory at the same time.
Outcome PlaySharedDirectory(uint64_t seed);

}  // namespace inlog::scenario
