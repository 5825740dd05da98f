#include "text/times.h"

#include <cmath>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "text/errors.h"

namespace inlog::text {
namespace {

// Whether the digits are a date from 1970 to 2099, with or without a time of day.
bool LooksLikeDate(const std::string& digits) {
  if (digits.size() != 8 && digits.size() != 12 && digits.size() != 14) return false;
  const std::string full = digits + std::string(14 - digits.size(), '0');
  const auto part = [&](size_t at) { return full.substr(at, 2); };
  return full >= "1970" && full < "2100" &&
         ParseTime(absl::StrCat(part(0), part(2), "-", part(4), "-", part(6), " ", part(8), ":",
                                part(10), ":", part(12)))
             .ok();
}

// Refuses a number that is improbable as milliseconds, and probable as something else. Smaller
// numbers pass, because tests use them as timestamps, and so do the largest, which mean "never".
absl::Status CheckIsMilliseconds(int64_t number) {
  const char* meaning = nullptr;
  if (number >= 10'000'000 && number < 100'000'000'000) {
    meaning = "seconds; if so, give --timestamp-unit s";
  } else if (number >= 100'000'000'000'000 && number < 100'000'000'000'000'000) {
    meaning = "microseconds; if so, give --timestamp-unit us";
  } else if (number >= 100'000'000'000'000'000 && number < 4'000'000'000'000'000'000) {
    meaning = "nanoseconds; if so, give --timestamp-unit ns";
  }
  // No date has 13 digits, so today's timestamps skip the slow test.
  if ((number < 1'000'000'000'000 || number >= 10'000'000'000'000) &&
      LooksLikeDate(std::to_string(number))) {
    meaning = "a date; if so, write it like 2025-01-31T09:30";
  }
  if (meaning == nullptr) return absl::OkStatus();
  return Invalid(
      "the time %d looks like %s. As milliseconds it is in the year %d; for that, give "
      "--timestamp-unit ms",
      number, meaning, absl::ToCivilYear(absl::FromUnixMillis(number), absl::UTCTimeZone()).year());
}

}  // namespace

absl::StatusOr<absl::Time> ParseTime(const std::string& text) {
  // %E4Y, since with a shorter year the order of the fields would be a guess.
  const char* const date = text.find('/') == std::string::npos ? "%E4Y-%m-%d" : "%E4Y/%m/%d";
  for (const char* clock : {"%ET%H:%M:%E*S", " %H:%M:%E*S", "%ET%H:%M", " %H:%M", ""}) {
    for (const char* zone : {" %Ez", " UTC", ""}) {
      absl::Time time;
      if (absl::ParseTime(absl::StrCat(date, clock, zone), text, &time, nullptr) &&
          time != absl::InfiniteFuture() && time != absl::InfinitePast()) {
        return time;
      }
    }
  }
  return Invalid("'%.100s' is not a time like 2025-01-31T09:30:00Z, with the year first", text);
}

absl::StatusOr<int64_t> TimestampUnit::FromWhole(int64_t number) const {
  if (!name) INLOG_RETURN_IF_ERROR(CheckIsMilliseconds(number));
  if (number < 0 || !name || name == "ms") return number;
  if (name != "s") return number / (name == "us" ? 1000 : 1'000'000);
  if (number > INT64_MAX / 1000) return Invalid("the time %d is too large for seconds", number);
  return number * 1000;
}

absl::StatusOr<int64_t> TimestampUnit::FromFraction(double number) const {
  // Above this, a double is not exact to the millisecond.
  constexpr double kSecondsMax = 1e12;
  if (name == "s" && number >= 0 && number < kSecondsMax) return std::llround(number * 1000);
  return Invalid("the time %.15g is not whole milliseconds; for seconds, give --timestamp-unit s",
                 number);
}

absl::StatusOr<int64_t> TimestampUnit::Parse(const std::string& text) const {
  // Data frames write 7 as 7.0.
  if (int64_t whole = 0; absl::SimpleAtoi(absl::StripSuffix(text, ".0"), &whole))
    return FromWhole(whole);
  if (double real = 0; absl::SimpleAtod(text, &real)) {
    if (text.find_first_of("eE") == std::string::npos) return FromFraction(real);
    return Invalid("the time %.100s has an exponent, so it may be rounded; write all its digits",
                   text);
  }
  INLOG_ASSIGN_OR_RETURN(const absl::Time time, ParseTime(text));
  return absl::ToUnixMillis(time);
}

}  // namespace inlog::text
