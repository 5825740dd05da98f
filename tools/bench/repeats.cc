#include "bench/repeats.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "absl/strings/str_format.h"

namespace inlog::load {
namespace {

int64_t Median(std::vector<int64_t> values) {
  std::ranges::sort(values);
  return std::midpoint(values[(values.size() - 1) / 2], values[values.size() / 2]);
}

Curve MedianCurve(const std::vector<Result>& runs, Curve Result::* kind) {
  for (Curve curve;;) {
    std::vector<int64_t> values;
    for (const Result& run : runs) {
      if ((run.*kind).size() == curve.size()) return curve;
      values.push_back((run.*kind)[curve.size()]);
    }
    curve.push_back(Median(std::move(values)));
  }
}

std::optional<int64_t> MedianFigure(const std::vector<Figures>& runs, const std::string& figure) {
  std::vector<int64_t> values;
  for (const Figures& run : runs) {
    const std::optional<int64_t> value = FindFigure(run, figure);
    if (!value) return std::nullopt;
    values.push_back(*value);
  }
  return Median(std::move(values));
}

}  // namespace

Result CombineRuns(std::vector<Result> runs) {
  if (runs.size() > 1 && runs.back().interrupted) runs.pop_back();
  if (runs.size() == 1) return std::move(runs.front());

  std::vector<Figures> figures;
  std::vector<std::string> notes;
  for (const Result& run : runs) {
    figures.push_back(run.figures);
    for (const std::string& note : run.notes) {
      if (std::ranges::count(notes, note) == 0) notes.push_back(note);
    }
  }
  std::ranges::sort(runs, {}, [](const Result& run) { return run.Find("records_per_second"); });
  Result combined = runs[(runs.size() - 1) / 2];
  for (const auto kind : {&Result::ack_curve, &Result::end_to_end_curve, &Result::lookup_curve}) {
    combined.*kind = MedianCurve(runs, kind);
  }
  combined.figures.clear();
  for (const auto& [name, value] : figures.front()) {
    if (const auto median = MedianFigure(figures, name))
      combined.figures.emplace_back(name, *median);
  }
  notes.push_back(
      absl::StrFormat("Medians of %d runs; ± is how far the furthest run was.", runs.size()));
  combined.runs = std::move(figures);
  combined.notes = std::move(notes);
  return combined;
}

}  // namespace inlog::load
