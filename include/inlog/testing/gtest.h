// Optional, for GoogleTest and GoogleMock: matchers, printers and a loop over seeds. Including it
// also makes the kit's failures fail the current test instead of aborting the process.
#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cstdint>
#include <functional>
#include <optional>
#include <ostream>
#include <string>
#include <string_view>
#include <type_traits>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "inlog/inlog.h"
#include "inlog/testing/harness.h"
#include "inlog/testing/seeds.h"

namespace inlog::testing::detail {

inline std::string Show(const NullableBytes& bytes) {
  constexpr size_t kShownMax = 100;
  if (!bytes) return "null";
  std::string shown = ::testing::PrintToString(std::string(bytes->substr(0, kShownMax)));
  if (bytes->size() <= kShownMax) return shown;
  return shown + "... (" + std::to_string(bytes->size()) + " bytes)";
}

inline absl::Status StatusOf(const absl::Status& status) { return status; }
template <typename T>
absl::Status StatusOf(const absl::StatusOr<T>& result) {
  return result.status();
}

inline bool ExplainReason(const absl::Status& status, Reason expected,
                          ::testing::MatchResultListener* listener) {
  if (status.ok()) {
    *listener << "which is OK";
  } else {
    *listener << "which failed with " << ReasonName(ReasonOf(status)) << ": " << status.message();
  }
  return ReasonOf(status) == expected;
}

// `matcher` is nullopt, or anything that matches a std::string.
template <typename Matcher>
bool MatchBytes(const Matcher& matcher, const NullableBytes& bytes,
                ::testing::MatchResultListener* listener) {
  if constexpr (std::is_same_v<Matcher, std::nullopt_t>) {
    return !bytes;
  } else {
    return bytes && ::testing::ExplainMatchResult(matcher, std::string(*bytes), listener);
  }
}

template <typename Matcher>
std::string DescribeBytes(const Matcher& matcher, bool negation) {
  if constexpr (std::is_same_v<Matcher, std::nullopt_t>) {
    return negation ? "isn't null" : "is null";
  } else {
    return ::testing::DescribeMatcher<std::string>(matcher, negation);
  }
}

inline int FailuresSoFar() {
  const auto& result = *::testing::UnitTest::GetInstance()->current_test_info()->result();
  int failures = 0;
  for (int i = 0; i < result.total_part_count(); ++i) {
    failures += result.GetTestPartResult(i).failed() ? 1 : 0;
  }
  return failures;
}

inline const bool kFailuresGoToGoogleTest =
    (SetDefaultFailureHandler([](const std::string& message) { ADD_FAILURE() << message; }), true);

}  // namespace inlog::testing::detail

namespace inlog {

inline void PrintTo(Reason reason, std::ostream* out) { *out << ReasonName(reason); }
inline void PrintTo(const TopicId& id, std::ostream* out) { *out << id.ToString(); }
inline void PrintTo(const Event& event, std::ostream* out) { *out << event.message; }
inline void PrintTo(const TopicPartition& partition, std::ostream* out) {
  *out << partition.ToString();
}
inline void PrintTo(const OffsetRange& range, std::ostream* out) {
  *out << '[' << range.start << ", " << range.end << ')';
}
inline void PrintTo(const Position& position, std::ostream* out) {
  *out << "offset " << position.offset << " after epoch " << position.leader_epoch << " of topic "
       << position.topic_id.ToString();
}
inline void PrintTo(const CommittedOffset& committed, std::ostream* out) {
  *out << committed.partition.ToString() << '@' << committed.offset;
  if (!committed.metadata.empty()) *out << ' ' << testing::detail::Show(committed.metadata);
}
inline void PrintTo(const Receipt& receipt, std::ostream* out) {
  *out << "partition " << receipt.partition << ", offset " << receipt.offset;
}
inline void PrintTo(const Header& header, std::ostream* out) {
  *out << testing::detail::Show(header.key) << ": " << testing::detail::Show(header.value);
}
// orders-0@7 "key" => "value" { "header": "text" }
inline void PrintTo(const RecordView& record, std::ostream* out) {
  *out << record.topic_partition().ToString() << '@' << record.offset << ' '
       << testing::detail::Show(record.key) << " => " << testing::detail::Show(record.value);
  if (!record.headers.empty()) *out << ' ' << ::testing::PrintToString(record.headers.ToVector());
}

}  // namespace inlog

namespace inlog::testing {

// For absl::Status and absl::StatusOr.

MATCHER(IsOk, negation ? "is not OK" : "is OK") {
  return detail::ExplainReason(detail::StatusOf(arg), Reason::kNone, result_listener);
}

MATCHER_P(FailsWith, reason,
          (negation ? "does not fail with " : "fails with ") + std::string(ReasonName(reason))) {
  return detail::ExplainReason(detail::StatusOf(arg), reason, result_listener);
}

MATCHER_P(IsOkAndHolds, value,
          (negation ? "is not OK, or its value " : "is OK, and its value ") +
              ::testing::DescribeMatcher<typename std::remove_cvref_t<arg_type>::value_type>(
                  value, negation)) {
  if (!arg.ok()) return detail::ExplainReason(arg.status(), Reason::kNone, result_listener);
  *result_listener << "which holds " << ::testing::PrintToString(*arg) << ' ';
  return ::testing::ExplainMatchResult(value, *arg, result_listener);
}

// For a RecordView. Each takes a string, a matcher of strings, or std::nullopt.

MATCHER_P(HasKey, key, "has a key that " + detail::DescribeBytes(key, negation)) {
  return detail::MatchBytes(key, arg.key, result_listener);
}

MATCHER_P(HasValue, value, "has a value that " + detail::DescribeBytes(value, negation)) {
  return detail::MatchBytes(value, arg.value, result_listener);
}

MATCHER_P2(HasHeader, name, value,
           "has a header " + detail::Show(name) + " that " +
               detail::DescribeBytes(value, negation)) {
  const std::optional<Header> header = arg.headers.Find(name);
  return header && detail::MatchBytes(value, header->value, result_listener);
}

// For a RecordView or a Receipt.
MATCHER_P2(IsAt, partition, offset, "") {
  return arg.partition == partition && arg.offset == offset;
}

// For Records: exactly these values, in order.
template <typename... Values>
auto ValuesAre(const Values&... values) {
  return ::testing::ElementsAre(HasValue(values)...);
}

// Like RunSeeds, for a body that fails through GoogleTest's assertions in any of its tasks. Stops
// at the first seed that fails.
inline void ForEachSeed(Seeds seeds, const std::function<void(uint64_t seed)>& body) {
  const absl::Status status = RunSeeds(seeds, [&](uint64_t seed) {
    SCOPED_TRACE("seed " + std::to_string(seed));
    const int before = detail::FailuresSoFar();
    body(seed);
    return detail::FailuresSoFar() == before ? absl::OkStatus() : absl::AbortedError("see above");
  });
  if (!status.ok()) ADD_FAILURE() << status.message();
}

}  // namespace inlog::testing
