#include "absl/strings/str_format.h"
#include "cli/cluster_view.h"
#include "cli/command.h"
#include "cli/console.h"

namespace inlog::cli {
namespace {

constexpr char kMetricsDetails[] =
    R"(Beside a service that allows attaching, these are the service's own metrics. Otherwise they come
from the files: offsets, sizes, lag and health are right, but counts of traffic and syncs are 0.

Example:
  inlog metrics --dir data > /var/lib/node_exporter/inlog.prom)";

std::string Gauge(const char* name, const char* help, bool value) {
  return absl::StrFormat("# HELP inlog_%1$s %2$s\n# TYPE inlog_%1$s gauge\ninlog_%1$s %3$d\n", name,
                         help, value);
}

class MetricsCommand final : public Command {
 public:
  Usage usage() override {
    return {
        .name = "metrics",
        .summary = "Print metrics for Prometheus",
        .flags = {DirectoryFlag(directory_)},
        .details = kMetricsDetails,
    };
  }

  absl::Status Prepare() override { return absl::OkStatus(); }

  absl::Status Run(Session& session) override {
    INLOG_ASSIGN_OR_RETURN(Engine* const engine, session.OpenForReading(*directory_));
    EngineMetrics metrics = engine->Metrics();
    if (metrics.brokers.empty()) return HolderLeft();
    const Holder& holder = session.holder();
    if (holder.is_down()) metrics.healthy = false;
    return Print(metrics.ToPrometheus() +
                 Gauge("holder_up", "1 while a service holds the directory and is not frozen.",
                       holder.is_live_service()) +
                 Gauge("holder_attached", "1 if these are the holder's own metrics.",
                       holder.state == Holder::State::kAnswering));
  }

 private:
  std::optional<std::string> directory_;
};

}  // namespace

std::unique_ptr<Command> NewMetricsCommand() { return std::make_unique<MetricsCommand>(); }

}  // namespace inlog::cli
