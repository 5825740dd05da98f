#include "cli/long_work.h"

namespace inlog::cli {
namespace {

constexpr char kExportDetails[] =
    R"(It works while a service has the directory open. To load the result, create the topic in Kafka
and stop its brokers. In each replica's directory, delete all but partition.metadata, and copy in
the segments and indexes. Then start the brokers.

Example:
  inlog export --dir data --topic orders --partition 0 /tmp/orders-0)";

class ExportCommand final : public Command {
 public:
  Usage usage() override {
    return {
        .name = "export",
        .summary = "Write a partition as a directory for Kafka",
        .flags =
            {
                {"to,--to", "DIR", &to_, "Where it goes: empty, or not there yet",
                 /*required=*/true},
                DirectoryFlag(directory_),
                {"--topic", "NAME", &topic_, "The topic", /*required=*/true},
                {"--partition", "N", &partition_, "The partition (default 0)"},
                format_.flag(),
            },
        .details = kExportDetails,
    };
  }

  absl::Status Prepare() override { return absl::OkStatus(); }

  absl::Status Run(Session& session) override {
    const TopicPartition partition{*topic_, partition_.value_or(0)};
    INLOG_ASSIGN_OR_RETURN(Engine* const engine, session.OpenReadOnly(*directory_, topic_));
    INLOG_ASSIGN_OR_RETURN(const TransferReport report, Export(*engine, partition));
    return PrintTransfer("Exported", partition, report, format_);
  }

 private:
  absl::StatusOr<TransferReport> Export(Engine& engine, const TopicPartition& partition) const {
    ProgressBar bar("Exporting");
    return engine.Export(partition, *to_, ShowOn(bar));
  }

  std::optional<std::string> to_;
  std::optional<std::string> directory_;
  std::optional<std::string> topic_;
  std::optional<int32_t> partition_;
  Format format_;
};

}  // namespace

std::unique_ptr<Command> NewExportCommand() { return std::make_unique<ExportCommand>(); }

}  // namespace inlog::cli
