// Times as people type them.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "cli/command.h"

namespace inlog::cli {

// 2025-01-31T09:30:00.000+01:00, in which 'T' may be a space and the later parts may be left out.
// Without a zone it is UTC, as in Kafka.
absl::StatusOr<absl::Time> ParseTime(const std::string& text);

// The --timestamp-unit flag, which says how to read a number as a time. Without the flag, a number
// is milliseconds since 1970. One that more likely means something else is then an error, because
// retention would delete a record that was stamped 1970 by mistake.
//
// The results are in milliseconds. -1, Kafka's "no timestamp", stays -1 in every unit.
class TimestampUnit {
 public:
  Flag flag();
  bool given() const { return name_.has_value(); }

  absl::StatusOr<int64_t> FromWhole(int64_t number) const;
  absl::StatusOr<int64_t> FromFraction(double number) const;
  // A number, or a time for ParseTime.
  absl::StatusOr<int64_t> Parse(const std::string& text) const;

 private:
  std::optional<std::string> name_;
};

// The --from-time and --to-time flags.
class TimeRange {
 public:
  std::vector<Flag> flags();
  absl::Status Prepare();

  // The range includes `from_ms` and excludes `to_ms`.
  const std::optional<int64_t>& from_ms() const { return from_ms_; }
  const std::optional<int64_t>& to_ms() const { return to_ms_; }
  bool Contains(int64_t timestamp_ms) const {
    return (!from_ms_ || timestamp_ms >= *from_ms_) && (!to_ms_ || timestamp_ms < *to_ms_);
  }

 private:
  std::optional<std::string> from_;
  std::optional<std::string> to_;
  TimestampUnit unit_;
  std::optional<int64_t> from_ms_;
  std::optional<int64_t> to_ms_;
};

}  // namespace inlog::cli
