// Sizes and durations as people type them. Topic settings and the command line use these functions.
// Each error is kInvalidArgument, and its message quotes the text and names the cause.
#pragma once

#include <cstdint>
#include <string_view>

#include "absl/status/statusor.h"
#include "absl/time/time.h"

namespace inlog {

// "7d", "30min", "1.5 hours", "26h30m", or ISO 8601's "P1DT2H30M". Every number except "0" needs a
// unit. Months and years are refused, because their lengths vary. The result is not negative.
absl::StatusOr<absl::Duration> ParseDuration(std::string_view text);

// A whole number of milliseconds, or a duration that comes to one.
absl::StatusOr<int64_t> ParseMilliseconds(std::string_view text);

// A whole number of bytes, or a number with a unit. As in GNU's tools, "kB", "MB", "GB" and "TB"
// are powers of 1000, while "k" and "KiB", "M" and "MiB" and so on are powers of 1024. Case does
// not matter. A fraction of a byte is dropped.
absl::StatusOr<int64_t> ParseBytes(std::string_view text);

}  // namespace inlog
