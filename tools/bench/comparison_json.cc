// Writes a comparison as the page needs it.
#include "absl/strings/str_cat.h"
#include "bench/comparison.h"
#include "bench/percentiles.h"
#include "cli/json_writer.h"

namespace inlog::load {
namespace {

void WriteSource(const char* side, const SavedReport& saved, cli::JsonWriter& json) {
  json.Key(side);
  json.Object([&] {
    json.Field("path", saved.path);
    json.Field("setting", saved.report.setting);
  });
}

void WriteCurves(const char* side, const Result& result, cli::JsonWriter& json) {
  json.Key(side);
  json.Object([&] {
    json.Field("ack_curve_ns", result.ack_curve);
    json.Field("end_to_end_curve_ns", result.end_to_end_curve);
    json.Field("lookup_curve_ns", result.lookup_curve);
  });
}

void WriteWorkload(const ComparedWorkload& workload, cli::JsonWriter& json) {
  json.Field("name", workload.after->name);
  json.Field("flags", workload.after->flags);
  WriteCurves("before", *workload.before, json);
  WriteCurves("after", *workload.after, json);
  json.List("figures", workload.figures, [&](const ComparedFigure& figure) {
    json.Field("name", figure.name);
    json.Field("before", FormatWithSpread(*workload.before, figure.name));
    json.Field("after", FormatWithSpread(*workload.after, figure.name));
    json.Field("ratio", figure.FormatRatio());
    json.Field("has_direction", HasDirection(figure.name));
    json.Field("verdict", VerdictName(figure.verdict));
  });
}

}  // namespace

std::string ToJson(const Comparison& comparison, const SavedReport& before,
                   const SavedReport& after, const std::optional<Threshold>& threshold) {
  cli::JsonWriter json;
  json.Object([&] {
    WriteSource("before", before, json);
    WriteSource("after", after, json);
    json.Field("curve_steps", kCurveSteps);
    if (threshold) json.Field("threshold", absl::StrCat(threshold->percent, "%"));
    json.Field("notes", comparison.notes);
    json.Field("failures", comparison.failures);
    json.List("compared", comparison.workloads,
              [&](const ComparedWorkload& workload) { WriteWorkload(workload, json); });
  });
  return json.Dump();
}

}  // namespace inlog::load
