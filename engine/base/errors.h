// Making, decorating and passing on statuses.
#pragma once

#include <string>
#include <string_view>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "base/formatted.h"  // IWYU pragma: export
#include "inlog/status.h"
#include "inlog/status_macros.h"  // IWYU pragma: export

namespace inlog::internal {

template <typename... Args>
[[gnu::cold, gnu::noinline]] absl::Status Error(Reason reason,
                                                const absl::FormatSpec<Args...>& format,
                                                const Args&... args) {
  return MakeError(reason, Formatted(format, args...));
}

// "cannot <action> <path>: <what errno says>", with the reason that fits.
absl::Status ErrnoError(int error_number, std::string_view action, std::string_view path);
// The number that ErrnoError was given, or 0 for any other status.
int ErrnoOf(const absl::Status& status);

// Sets what PartitionOf() returns.
absl::Status WithPartition(absl::Status status, const TopicPartition& partition);

// Puts "<context>: " before the message and keeps the rest. OK stays OK.
absl::Status WithContext(const absl::Status& status, std::string_view context);

// The same error with the code Cancelled, which tells a waiting task to return.
absl::Status AsCancelled(const absl::Status& status);

// Set what ActualKeyOffset(), MayBeWritten(), PartitionOf() and UnreadableRange() return.
absl::Status WithActualKeyOffset(absl::Status status, Offset offset);
absl::Status WithMayBeWritten(absl::Status status, bool may_be_written = true);
absl::Status WithUnreadableRange(absl::Status status, const TopicPartition& partition,
                                 OffsetRange range);

// Whether `status` is a lack of space, descriptors or memory, so that the same call can succeed
// later.
inline bool IsShortage(const absl::Status& status) {
  return absl::IsResourceExhausted(status) && ReasonOf(status) != Reason::kBufferFull;
}

inline std::string_view MessageOf(const absl::Status& status) {
  return {status.message().data(), status.message().size()};
}

// A user's text, fit for a message: in quotes, with control bytes escaped, and cut if long.
std::string Quoted(std::string_view text);

}  // namespace inlog::internal
