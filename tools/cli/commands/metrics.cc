#include "cli/command.h"
#include "cli/console.h"

namespace inlog::cli {
namespace {

constexpr char kMetricsDetails[] =
    R"(It works while a service has the directory open, and shows its offsets, sizes, lag and health.
Counts of traffic and syncs are those of this process, so outside the shell they are 0.

Example:
  inlog metrics --dir data > /var/lib/node_exporter/inlog.prom)";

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
    return Print(engine->Metrics().ToPrometheus());
  }

 private:
  std::optional<std::string> directory_;
};

}  // namespace

std::unique_ptr<Command> NewMetricsCommand() { return std::make_unique<MetricsCommand>(); }

}  // namespace inlog::cli
