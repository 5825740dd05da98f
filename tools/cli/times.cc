#include "cli/times.h"

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "cli/errors.h"

namespace inlog::cli {
namespace {

// Months and years are left out: they have no fixed length.
bool ParseIsoDuration(absl::string_view text, absl::Duration& duration) {
  if (!absl::ConsumePrefix(&text, "p") || text.empty()) return false;
  auto [days, rest] = std::pair<absl::string_view, absl::string_view>(
      absl::StrSplit(text, absl::MaxSplits('t', 1)));
  if (days.empty() && rest.empty()) return false;
  int32_t count = 0;
  if (!days.empty() && !(absl::ConsumeSuffix(&days, "d") && absl::SimpleAtoi(days, &count))) {
    return false;
  }
  if (!rest.empty() && !absl::ParseDuration(rest, &duration)) return false;
  duration += count * absl::Hours(24);
  return true;
}

}  // namespace

absl::StatusOr<absl::Time> ParseTime(const std::string& text) {
  // %E4Y, since with a shorter year the order of the fields would be a guess.
  for (const char* clock : {"%ET%H:%M:%E*S", " %H:%M:%E*S", "%ET%H:%M", " %H:%M", ""}) {
    for (const char* zone : {" %Ez", " UTC", ""}) {
      absl::Time time;
      if (absl::ParseTime(absl::StrCat("%E4Y-%m-%d", clock, zone), text, &time, nullptr) &&
          time != absl::InfiniteFuture() && time != absl::InfinitePast()) {
        return time;
      }
    }
  }
  return Invalid("'%.100s' is not a time like 2025-01-31T09:30:00Z, with the year first", text);
}

absl::StatusOr<absl::Duration> ParseDuration(const std::string& text) {
  const std::string lower = absl::AsciiStrToLower(text);
  absl::Duration duration;
  if ((ParseIsoDuration(lower, duration) || absl::ParseDuration(lower, &duration)) &&
      duration >= absl::ZeroDuration()) {
    return duration;
  }
  return Invalid("'%s' is not a duration like 5s, 26h30m or P1DT2H30M", text);
}

}  // namespace inlog::cli
