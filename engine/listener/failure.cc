#include "listener/failure.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "absl/strings/cord.h"
#include "absl/strings/escaping.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "base/check.h"

namespace inlog {
namespace {

constexpr const char* kIndexPayload = "inlog/failed-at";
constexpr const char* kPermanentPayload = "inlog/permanent";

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

std::string ListenerFailure::ToString() const {
  constexpr std::array kSteps = {"reading", "handling", "dead-lettering", "committing"};
  constexpr std::array kOutcomes = {"it will be tried again", "the record is now a dead letter",
                                    "the partition is paused", "the partition goes on"};
  return absl::StrCat(kSteps.at(static_cast<size_t>(step)),
                      offset ? absl::StrCat(" offset ", *offset, " of") : "",
                      partition ? absl::StrCat(" ", partition->ToString()) : "", " failed, and ",
                      kOutcomes.at(static_cast<size_t>(outcome)), ": ",
                      absl::Utf8SafeCHexEscape(internal::ErrorText(error)));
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

absl::Duration Backoff(const RetryPolicy& policy, int64_t failures) {
  INLOG_CHECK(failures >= 1);
  const double factor = std::pow(policy.multiplier, static_cast<double>(failures - 1));
  return std::min(policy.initial_backoff * factor, policy.max_backoff);
}

std::string ErrorText(const absl::Status& error) {
  constexpr size_t kBytesMax = 1024;
  std::string text = error.ToString(absl::StatusToStringMode::kWithNoExtraData);
  size_t end = std::min(text.size(), kBytesMax);
  // Do not cut inside a UTF-8 character.
  while (end > 0 && (text[end] & 0xC0) == 0x80) --end;
  text.resize(end);
  return text;
}

absl::Status ToStatus(const ListenerFailure& failure) {
  return Reworded(failure.error, failure.ToString());
}

}  // namespace internal
}  // namespace inlog
