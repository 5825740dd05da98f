// How the kit fails a test, whatever the test framework.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "inlog/testing/harness.h"

namespace inlog::internal {

inline constexpr const char* kSeedVariable = "INLOG_SEED";

// The seed that the environment asks to replay. Aborts if the value is not a number.
std::optional<uint64_t> SeedToReplay();

class Failures {
 public:
  // `seed` is null if the run cannot be repeated.
  Failures(std::optional<uint64_t> seed, testing::FailureHandler handler)
      : seed_(seed), handler_(std::move(handler)) {}

  void Report(std::string_view message) const;
  // For a failure after which the tasks cannot be unwound.
  [[noreturn]] void Abort(std::string_view message) const;

  // `message`, with the seed and the way to replay it.
  std::string Explain(std::string_view message) const;

 private:
  std::optional<uint64_t> seed_;
  testing::FailureHandler handler_;
};

}  // namespace inlog::internal
