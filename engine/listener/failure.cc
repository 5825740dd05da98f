#include "listener/failure.h"

#include <array>

#include "absl/strings/cord.h"
#include "absl/strings/escaping.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"

namespace inlog {
namespace {

constexpr const char* kIndexPayload = "inlog/failed-at";
constexpr const char* kPermanentPayload = "inlog/permanent";
constexpr const char* kDelayPayload = "inlog/retry-after";
constexpr const char* kPostponedPayload = "inlog/postponed";
constexpr const char* kOutagePayload = "inlog/outage";

}  // namespace

absl::Status FailedAt(size_t index, absl::Status error) {
  const std::string text = absl::StrCat(index);  // Clang cannot link a Cord from a temporary.
  error.SetPayload(kIndexPayload, absl::Cord(text));
  return error;
}

absl::Status Permanent(absl::Status error) {
  error.SetPayload(kPermanentPayload, absl::Cord("yes"));
  return error;
}

absl::Status RetryAfter(absl::Duration delay, absl::Status error) {
  const std::string text = absl::FormatDuration(delay);
  error.SetPayload(kDelayPayload, absl::Cord(text));
  return error;
}

absl::Status Postponed(absl::Duration delay) {
  absl::Status status =
      RetryAfter(delay, absl::UnavailableError("the handler postponed the record"));
  status.SetPayload(kPostponedPayload, absl::Cord("yes"));
  return status;
}

std::string ListenerFailure::ToString() const {
  constexpr std::array kSteps = {"reading", "handling", "dead-lettering", "committing"};
  constexpr std::array kOutcomes = {"it will be tried again", "the record is now a dead letter",
                                    "the partition is paused", "the partition goes on",
                                    "the record is parked"};
  // Control characters are escaped, but quotes stay as they are.
  const std::string text =
      absl::StrReplaceAll(absl::Utf8SafeCHexEscape(internal::ErrorText(error)),
                          {{R"(\\)", R"(\\)"}, {R"(\')", "'"}, {R"(\")", "\""}});
  return absl::StrCat(kSteps.at(static_cast<size_t>(step)),
                      offset ? absl::StrCat(" offset ", *offset, " of") : "",
                      partition ? absl::StrCat(" ", partition->ToString()) : "", " failed, and ",
                      kOutcomes.at(static_cast<size_t>(outcome)), ": ", text);
}

namespace internal {

std::optional<size_t> FailedIndex(const absl::Status& error) {
  const auto payload = error.GetPayload(kIndexPayload);
  size_t index = 0;
  if (!payload || !absl::SimpleAtoi(std::string(*payload), &index)) return std::nullopt;
  return index;
}

bool IsPermanent(const absl::Status& error) {
  return error.GetPayload(kPermanentPayload).has_value() || ReasonOf(error) == Reason::kUndecodable;
}

std::optional<absl::Duration> RetryDelay(const absl::Status& error) {
  const auto payload = error.GetPayload(kDelayPayload);
  absl::Duration delay;
  if (!payload || !absl::ParseDuration(std::string(*payload), &delay)) return std::nullopt;
  return delay;
}

bool IsPostponed(const absl::Status& error) {
  return error.GetPayload(kPostponedPayload).has_value();
}

absl::Status Outage(absl::Status error) {
  error.SetPayload(kOutagePayload, absl::Cord("yes"));
  return error;
}

bool IsOutage(const absl::Status& error) { return error.GetPayload(kOutagePayload).has_value(); }

absl::Status ToStatus(const ListenerFailure& failure) {
  return Reworded(failure.error, failure.ToString());
}

}  // namespace internal
}  // namespace inlog
