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

// The failure's error, with ListenerFailure::ToString() as its message.
absl::Status ToStatus(const ListenerFailure& failure);

}  // namespace inlog::internal
