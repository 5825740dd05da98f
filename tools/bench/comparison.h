// Two reports side by side, and whether the second is worse.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "bench/result.h"

namespace inlog::load {

struct Threshold {
  // How much worse a figure may become, in percent of its value before.
  double percent = 0;
  // The figures to judge. Empty: the ones that the kind of workload is meant to measure.
  std::vector<std::string> figures{};
};

enum class Verdict : uint8_t { kNotJudged, kOk, kWorse, kMissing };
// Empty for kNotJudged.
std::string VerdictName(Verdict verdict);

struct ComparedFigure {
  // Empty if there is no ratio.
  std::string FormatRatio() const;

  std::string name{};
  int64_t before = 0;
  // Unset only with kMissing.
  std::optional<int64_t> after{};
  Verdict verdict = Verdict::kNotJudged;
};

struct ComparedWorkload {
  // They point into the reports.
  const Result* before = nullptr;
  const Result* after = nullptr;
  std::vector<ComparedFigure> figures{};
};

struct Comparison {
  std::vector<ComparedWorkload> workloads{};
  // What a reader should know.
  std::vector<std::string> notes{};
  // Why the second report does not pass the threshold, a line for each reason.
  std::vector<std::string> failures{};
};

// A report, and the file that it came from.
struct SavedReport {
  std::string path{};
  Report report{};
};

// Whether a figure can become worse. A count of records or samples cannot.
bool HasDirection(std::string_view figure);

// Pairs the workloads by name. Fails if the threshold has nothing to judge.
absl::StatusOr<Comparison> Compare(const SavedReport& before, const SavedReport& after,
                                   const std::optional<Threshold>& threshold);

// What the page draws.
std::string ToJson(const Comparison& comparison, const SavedReport& before,
                   const SavedReport& after, const std::optional<Threshold>& threshold);

}  // namespace inlog::load
