// How often, and how soon, a record that fails is tried again.
#pragma once

#include <cstdint>
#include <string>

#include "absl/status/status.h"
#include "absl/time/time.h"

namespace inlog {

struct RetryPolicy {
  // How many times a record that fails is delivered, including the first time.
  int32_t max_attempts = 10;
  // The wait after the first failure, the factor by which each wait grows, and the longest wait.
  absl::Duration initial_backoff = absl::Milliseconds(100);
  double multiplier = 2;
  absl::Duration max_backoff = absl::Seconds(10);

  friend bool operator==(const RetryPolicy&, const RetryPolicy&) = default;
};

namespace internal {

absl::Status CheckRetryPolicy(const RetryPolicy& policy);
// The wait after `failures` failures in a row. The first failure counts as 1.
absl::Duration Backoff(const RetryPolicy& policy, int64_t failures);
// The code and the message, cut to 1 KiB.
std::string ErrorText(const absl::Status& error);

}  // namespace internal
}  // namespace inlog
