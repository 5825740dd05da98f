// What a handler's error says, and how long to wait after it.
#pragma once

#include <optional>

#include "inlog/listener.h"

namespace inlog::internal {

// What FailedAt and Permanent put into an error.
std::optional<size_t> FailedIndex(const absl::Status& error);
bool IsPermanent(const absl::Status& error);

// The wait after `failures` failures in a row. The first failure counts as 1.
absl::Duration Backoff(const RetryPolicy& policy, int64_t failures);

// The code and the message, cut to 1 KiB.
std::string ErrorText(const absl::Status& error);
// The failure's error, with ListenerFailure::ToString() as its message.
absl::Status ToStatus(const ListenerFailure& failure);

}  // namespace inlog::internal
