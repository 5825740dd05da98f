// Times and durations as people type them.
#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "absl/time/time.h"

namespace inlog::cli {

// 2025-01-31T09:30:00.000+01:00, in which 'T' may be a space and the later parts may be left out.
// Without a zone it is UTC, as in Kafka.
absl::StatusOr<absl::Time> ParseTime(const std::string& text);

// ISO 8601's P1DT2H3M4.5S, as in Kafka, or 26h3m4.5s. Not negative.
absl::StatusOr<absl::Duration> ParseDuration(const std::string& text);

}  // namespace inlog::cli
