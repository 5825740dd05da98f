// Writes a report as JSON.
#include "bench/percentiles.h"
#include "bench/result.h"
#include "cli/json_writer.h"

namespace inlog::load {
namespace {

void WriteFigures(const Figures& figures, cli::JsonWriter& json) {
  for (const auto& [name, value] : figures) json.Field(name, value);
}

void WriteLatency(const std::string& prefix, const Latency& latency, cli::JsonWriter& json) {
  if (latency.p50_ns) json.Field(prefix + "p50_ns", latency.p50_ns);
  if (latency.p99_ns) json.Field(prefix + "p99_ns", latency.p99_ns);
  if (latency.max_ns) json.Field(prefix + "max_ns", latency.max_ns);
}

void WriteResult(const Result& result, cli::JsonWriter& json) {
  json.Field("name", result.name);
  json.Field("flags", result.flags);
  json.Key("figures");
  json.Object([&] { WriteFigures(result.figures, json); });
  json.List("runs", result.runs, [&](const Figures& run) { WriteFigures(run, json); });
  json.Field("notes", result.notes);
  json.Field("interrupted", result.interrupted);
  json.Field("ack_curve_ns", result.ack_curve);
  json.Field("end_to_end_curve_ns", result.end_to_end_curve);
  json.Field("lookup_curve_ns", result.lookup_curve);
  json.List("timeline", result.timeline, [&](const Moment& moment) {
    json.Field("time_ns", moment.time_ns);
    json.Field("produced", moment.produced);
    json.Field("consumed", moment.consumed);
    json.Field("lag", moment.lag);
    WriteLatency("ack_", moment.ack, json);
    WriteLatency("end_to_end_", moment.end_to_end, json);
    WriteLatency("lookup_", moment.lookup, json);
  });
  json.List("search", result.search, [&](const SearchStep& step) {
    json.Field("records_per_second", step.rate);
    json.Field("latency_ns", step.latency_ns);
    json.Field("kept_up", step.kept_up);
    json.Field("passed", step.passed);
  });
}

}  // namespace

std::string ToJson(const Report& report) {
  cli::JsonWriter json;
  json.Object([&] {
    json.Field("format", kReportFormat);
    json.Field("setting", report.setting);
    json.Field("curve_steps", kCurveSteps);
    json.List("results", report.results, [&](const Result& result) { WriteResult(result, json); });
  });
  return json.Dump() + "\n";
}

}  // namespace inlog::load
