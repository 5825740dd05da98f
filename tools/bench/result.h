// What runs measured.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"

namespace inlog::load {

// Of a short time. A percentile is unset if there were too few samples for it.
struct Latency {
  std::optional<int64_t> p50_ns{};
  std::optional<int64_t> p99_ns{};
  std::optional<int64_t> max_ns{};
};

struct Moment {
  // These three are since the start of the measurement.
  int64_t time_ns = 0;
  int64_t produced = 0;
  int64_t consumed = 0;
  // Of the group that is furthest behind.
  int64_t lag = 0;
  // Since the moment before.
  Latency ack{};
  Latency end_to_end{};
  Latency lookup{};
};

// Latencies at the quantiles of CurveFraction, as far as the samples support them.
using Curve = std::vector<int64_t>;

// Each name ends with its unit. A figure that the run could not measure is left out.
using Figures = std::vector<std::pair<std::string, int64_t>>;
std::optional<int64_t> FindFigure(const Figures& figures, std::string_view name);

// One rate that a search tried.
struct SearchStep {
  int64_t rate = 0;
  // At the percentile that has the bound. Unset if there were too few samples for it.
  std::optional<int64_t> latency_ns{};
  bool kept_up = false;
  bool passed = false;
};

struct Result {
  std::optional<int64_t> Find(std::string_view figure) const { return FindFigure(figures, figure); }
  // How far the furthest run is from the figure, in percent of the figure. Unset without repeats.
  std::optional<int64_t> SpreadPercent(std::string_view figure) const;

  std::string name{};
  // The flags that describe the workload.
  std::string flags{};
  // With repeats, the medians.
  Figures figures{};
  // With repeats, the figures of each run. Otherwise empty.
  std::vector<Figures> runs{};
  // What a reader of the figures should know.
  std::vector<std::string> notes{};
  bool interrupted = false;
  // Whether the producers wrote at the rate that was asked of them.
  bool kept_up = true;
  Curve ack_curve{};
  Curve end_to_end_curve{};
  Curve lookup_curve{};
  std::vector<Moment> timeline{};
  std::vector<SearchStep> search{};
};

// Fields may be added to the JSON without a new number.
inline constexpr int64_t kReportFormat = 1;

struct Report {
  // Where and when it ran.
  std::map<std::string, std::string> setting{};
  std::vector<Result> results{};
};

// scale * amount / per, rounded. A `per` of 0 counts as 1.
int64_t Ratio(int64_t amount, int64_t per, double scale);

// In the unit that the figure's name ends with: "1.25 M", "310 µs", "1.5 MiB".
std::string FormatFigure(std::string_view figure, std::optional<int64_t> value);
// The same, followed by the spread if the runs differ: "1.25 M ±4%".
std::string FormatWithSpread(const Result& result, std::string_view figure);
// Prints the tables.
absl::Status PrintReport(const Report& report);

std::string ToJson(const Report& report);
// Reads a file that holds the output of ToJson, except for its notes, timelines and searches.
absl::StatusOr<Report> ReadReport(const std::string& path);

}  // namespace inlog::load
