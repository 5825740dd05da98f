#include "inlog/units.h"

#include <algorithm>
#include <array>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "absl/numeric/int128.h"
#include "absl/strings/ascii.h"
#include "base/errors.h"

namespace inlog {
namespace {

constexpr int64_t kNanosPerMilli = 1'000'000;
constexpr int64_t kNanosPerSecond = 1000 * kNanosPerMilli;
constexpr int64_t kNanosPerDay = 86'400 * kNanosPerSecond;

struct Unit {
  // In lower case, each between two spaces.
  std::string_view names;
  // In nanoseconds or bytes. 0 for a unit whose length varies.
  int64_t size = 0;
};

constexpr std::array kTimeUnits{
    Unit{" ns ", 1},
    Unit{" us ", 1000},
    Unit{" ms msec millis millisecond milliseconds ", kNanosPerMilli},
    Unit{" s sec secs second seconds ", kNanosPerSecond},
    Unit{" m min mins minute minutes ", 60 * kNanosPerSecond},
    Unit{" h hr hrs hour hours ", 3600 * kNanosPerSecond},
    Unit{" d day days ", kNanosPerDay},
    Unit{" w week weeks ", 7 * kNanosPerDay},
    Unit{" mo month months y yr year years ", 0},
};

constexpr std::array kSizeUnits{
    Unit{" b byte bytes ", 1},
    Unit{" kb ", 1000},
    Unit{" mb ", 1'000'000},
    Unit{" gb ", 1'000'000'000},
    Unit{" tb ", 1'000'000'000'000},
    Unit{" k ki kib ", int64_t{1} << 10},
    Unit{" m mi mib ", int64_t{1} << 20},
    Unit{" g gi gib ", int64_t{1} << 30},
    Unit{" t ti tib ", int64_t{1} << 40},
};

// A number and the word after it. The number is `digits / scale`, because a double would lose the
// last digits of a large limit.
struct Term {
  absl::int128 digits = 0;
  absl::int128 scale = 1;
  std::string unit{};
};

// What a text is meant to be, for the errors.
struct Quantity {
  absl::Status Refuse(std::string_view cause) const {
    return internal::Error(Reason::kInvalidArgument, "%s is not a %s: %s", internal::Quoted(text),
                           kind, cause);
  }

  std::string_view text;
  std::string_view kind;
  std::string_view advice;
};

// Removes the longest run of `characters` from the start of `text`, and returns it.
std::string_view TakeRun(std::string_view& text, std::string_view characters) {
  const std::string_view run = text.substr(0, text.find_first_not_of(characters));
  text.remove_prefix(run.size());
  return run;
}

// `text` is in lower case. The result is not empty.
absl::StatusOr<std::vector<Term>> SplitTerms(std::string_view text, const Quantity& quantity) {
  constexpr std::string_view kDigits = "0123456789";
  // With more digits, the product with a unit could overflow.
  constexpr size_t kDigitsMax = 22;
  std::vector<Term> terms;
  TakeRun(text, " \t");
  if (text.starts_with('-')) return quantity.Refuse("it is negative");
  if (text.starts_with('+')) text.remove_prefix(1);
  do {
    const std::string_view whole = TakeRun(text, kDigits);
    if (!whole.empty() && text.starts_with(','))
      return quantity.Refuse("a comma can mean thousands or a fraction; write 1500 or 1.5");
    if (text.starts_with('.')) text.remove_prefix(1);
    const std::string_view fraction = TakeRun(text, kDigits);
    const std::string digits = std::string(whole).append(fraction);
    if (digits.empty()) return quantity.Refuse(quantity.advice);
    if (digits.size() > kDigitsMax) return quantity.Refuse("it has too many digits");
    Term& term = terms.emplace_back();
    for (const char digit : digits) term.digits = (term.digits * 10) + (digit - '0');
    for (size_t i = 0; i < fraction.size(); ++i) term.scale *= 10;
    TakeRun(text, " \t");
    term.unit = TakeRun(text, "abcdefghijklmnopqrstuvwxyz");
    TakeRun(text, " \t");
  } while (!text.empty());
  return terms;
}

bool IsPlainNumber(const std::vector<Term>& terms) {
  return terms.size() == 1 && terms[0].unit.empty() && terms[0].scale == 1;
}

absl::StatusOr<absl::int128> SumOfTerms(const std::vector<Term>& terms, std::span<const Unit> units,
                                        absl::int128 max, const Quantity& quantity) {
  absl::int128 sum = 0;
  for (const Term& term : terms) {
    if (term.unit.empty())
      return quantity.Refuse(internal::Formatted("a number has no unit; %s", quantity.advice));
    const auto unit = std::ranges::find_if(units, [&](const Unit& known) {
      return known.names.find(" " + term.unit + " ") != std::string_view::npos;
    });
    if (unit == units.end()) {
      return quantity.Refuse(
          internal::Formatted("the unit '%.20s' is unknown; %s", term.unit, quantity.advice));
    }
    if (unit->size == 0) return quantity.Refuse("months and years vary in length; give days");
    sum += term.digits * unit->size / term.scale;
    if (sum > max) return quantity.Refuse("it is too large");
  }
  return sum;
}

// Rewrites ISO 8601's "p1m2dt3m" as "1mo2d3m". Any other text stays as it is.
std::string WithoutIsoLetters(const std::string& text) {
  if (!text.starts_with('p')) return text;
  std::string plain;
  bool in_time = false;
  for (const char character : text.substr(1)) {
    if (character == 't' && !std::exchange(in_time, true)) continue;
    plain += character;
    if (character == 'm' && !in_time) plain += 'o';
  }
  return plain;
}

// `plain_nanos` is the unit of a number that has none, or 0 if only zero may go without a unit.
absl::StatusOr<absl::int128> ParseNanos(const Quantity& quantity, int64_t plain_nanos) {
  const std::string lower = absl::AsciiStrToLower(std::string(quantity.text));
  INLOG_ASSIGN_OR_RETURN(std::vector<Term> terms, SplitTerms(WithoutIsoLetters(lower), quantity));
  const bool iso = lower.starts_with('p');
  if (!iso && terms.size() == 1 && terms[0].unit == "m" && quantity.text.ends_with('M'))
    return quantity.Refuse("M can mean minutes, months or millions; write min, or give days");
  if (!iso && IsPlainNumber(terms) && (plain_nanos > 0 || terms[0].digits == 0))
    terms[0] = {.digits = terms[0].digits * plain_nanos, .unit = "ns"};
  return SumOfTerms(terms, kTimeUnits, absl::int128(INT64_MAX) * kNanosPerMilli, quantity);
}

}  // namespace

absl::StatusOr<absl::Duration> ParseDuration(std::string_view text) {
  const Quantity quantity{text, "duration", "write it like 500ms, 5s, 30min, 26h30m, 7d or PT1H"};
  INLOG_ASSIGN_OR_RETURN(const absl::int128 nanos, ParseNanos(quantity, 0));
  return absl::Milliseconds(static_cast<int64_t>(nanos / kNanosPerMilli)) +
         absl::Nanoseconds(static_cast<int64_t>(nanos % kNanosPerMilli));
}

absl::StatusOr<int64_t> ParseMilliseconds(std::string_view text) {
  const Quantity quantity{text, "duration",
                          "write a whole number of milliseconds, or 5s, 30min, 26h30m or 7d"};
  INLOG_ASSIGN_OR_RETURN(const absl::int128 nanos, ParseNanos(quantity, kNanosPerMilli));
  if (nanos % kNanosPerMilli != 0) return quantity.Refuse("it must be whole milliseconds");
  return static_cast<int64_t>(nanos / kNanosPerMilli);
}

absl::StatusOr<int64_t> ParseBytes(std::string_view text) {
  const Quantity quantity{text, "size", "write a whole number of bytes, or 16k, 1.5MiB or 1GB"};
  INLOG_ASSIGN_OR_RETURN(std::vector<Term> terms,
                         SplitTerms(absl::AsciiStrToLower(std::string(text)), quantity));
  if (terms.size() > 1) return quantity.Refuse(quantity.advice);
  if (IsPlainNumber(terms)) terms[0].unit = std::string("b");
  INLOG_ASSIGN_OR_RETURN(const absl::int128 bytes,
                         SumOfTerms(terms, kSizeUnits, INT64_MAX, quantity));
  return static_cast<int64_t>(bytes);
}

}  // namespace inlog
