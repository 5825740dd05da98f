// Reads a saved report.
#include <algorithm>

#include "bench/percentiles.h"
#include "bench/result.h"
#include "cli/errors.h"
#include "cli/input_file.h"
#include "text/json_input.h"

namespace inlog::load {
namespace {

using Json = simdjson::dom::element;

// A field that is missing or null gives no items. Files of earlier releases lack some fields.
absl::StatusOr<std::vector<Json>> ItemsOf(Json json, const char* field) {
  std::vector<Json> items;
  Json value;
  if (json[field].get(value) || value.is_null()) return items;
  simdjson::dom::array array;
  if (value.get(array)) return cli::Invalid("%s is not a list", field);
  for (const Json item : array) items.push_back(item);
  return items;
}

absl::StatusOr<int64_t> CountOf(Json json, std::string_view name) {
  const std::optional<int64_t> value = text::WholeNumber(json);
  if (!value || *value < 0) return cli::Invalid("%s is not a whole number from 0", name);
  return *value;
}

// Earlier releases wrote every percentile, however few the samples were.
bool HasSamplesFor(const Figures& figures, const std::string& prefix, double fraction) {
  return FindFigure(figures, prefix + "samples").value_or(INT64_MAX) >= SamplesNeeded(fraction);
}

absl::StatusOr<Figures> ReadFigures(Json json) {
  simdjson::dom::object object;
  if (json.get(object)) return absl::InvalidArgumentError("the figures are not an object");
  Figures figures;
  for (const simdjson::dom::key_value_pair figure : object) {
    if (figure.value.is_null()) continue;
    INLOG_ASSIGN_OR_RETURN(const int64_t value, CountOf(figure.value, figure.key));
    if (FindFigure(figures, figure.key)) return cli::Invalid("%s is there twice", figure.key);
    figures.emplace_back(figure.key, value);
  }
  for (const std::string prefix : {"ack_", "end_to_end_"}) {
    for (const Percentile& percentile : kPercentiles) {
      if (HasSamplesFor(figures, prefix, percentile.fraction)) continue;
      std::erase_if(figures,
                    [&](const auto& figure) { return figure.first == prefix + percentile.figure; });
    }
  }
  return figures;
}

absl::StatusOr<Curve> ReadCurve(Json json, const std::string& prefix, const Figures& figures) {
  const std::string field = prefix + "curve_ns";
  INLOG_ASSIGN_OR_RETURN(const std::vector<Json> items, ItemsOf(json, field.c_str()));
  Curve curve;
  for (const Json item : items) {
    const auto step = static_cast<int32_t>(curve.size());
    if (step > kCurveStepLast || !HasSamplesFor(figures, prefix, CurveFraction(step))) break;
    INLOG_ASSIGN_OR_RETURN(curve.emplace_back(), CountOf(item, field));
  }
  return curve;
}

absl::Status ReadMeasures(Json json, Json figures, Result& result) {
  INLOG_ASSIGN_OR_RETURN(result.figures, ReadFigures(figures));
  INLOG_ASSIGN_OR_RETURN(const std::vector<Json> runs, ItemsOf(json, "runs"));
  for (const Json run : runs) {
    INLOG_ASSIGN_OR_RETURN(result.runs.emplace_back(), ReadFigures(run));
  }
  INLOG_ASSIGN_OR_RETURN(result.ack_curve, ReadCurve(json, "ack_", result.figures));
  INLOG_ASSIGN_OR_RETURN(result.end_to_end_curve, ReadCurve(json, "end_to_end_", result.figures));
  INLOG_ASSIGN_OR_RETURN(result.lookup_curve, ReadCurve(json, "lookup_", result.figures));
  Json interrupted;
  if (!json["interrupted"].get(interrupted) && !interrupted.is_null() &&
      interrupted.get(result.interrupted)) {
    return absl::InvalidArgumentError("interrupted is not true or false");
  }
  return absl::OkStatus();
}

absl::StatusOr<Result> ReadResult(Json json, const std::string& path) {
  std::string_view name;
  std::string_view flags;
  Json figures;
  if (json["name"].get(name) || json["flags"].get(flags) || json["figures"].get(figures)) {
    return cli::Invalid("a result in %s lacks its name, flags or figures", path);
  }
  Result result{.name = std::string(name), .flags = std::string(flags)};
  const absl::Status read = ReadMeasures(json, figures, result);
  if (!read.ok()) return cli::Invalid("in %s, for %s, %s", path, name, read.message());
  return result;
}

}  // namespace

absl::StatusOr<Report> ReadReport(const std::string& path) {
  INLOG_ASSIGN_OR_RETURN(const std::string text, cli::ReadInputFile(path));
  simdjson::dom::parser parser;
  Json json;
  if (const simdjson::error_code error = parser.parse(text).get(json)) {
    return cli::Invalid("%s is not JSON: %s", path, simdjson::error_message(error));
  }
  Json format;
  simdjson::dom::array list;
  if (json["format"].get(format) || json["results"].get(list)) {
    return cli::Invalid("%s is not a result of inlog-bench", path);
  }
  if (text::WholeNumber(format) != kReportFormat) {
    return cli::Invalid("%s is in the format of another version of inlog-bench", path);
  }
  Report report;
  for (const char* name : {"machine", "target", "time"}) {
    if (std::string_view value; !json["setting"][name].get(value)) report.setting[name] = value;
  }
  for (const Json item : list) {
    INLOG_ASSIGN_OR_RETURN(Result result, ReadResult(item, path));
    if (std::ranges::count(report.results, result.name, &Result::name) > 0) {
      return cli::Invalid("%s has two results for %s", path, result.name);
    }
    report.results.push_back(std::move(result));
  }
  return report;
}

}  // namespace inlog::load
