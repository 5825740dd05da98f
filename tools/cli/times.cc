#include "cli/times.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/time/clock.h"
#include "cli/errors.h"
#include "inlog/units.h"

namespace inlog::cli {
namespace {

// A timestamp, or a duration for the time that long before `now`.
absl::StatusOr<int64_t> ParseBound(const char* flag, const std::string& text,
                                   const TimestampUnit& unit, absl::Time now) {
  // Only a duration has a letter, and nothing that separates the parts of a date.
  const bool is_duration = std::ranges::any_of(text, absl::ascii_isalpha) &&
                           text.find_first_of("-/", 1) == std::string::npos;
  const auto ago = [&]() -> absl::StatusOr<int64_t> {
    INLOG_ASSIGN_OR_RETURN(const absl::Duration age, inlog::ParseDuration(text));
    return absl::ToUnixMillis(now - age);
  };
  const absl::StatusOr<int64_t> time = is_duration ? ago() : unit.Parse(text);
  if (time.ok()) return time;
  return Invalid("%s takes a time, or how long ago: %s", flag, time.status().message());
}

}  // namespace

Flag TimestampUnitFlag(TimestampUnit& unit) {
  return {.name = "--timestamp-unit",
          .value_name = "UNIT",
          .target = &unit.name,
          .help = "Of a time that is a number since 1970: s, ms (default), us or ns",
          .choices = {"s", "ms", "us", "ns"}};
}

std::vector<Flag> TimeRange::flags() {
  return {
      {"--from-time", "TIME", &from_, "Only records from this time on, or from this long ago"},
      {"--to-time", "TIME", &to_, "Only records before this time, or older than this"},
      TimestampUnitFlag(unit_),
  };
}

absl::Status TimeRange::Prepare() {
  const absl::Time now = absl::Now();
  if (from_) {
    INLOG_ASSIGN_OR_RETURN(from_ms_, ParseBound("--from-time", *from_, unit_, now));
  }
  if (to_) {
    INLOG_ASSIGN_OR_RETURN(to_ms_, ParseBound("--to-time", *to_, unit_, now));
  }
  return FirstMistake({
      {unit_.given() && !from_ && !to_, "--timestamp-unit needs --from-time or --to-time"},
      {from_ && to_ && *from_ms_ >= *to_ms_, "--from-time must be before --to-time"},
  });
}

}  // namespace inlog::cli
