// Times as people type them.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "absl/time/time.h"

namespace inlog::text {

// 2025-01-31T09:30:00.000+01:00, in which 'T' may be a space and the later parts may be left out.
// Without a zone it is UTC, as in Kafka.
absl::StatusOr<absl::Time> ParseTime(const std::string& text);

// How to read a number as a time. Without a unit, a number is milliseconds since 1970. One that
// more likely means something else is then an error, because retention would delete a record that
// was stamped 1970 by mistake.
//
// The results are in milliseconds. -1, Kafka's "no timestamp", stays -1 in every unit.
struct TimestampUnit {
  bool given() const { return name.has_value(); }

  absl::StatusOr<int64_t> FromWhole(int64_t number) const;
  absl::StatusOr<int64_t> FromFraction(double number) const;
  // A number, or a time for ParseTime.
  absl::StatusOr<int64_t> Parse(const std::string& text) const;

  // "s", "ms", "us" or "ns".
  std::optional<std::string> name{};
};

}  // namespace inlog::text
