// The processes of a soak that open its directory. Each function throws if it fails.
#pragma once

#include <cstdint>
#include <string>

namespace inlog::soak {

inline constexpr int64_t kSlots = 4;

void RunFirstProcess(const std::string& root);
// Plays the roles of `slot` until SIGTERM, which must be blocked, and then closes its engine. Each
// process needs a `life` of its own, from 1.
void RunWorker(const std::string& root, int64_t slot, int64_t life, uint64_t seed);
// Finishes all work, and shows the checker what the directory then holds.
void RunLastProcess(const std::string& root, int64_t life);

}  // namespace inlog::soak
