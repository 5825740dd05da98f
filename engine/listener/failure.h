// What a handler's error says.
#pragma once

#include <optional>

#include "inlog/listener.h"

namespace inlog::internal {

// What FailedAt, Permanent, RetryAfter and Postponed put into an error.
std::optional<size_t> FailedIndex(const absl::Status& error);
bool IsPermanent(const absl::Status& error);
std::optional<absl::Duration> RetryDelay(const absl::Status& error);
bool IsPostponed(const absl::Status& error);

// Marks a handler's error as one that no record has caused. The listener retries for as long as it
// takes, and sets no record aside. This holds even if the error is also Permanent.
absl::Status Outage(absl::Status error);
bool IsOutage(const absl::Status& error);

// The failure's error, with ListenerFailure::ToString() as its message.
absl::Status ToStatus(const ListenerFailure& failure);

}  // namespace inlog::internal
