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

// The counts are since the start of the run.
struct Moment {
  int64_t time_ns = 0;
  int64_t produced = 0;
  int64_t consumed = 0;
};

// Latencies at the quantiles 1 - 10^(-i / kCurveSteps), for i from 0.
using Curve = std::vector<int64_t>;
inline constexpr int32_t kCurveSteps = 8;

struct Result {
  std::optional<int64_t> Find(std::string_view figure) const;

  std::string name{};
  // The flags that describe the workload.
  std::string flags{};
  // Each name ends with its unit. A figure that the run could not measure is left out.
  std::vector<std::pair<std::string, int64_t>> figures{};
  // What a reader of the figures should know.
  std::vector<std::string> notes{};
  Curve ack_curve{};
  Curve end_to_end_curve{};
  std::vector<Moment> timeline{};
};

struct Report {
  // Where and when it ran.
  std::map<std::string, std::string> setting{};
  std::vector<Result> results{};
};

// In the unit that the figure's name ends with: "1.25 M", "310 µs", "1.5 MiB".
std::string FormatFigure(std::string_view figure, std::optional<int64_t> value);
// Prints the tables.
absl::Status PrintReport(const Report& report);

std::string ToJson(const Report& report);
std::string ToPage(const Report& report);
// Reads the names, flags and figures from a file that holds the output of ToJson.
absl::StatusOr<std::vector<Result>> ReadResults(const std::string& path);

}  // namespace inlog::load
