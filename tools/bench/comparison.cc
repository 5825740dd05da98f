#include "bench/comparison.h"

#include <algorithm>
#include <array>

#include "absl/strings/str_format.h"
#include "bench/rate_search.h"
#include "cli/errors.h"

namespace inlog::load {
namespace {

const Result* FindResult(const SavedReport& saved, const std::string& name) {
  const auto found = std::ranges::find(saved.report.results, name, &Result::name);
  return found == saved.report.results.end() ? nullptr : &*found;
}

bool HigherIsBetter(std::string_view figure) { return figure.ends_with("_per_second"); }

bool IsPaced(const Result& result) {
  const std::string flags = " " + result.flags;
  return flags.find(" --rate ") != std::string::npos &&
         flags.find(" --rate -1") == std::string::npos;
}

// Latency at full speed is time in a queue, and a tail varies too much for a default.
bool IsJudged(const std::string& figure, const Result& result, const Threshold& threshold) {
  if (!threshold.figures.empty()) return std::ranges::count(threshold.figures, figure) > 0;
  if (result.Find(kHighestRate)) return figure == kHighestRate;
  if (figure == "ack_p50_ns" || figure == "end_to_end_p50_ns") return IsPaced(result);
  return figure == "records_per_second" || figure == "consumed_records_per_second" ||
         figure == "drain_records_per_second" || figure == "lookups_per_second";
}

Verdict Judge(const ComparedFigure& figure, double percent) {
  if (!figure.after) return Verdict::kMissing;
  const int64_t loss =
      HigherIsBetter(figure.name) ? figure.before - *figure.after : *figure.after - figure.before;
  return 100 * static_cast<double>(loss) > percent * static_cast<double>(figure.before)
             ? Verdict::kWorse
             : Verdict::kOk;
}

ComparedWorkload CompareWorkload(const Result& before, const Result& after,
                                 const std::optional<Threshold>& threshold,
                                 std::vector<std::string>& failures) {
  ComparedWorkload workload{&before, &after};
  for (const auto& [name, value] : before.figures) {
    ComparedFigure figure{name, value, after.Find(name)};
    if (threshold && IsJudged(name, before, *threshold)) {
      figure.verdict = Judge(figure, threshold->percent);
    }
    if (figure.verdict == Verdict::kMissing) {
      failures.push_back(absl::StrFormat("%s: %s is missing", before.name, name));
    } else if (figure.verdict == Verdict::kWorse) {
      failures.push_back(absl::StrFormat("%s: %s went from %s to %s", before.name, name,
                                         FormatWithSpread(before, name),
                                         FormatWithSpread(after, name)));
    }
    if (figure.after || figure.verdict == Verdict::kMissing) workload.figures.push_back(figure);
  }
  return workload;
}

// A threshold that judges nothing would pass every result.
absl::Status CheckJudges(const Threshold& threshold, const SavedReport& before) {
  const std::vector<Result>& results = before.report.results;
  for (const std::string& figure : threshold.figures) {
    if (std::ranges::none_of(results,
                             [&](const Result& one) { return one.Find(figure).has_value(); })) {
      return cli::Invalid("no workload in %s has the figure %s", before.path, figure);
    }
  }
  for (const Result& result : results) {
    if (result.Find(kHighestRate) == 0 && IsJudged(kHighestRate, result, threshold)) {
      return cli::Invalid("in %s, the search of %s found no rate, so nothing can be worse",
                          before.path, result.name);
    }
  }
  for (const Result& result : results) {
    for (const auto& [name, value] : result.figures) {
      if (IsJudged(name, result, threshold)) return absl::OkStatus();
    }
  }
  return cli::Invalid("%s has no figure to judge", before.path);
}

}  // namespace

std::string VerdictName(Verdict verdict) {
  constexpr std::array kNames = {"", "ok", "worse", "missing"};
  return kNames[static_cast<size_t>(verdict)];
}

std::string ComparedFigure::FormatRatio() const {
  if (before == 0 || !after) return "";
  return absl::StrFormat("%.2f", static_cast<double>(*after) / static_cast<double>(before));
}

bool HasDirection(std::string_view figure) {
  return HigherIsBetter(figure) || figure.ends_with("_ns") || figure == "cpu_percent" ||
         figure == "memory_bytes" || figure == "disk_bytes";
}

absl::StatusOr<Comparison> Compare(const SavedReport& before, const SavedReport& after,
                                   const std::optional<Threshold>& threshold) {
  if (threshold) INLOG_RETURN_IF_ERROR(CheckJudges(*threshold, before));
  Comparison comparison;
  // Work that was left out or cut short must not pass a threshold.
  std::vector<std::string>& gaps = threshold ? comparison.failures : comparison.notes;
  for (const Result& first : before.report.results) {
    const Result* second = FindResult(after, first.name);
    if (second == nullptr) {
      gaps.push_back(absl::StrFormat("%s is only in %s", first.name, before.path));
      continue;
    }
    if (first.interrupted) {
      comparison.notes.push_back(first.name + " was interrupted in " + before.path);
    }
    if (second->interrupted) gaps.push_back(first.name + " was interrupted in " + after.path);
    if (first.flags != second->flags) {
      comparison.notes.push_back(absl::StrFormat("%s ran with '%s' before, and with '%s' after",
                                                 first.name, first.flags, second->flags));
    }
    comparison.workloads.push_back(CompareWorkload(first, *second, threshold, comparison.failures));
  }
  for (const Result& second : after.report.results) {
    if (FindResult(before, second.name) != nullptr) continue;
    comparison.notes.push_back(absl::StrFormat("%s is only in %s", second.name, after.path));
  }
  return comparison;
}

}  // namespace inlog::load
