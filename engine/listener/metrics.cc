#include "base/prometheus_page.h"
#include "inlog/listener.h"

namespace inlog {

std::string ListenerMetrics::ToPrometheus() const {
  internal::PrometheusPage page("inlog_listener_", internal::PrometheusLabel("group", group));
  page.One("healthy", "1 if nothing needs attention.", healthy);
  page.One("records_handled_total", "Records for which the handler succeeded.", records_handled);
  page.One("handler_failures_total", "Calls of the handler that failed.", handler_failures);
  page.One("dead_letters_total", "Records that became dead letters.", dead_letters);
  page.One("paused_or_parked_total", "Records that paused their partition or were parked.",
           paused_or_parked);
  page.One("busy_members", "Members that are in the handler.", busy_members);
  page.One("handler_seconds_total", "The time that members have spent in the handler.",
           internal::Formatted("%.6f", absl::ToDoubleSeconds(handler_time)));
  return std::move(page).text();
}

}  // namespace inlog
