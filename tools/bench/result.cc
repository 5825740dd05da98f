#include "bench/result.h"

#include <algorithm>
#include <cmath>

namespace inlog::load {

std::optional<int64_t> FindFigure(const Figures& figures, std::string_view name) {
  const auto found = std::ranges::find(figures, name, &Figures::value_type::first);
  return found == figures.end() ? std::nullopt : std::optional(found->second);
}

std::optional<int64_t> Result::SpreadPercent(std::string_view figure) const {
  const int64_t median = Find(figure).value_or(0);
  if (runs.empty() || median == 0) return std::nullopt;
  int64_t furthest = 0;
  for (const Figures& run : runs) {
    furthest = std::max(furthest, std::abs(FindFigure(run, figure).value_or(median) - median));
  }
  return Ratio(furthest, median, 100);
}

int64_t Ratio(int64_t amount, int64_t per, double scale) {
  return std::llround(scale * static_cast<double>(amount) /
                      static_cast<double>(std::max<int64_t>(per, 1)));
}

}  // namespace inlog::load
