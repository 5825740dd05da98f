// Prints a report as tables.
#include <algorithm>

#include "absl/strings/str_format.h"
#include "bench/rate_search.h"
#include "bench/result.h"
#include "cli/console.h"
#include "cli/table.h"
#include "cli/text.h"

namespace inlog::load {
namespace {

struct Column {
  const char* heading;
  std::string figure;
};

// Three digits, in the first of `units` that keeps it under a thousand.
std::string Scaled(int64_t value, std::initializer_list<const char*> units) {
  auto scaled = static_cast<double>(value);
  const char* const* unit = units.begin();
  for (; scaled >= 999.5 && unit + 1 != units.end(); ++unit) scaled /= 1000;
  const int decimals = unit == units.begin() || scaled >= 99.95 ? 0 : scaled >= 9.995 ? 1 : 2;
  return absl::StrFormat("%.*f%s", decimals, scaled, *unit);
}

// Leaves out the results that have none of the figures, and the table if it is then empty.
absl::Status PrintTable(const Report& report, const char* title, const std::string& prefix,
                        const std::vector<Column>& columns) {
  std::vector<std::string> headings = {title};
  for (const Column& column : columns) headings.emplace_back(column.heading);
  cli::Table table(headings);
  for (const Result& result : report.results) {
    if (std::ranges::none_of(columns, [&](const Column& column) {
          return result.Find(prefix + column.figure).has_value();
        }))
      continue;
    std::vector<cli::Cell> row = {result.name};
    for (const Column& column : columns) {
      row.emplace_back(FormatWithSpread(result, prefix + column.figure));
    }
    table.Add(std::move(row));
  }
  if (table.empty()) return absl::OkStatus();
  INLOG_RETURN_IF_ERROR(table.Print({}));
  return cli::Print("\n");
}

absl::Status PrintSearches(const Report& report) {
  cli::Table table({"SEARCH", "RECORDS/S", "LATENCY", "OUTCOME"});
  for (const Result& result : report.results) {
    for (const SearchStep& step : result.search) {
      const char* outcome = step.passed        ? "passed"
                            : !step.kept_up    ? "rate not kept up"
                            : !step.latency_ns ? "too few samples"
                                               : "above the bound";
      table.Add({result.name, FormatFigure("records", step.rate),
                 FormatFigure("_ns", step.latency_ns), std::string(outcome)});
    }
  }
  if (table.empty()) return absl::OkStatus();
  INLOG_RETURN_IF_ERROR(table.Print({}));
  INLOG_RETURN_IF_ERROR(cli::Print("\n"));
  return PrintTable(report, "WITHIN THE BOUND", "", {{"HIGHEST RECORDS/S", kHighestRate}});
}

}  // namespace

std::string FormatFigure(std::string_view figure, std::optional<int64_t> value) {
  if (!value) return "-";
  if (figure.ends_with("_ns")) return Scaled(*value, {" ns", " µs", " ms", " s"});
  if (figure.ends_with("_percent")) return absl::StrFormat("%d%%", *value);
  if (figure.ends_with("bytes") || figure.ends_with("bytes_per_second")) {
    return cli::FormatBytes(static_cast<uint64_t>(*value));
  }
  return Scaled(*value, {"", " k", " M", " G"});
}

std::string FormatWithSpread(const Result& result, std::string_view figure) {
  std::string text = FormatFigure(figure, result.Find(figure));
  const int64_t spread = result.SpreadPercent(figure).value_or(0);
  if (spread > 0) absl::StrAppendFormat(&text, " ±%d%%", spread);
  return text;
}

absl::Status PrintReport(const Report& report) {
  const std::vector<Column> latency = {
      {"P50", "p50_ns"},       {"P90", "p90_ns"}, {"P99", "p99_ns"},     {"P99.9", "p99_9_ns"},
      {"P99.99", "p99_99_ns"}, {"MAX", "max_ns"}, {"SAMPLES", "samples"}};
  INLOG_RETURN_IF_ERROR(PrintSearches(report));
  INLOG_RETURN_IF_ERROR(PrintTable(report, "THROUGHPUT", "",
                                   {{"RECORDS/S", "records_per_second"},
                                    {"BYTES/S", "bytes_per_second"},
                                    {"SUSTAINED RECORDS/S", "sustained_records_per_second"},
                                    {"SUSTAINED BYTES/S", "sustained_bytes_per_second"},
                                    {"CONSUMED/S", "consumed_records_per_second"}}));
  INLOG_RETURN_IF_ERROR(PrintTable(report, "ACKNOWLEDGED", "ack_", latency));
  INLOG_RETURN_IF_ERROR(PrintTable(report, "END TO END", "end_to_end_", latency));
  INLOG_RETURN_IF_ERROR(PrintTable(report, "BACKLOG", "",
                                   {{"RECORDS", "backlog_records"},
                                    {"DRAINED IN", "drain_ns"},
                                    {"CONSUMED/S MEANWHILE", "drain_records_per_second"}}));
  std::vector<Column> lookups = {{"LOOKUPS/S", "lookups_per_second"},
                                 {"FOUND", "lookups_found_percent"}};
  for (const Column& column : latency) {
    lookups.push_back({column.heading, "lookup_" + column.figure});
  }
  INLOG_RETURN_IF_ERROR(PrintTable(report, "BY KEY", "", lookups));
  INLOG_RETURN_IF_ERROR(PrintTable(report, "COST", "",
                                   {{"CPU", "cpu_percent"},
                                    {"CPU/RECORD", "record_cpu_ns"},
                                    {"MEMORY", "memory_bytes"},
                                    {"DISK", "disk_bytes"},
                                    {"PRODUCED", "produced_records"},
                                    {"CONSUMED", "consumed_records"}}));
  std::string text;
  for (const Result& result : report.results) {
    text += cli::OneLine(result.name + ": " + result.flags) + "\n";
    for (const std::string& note : result.notes) text += "  " + note + "\n";
  }
  text += "\n";
  for (const auto& [name, value] : report.setting) text += cli::OneLine(name + ": " + value) + "\n";
  return cli::Print(text);
}

}  // namespace inlog::load
