#include "inlog/streams/metrics.h"

#include "absl/strings/str_replace.h"
#include "base/formatted.h"

namespace inlog::streams {
namespace {

using inlog::internal::Formatted;

std::string LabelPair(const char* name, const std::string& value) {
  return Formatted("%s=\"%s\"", name,
                   absl::StrReplaceAll(value, {{"\\", "\\\\"}, {"\"", "\\\""}, {"\n", "\\n"}}));
}

}  // namespace

std::string ApplicationMetrics::ToPrometheus() const {
  std::string text;
  std::string family;
  const auto begin = [&](const char* name, const char* type, const char* help) {
    family = Formatted("inlog_streams_%s", name);
    text += Formatted("# HELP %1$s %2$s\n# TYPE %1$s %3$s\n", family, help, type);
  };
  const auto sample = [&](const std::string& labels, auto value) {
    text += Formatted("%s{%s%s} %d\n", family, LabelPair("application", id), labels, value);
  };
  const auto count = [&](const char* name, const char* help, uint64_t value) {
    begin(name, "counter", help);
    sample("", value);
  };
  const auto for_inputs = [&](const char* name, const char* help, auto Input::* member) {
    begin(name, "gauge", help);
    for (const Input& input : inputs)
      sample(Formatted(",%s,partition=\"%d\"", LabelPair("topic", input.partition.topic),
                       input.partition.partition),
             input.*member);
  };

  begin("healthy", "gauge", "1 if nothing needs attention.");
  sample("", healthy ? 1 : 0);
  count("records_in_total", "Records processed from source topics.", records_in);
  count("records_out_total", "Records written to output topics.", records_out);
  count("late_records_total", "Records that came after their windows had closed.", late_records);
  count("dead_letters_total", "Records that failed and were set aside.", dead_letters);
  count("commits_total", "Transactions committed.", commits);
  count("restored_records_total", "Records read from changelogs.", restored_records);
  for_inputs("watermark_milliseconds", "The event time that processing has reached.",
             &Input::watermark_ms);
  for_inputs("latest_event_milliseconds", "The greatest event time known in the partition.",
             &Input::latest_event_ms);
  for_inputs("waiting_records", "Records read but not processed.", &Input::waiting_records);
  begin("restore_remaining_offsets", "gauge", "What a store has still to read from its changelog.");
  for (const Restoring& each : restoring)
    sample(Formatted(",%s,partition=\"%d\"", LabelPair("store", each.store), each.partition),
           each.remaining_offsets);
  return text;
}

}  // namespace inlog::streams
