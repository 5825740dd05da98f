#include "inlog/streams/metrics.h"

#include "base/prometheus_page.h"

namespace inlog::streams {

std::string ApplicationMetrics::ToPrometheus() const {
  using inlog::internal::PrometheusLabel;
  inlog::internal::PrometheusPage page("inlog_streams_", PrometheusLabel("application", id));
  const auto labels = [](const char* name, const std::string& value, int32_t partition) {
    return inlog::internal::Formatted(R"(%s,partition="%d")", PrometheusLabel(name, value),
                                      partition);
  };
  const auto for_inputs = [&](const char* name, const char* help, auto Input::* member) {
    page.Family(name, help);
    for (const Input& input : inputs)
      page.Sample(labels("topic", input.partition.topic, input.partition.partition), input.*member);
  };

  page.One("healthy", "1 if nothing needs attention.", healthy);
  page.One("records_in_total", "Records processed from source topics.", records_in);
  page.One("records_out_total", "Records written to output topics.", records_out);
  page.One("late_records_total", "Records that came after their windows had closed.", late_records);
  page.One("dead_letters_total", "Records that failed and were set aside.", dead_letters);
  page.One("commits_total", "Transactions committed.", commits);
  page.One("restored_records_total", "Records read from changelogs.", restored_records);
  for_inputs("watermark_milliseconds", "The event time that processing has reached.",
             &Input::watermark_ms);
  for_inputs("latest_event_milliseconds", "The greatest event time known in the partition.",
             &Input::latest_event_ms);
  for_inputs("waiting_records", "Records read but not processed.", &Input::waiting_records);
  page.Family("restore_remaining_offsets", "What a store has still to read from its changelog.");
  for (const Restoring& each : restoring)
    page.Sample(labels("store", each.store, each.partition), each.remaining_offsets);
  return std::move(page).text();
}

}  // namespace inlog::streams
