#include "bench/repeats.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "absl/strings/str_format.h"

namespace inlog::load {
namespace {

std::optional<int64_t> Median(const std::vector<Figures>& runs, const std::string& figure) {
  std::vector<int64_t> values;
  for (const Figures& run : runs) {
    const std::optional<int64_t> value = FindFigure(run, figure);
    if (!value) return std::nullopt;
    values.push_back(*value);
  }
  std::ranges::sort(values);
  return std::midpoint(values[(values.size() - 1) / 2], values[values.size() / 2]);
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
  Result combined = std::move(runs[(runs.size() - 1) / 2]);
  combined.figures.clear();
  for (const auto& [name, value] : figures.front()) {
    if (const auto median = Median(figures, name)) combined.figures.emplace_back(name, *median);
  }
  notes.push_back(
      absl::StrFormat("Medians of %d runs; ± is how far the furthest run was.", runs.size()));
  combined.runs = std::move(figures);
  combined.notes = std::move(notes);
  return combined;
}

}  // namespace inlog::load
