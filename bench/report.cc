#include "report.h"

#include <algorithm>

#include "absl/strings/str_format.h"
#include "fixtures.h"

namespace inlog::bench {
namespace {

std::string Spread(const std::vector<double>& values) {
  const auto [low, high] = std::ranges::minmax(values);
  return absl::StrFormat("%7s (%s to %s)", FormatNumber(Median(values)), FormatNumber(low),
                         FormatNumber(high));
}

bool Holds(Bound bound, double value) {
  return bound.at_least ? value >= bound.value : value <= bound.value;
}

std::string Verdict(std::string_view kind, std::optional<Bound> bound, double value) {
  if (!bound) return "";
  return absl::StrFormat("  %s %s %g: %s", kind, bound->at_least ? ">=" : "<=", bound->value,
                         Holds(*bound, value) ? "met" : "MISSED");
}

}  // namespace

std::string FormatNumber(double value) {
  return value < 100 ? absl::StrFormat("%.3g", value) : absl::StrFormat("%.0f", value);
}

void RowReport::ReportRuns(const std::vector<Run>& runs) {
  for (const Run& run : runs) {
    const std::string contender = run.run_name.function_name.substr(row_.name.size() + 1);
    for (const auto& [figure, counter] : run.counters) {
      values_[figure][contender].push_back(counter.value);
    }
  }
}

const std::vector<double>* RowReport::Values(const std::string& figure,
                                             const std::string& contender) const {
  const auto contenders = values_.find(figure);
  if (contenders == values_.end()) return nullptr;
  const auto found = contenders->second.find(contender);
  return found == contenders->second.end() ? nullptr : &found->second;
}

std::vector<double> RowReport::Ratios(const Comparison& comparison) const {
  const std::vector<double>* const of = Values(comparison.figure, comparison.of);
  if (of == nullptr) return {};
  if (comparison.to.empty()) return *of;
  const std::vector<double>* const to = Values(comparison.figure, comparison.to);
  if (to == nullptr && !row_.quoted.contains(comparison.to)) return {};
  std::vector<double> ratios = *of;
  for (size_t round = 0; round < ratios.size(); ++round) {
    ratios[round] /= to != nullptr ? to->at(round) : row_.quoted.at(comparison.to);
  }
  return ratios;
}

Panel RowReport::ToPanel() const {
  Panel panel{row_.title, row_.comparisons.empty() ? kRate : row_.comparisons.front().figure};
  for (const Contender& contender : row_.contenders) {
    const std::vector<double>* const values = Values(panel.figure, contender.name);
    if (values != nullptr) panel.bars.push_back({contender.name, *values});
  }
  return panel;
}

int RowReport::Print() const {
  absl::PrintF("%s: %s\n", row_.name, row_.title);
  for (const auto& [figure, contenders] : values_) {
    for (const Contender& contender : row_.contenders) {
      const auto found = contenders.find(contender.name);
      if (found == contenders.end()) continue;
      absl::PrintF("  %-24s %-28s %s\n", figure, contender.name, Spread(found->second));
    }
  }
  int missed = 0;
  for (const Comparison& comparison : row_.comparisons) {
    std::string label = comparison.of;
    if (!comparison.to.empty()) label += " / " + comparison.to;
    if (row_.quoted.contains(comparison.to) && !Values(comparison.figure, comparison.to)) {
      absl::StrAppendFormat(&label, "'s %g*", row_.quoted.at(comparison.to));
    }
    const std::vector<double> ratios = Ratios(comparison);
    if (ratios.empty()) {
      // A target must not pass unseen.
      if (!comparison.must && !comparison.goal) continue;
      absl::PrintF("  %-24s %-28s not measured\n", comparison.figure, label);
      if (comparison.must) ++missed;
      continue;
    }
    const double median = Median(ratios);
    const std::string verdicts =
        Verdict("must", comparison.must, median) + Verdict("goal", comparison.goal, median);
    absl::PrintF("  %-24s %-28s %-*s%s\n", comparison.figure, label, verdicts.empty() ? 0 : 27,
                 Spread(ratios), verdicts);
    if (comparison.must && !Holds(*comparison.must, median)) ++missed;
  }
  absl::PrintF("\n");
  return missed;
}

}  // namespace inlog::bench
