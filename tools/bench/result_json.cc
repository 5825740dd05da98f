#include "absl/strings/str_replace.h"
#include "bench/result.h"
#include "cli/errors.h"
#include "cli/input_file.h"
#include "cli/json_writer.h"
#include "text/json_input.h"

namespace inlog::load {
namespace {

constexpr int64_t kFormat = 1;

// page.html with its style and script filled in by CMake.
constexpr char kPage[] =
#include "bench/page.inc"
    ;

void WriteResult(const Result& result, cli::JsonWriter& json) {
  json.Field("name", result.name);
  json.Field("flags", result.flags);
  json.Key("figures");
  json.Object([&] {
    for (const auto& [name, value] : result.figures) json.Field(name, value);
  });
  json.Field("notes", result.notes);
  json.Field("ack_curve_ns", result.ack_curve);
  json.Field("end_to_end_curve_ns", result.end_to_end_curve);
  json.List("timeline", result.timeline, [&](const Moment& moment) {
    json.Field("time_ns", moment.time_ns);
    json.Field("produced", moment.produced);
    json.Field("consumed", moment.consumed);
  });
}

absl::StatusOr<Result> ReadResult(simdjson::dom::element json, const std::string& path) {
  std::string_view name;
  std::string_view flags;
  simdjson::dom::object figures;
  if (json["name"].get(name) || json["flags"].get(flags) || json["figures"].get(figures)) {
    return cli::Invalid("a result in %s lacks its name, flags or figures", path);
  }
  Result result{.name = std::string(name), .flags = std::string(flags)};
  for (const simdjson::dom::key_value_pair figure : figures) {
    if (figure.value.is_null()) continue;
    const std::optional<int64_t> value = text::WholeNumber(figure.value);
    if (!value || *value < 0) {
      return cli::Invalid("in %s, %s of %s is not a whole number from 0", path, figure.key, name);
    }
    result.figures.emplace_back(figure.key, *value);
  }
  return result;
}

}  // namespace

std::string ToJson(const Report& report) {
  cli::JsonWriter json;
  json.Object([&] {
    json.Field("format", kFormat);
    json.Field("setting", report.setting);
    json.Field("curve_steps", kCurveSteps);
    json.List("results", report.results, [&](const Result& result) { WriteResult(result, json); });
  });
  return json.Dump() + "\n";
}

std::string ToPage(const Report& report) {
  // Escape '<', so that no text can end the script element that holds the JSON.
  return absl::StrReplaceAll(kPage,
                             {{"REPORT", absl::StrReplaceAll(ToJson(report), {{"<", "\\u003c"}})}});
}

absl::StatusOr<std::vector<Result>> ReadResults(const std::string& path) {
  INLOG_ASSIGN_OR_RETURN(const std::string text, cli::ReadInputFile(path));
  simdjson::dom::parser parser;
  simdjson::dom::element json;
  if (const simdjson::error_code error = parser.parse(text).get(json)) {
    return cli::Invalid("%s is not JSON: %s", path, simdjson::error_message(error));
  }
  simdjson::dom::element format;
  simdjson::dom::array list;
  if (json["format"].get(format) || json["results"].get(list)) {
    return cli::Invalid("%s is not a result of inlog-bench", path);
  }
  if (text::WholeNumber(format) != kFormat) {
    return cli::Invalid("%s is in the format of another version of inlog-bench", path);
  }
  std::vector<Result> results;
  for (const simdjson::dom::element item : list) {
    INLOG_ASSIGN_OR_RETURN(results.emplace_back(), ReadResult(item, path));
  }
  return results;
}

}  // namespace inlog::load
