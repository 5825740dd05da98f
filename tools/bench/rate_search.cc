#include "bench/rate_search.h"

#include <algorithm>
#include <cmath>
#include <utility>
#include <vector>

#include "inlog/status_macros.h"

namespace inlog::load {
namespace {

// Doubles or halves until one rate has passed and one has failed, and then narrows the gap to 5%.
std::optional<int64_t> NextRate(int64_t passed, std::optional<int64_t> failed, int64_t ceiling) {
  if (!failed)
    return passed < ceiling ? std::optional(std::min(2 * passed, ceiling)) : std::nullopt;
  if (*failed - passed <= std::max<int64_t>(passed / 20, 1)) return std::nullopt;
  if (passed == 0) return *failed / 2;
  const double middle = std::sqrt(static_cast<double>(passed) * static_cast<double>(*failed));
  return std::clamp<int64_t>(std::llround(middle), passed + 1, *failed - 1);
}

}  // namespace

absl::StatusOr<Result> SearchRate(const LatencyBound& bound, std::optional<int64_t> ceiling,
                                  const RunAtRate& run) {
  std::optional<int64_t> rate = ceiling;
  if (!rate) {
    INLOG_ASSIGN_OR_RETURN(const Result full_speed, run(std::nullopt));
    if (full_speed.interrupted) return absl::CancelledError("interrupted");
    rate = std::clamp<int64_t>(full_speed.Find("records_per_second").value_or(1), 1, kRateMax);
  }

  Result best;
  std::vector<SearchStep> steps;
  int64_t passed = 0;
  std::optional<int64_t> failed;
  bool interrupted = false;
  for (; rate; rate = NextRate(passed, failed, ceiling.value_or(kRateMax))) {
    absl::StatusOr<Result> result = run(rate);
    interrupted = result.ok() ? result->interrupted : absl::IsCancelled(result.status());
    if (interrupted) break;
    INLOG_RETURN_IF_ERROR(result.status());
    const std::optional<int64_t> latency_ns = result->Find(bound.figure);
    const SearchStep& step = steps.emplace_back(
        SearchStep{.rate = *rate,
                   .latency_ns = latency_ns,
                   .kept_up = result->kept_up,
                   .passed = result->kept_up && latency_ns && *latency_ns <= bound.most_ns});
    if (step.passed || passed == 0) best = *std::move(result);
    if (step.passed) {
      passed = *rate;
    } else {
      failed = rate;
    }
    // A lower rate would give still fewer samples.
    if (!latency_ns && step.kept_up) break;
  }
  if (steps.empty()) return absl::CancelledError("interrupted");

  if (interrupted) {
    best.notes.emplace_back("The search was interrupted, so a higher rate may pass too.");
  } else if (!steps.back().latency_ns && passed == 0) {
    best.notes.emplace_back(
        "No rate passed, down to one that gives too few samples for the percentile. Raise the "
        "bound, or give a longer --duration to try lower rates.");
  } else if (passed == 0) {
    best.notes.emplace_back("No rate passed.");
  }
  best.figures.emplace(best.figures.begin(), kHighestRate, passed);
  best.interrupted = interrupted;
  best.search = std::move(steps);
  return best;
}

}  // namespace inlog::load
