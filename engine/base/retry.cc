#include "inlog/retry.h"

#include <algorithm>
#include <cmath>

#include "base/check.h"
#include "inlog/status.h"

namespace inlog::internal {

absl::Status CheckRetryPolicy(const RetryPolicy& policy) {
  if (policy.max_attempts < 1 || !(policy.multiplier >= 1))
    return MakeError(Reason::kInvalidArgument, "max_attempts and multiplier must be at least 1");
  if (std::min(policy.initial_backoff, policy.max_backoff) <= absl::ZeroDuration())
    return MakeError(Reason::kInvalidArgument, "initial_backoff and max_backoff must be positive");
  return absl::OkStatus();
}

absl::Duration Backoff(const RetryPolicy& policy, int64_t failures) {
  INLOG_CHECK(failures >= 1);
  const double factor = std::pow(policy.multiplier, static_cast<double>(failures - 1));
  return std::min(policy.initial_backoff * factor, policy.max_backoff);
}

std::string ErrorText(const absl::Status& error) {
  constexpr size_t kBytesMax = 1024;
  std::string text = error.ToString(absl::StatusToStringMode::kWithNoExtraData);
  size_t end = std::min(text.size(), kBytesMax);
  // Do not cut inside a UTF-8 character.
  while (end > 0 && (text[end] & 0xC0) == 0x80) --end;
  text.resize(end);
  return text;
}

}  // namespace inlog::internal
