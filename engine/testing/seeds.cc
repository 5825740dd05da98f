#include "inlog/testing/seeds.h"

#include <exception>

#include "base/errors.h"
#include "testing/failure.h"

namespace inlog::testing {
namespace {

absl::Status RunOne(uint64_t seed, const std::function<absl::Status(uint64_t seed)>& body) {
  try {
    return body(seed);
  } catch (const std::exception& error) {
    return absl::UnknownError(absl::StrFormat("an exception: %s", error.what()));
  }
}

}  // namespace

absl::Status RunSeeds(Seeds seeds, const std::function<absl::Status(uint64_t seed)>& body) {
  if (const std::optional<uint64_t> replay = internal::SeedToReplay()) seeds = {*replay, 1};
  for (uint64_t i = 0; i < seeds.count; ++i) {
    const uint64_t seed = seeds.first + i;
    if (const absl::Status status = RunOne(seed, body); !status.ok()) {
      return internal::WithContext(status, absl::StrFormat("seed %d failed (replay it with %s=%d)",
                                                           seed, internal::kSeedVariable, seed));
    }
  }
  return absl::OkStatus();
}

}  // namespace inlog::testing
