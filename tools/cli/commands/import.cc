#include "cli/long_work.h"
#include "cli/properties.h"

namespace inlog::cli {
namespace {

constexpr char kImportDetails[] =
    R"(The directory, the topic and the partition are created if need be; the partition must be empty.
Offsets, gaps and timestamps are kept, and a transaction that is open is aborted.
It needs the directory to itself, and --wait waits for that.

Example:
  inlog import --dir data --topic orders --partition 0 /var/lib/kafka/orders-0)";

class ImportCommand final : public Command {
 public:
  Usage usage() override {
    return {
        .name = "import",
        .summary = "Copy in a partition that Kafka wrote",
        .flags =
            {
                {"from", "DIR", &source_, "The partition's directory; it is only read",
                 /*required=*/true},
                DirectoryFlag(directory_),
                {"--topic", "NAME", &topic_, "The topic to put it in", /*required=*/true},
                {"--partition", "N", &partition_, "The partition to make of it (default 0)"},
                {"--replication-factor", "N", &replication_factor_, "For a new topic (default 1)"},
                {"--config", "NAME=VALUE", &settings_, "A setting for a new topic; may repeat"},
                format_.flag(),
            },
        .details = kImportDetails,
    };
  }

  absl::Status Prepare() override {
    options_ = {.directory = *directory_,
                .partition = {*topic_, partition_.value_or(0)},
                .source = *source_,
                .replication_factor = replication_factor_.value_or(1)};
    INLOG_ASSIGN_OR_RETURN(options_.settings, ParsePairs(settings_));
    return absl::OkStatus();
  }

  absl::Status Run(Session& session) override {
    const auto copy = [this](absl::Duration wait) { return ImportWithBar(options_, wait); };
    INLOG_ASSIGN_OR_RETURN(const TransferReport report, session.RunAlone(*directory_, copy));
    return PrintTransfer("Imported", options_.partition, report, format_);
  }

 private:
  static absl::StatusOr<TransferReport> ImportWithBar(ImportOptions options, absl::Duration wait) {
    ProgressBar bar("Importing");
    options.on_progress = ShowOn(bar);
    options.allow_network_filesystem = AllowsNetworkFilesystem();
    options.lock_timeout = wait;
    return ImportPartition(options);
  }

  std::optional<std::string> source_;
  std::optional<std::string> directory_;
  std::optional<std::string> topic_;
  std::optional<int32_t> partition_;
  std::optional<int32_t> replication_factor_;
  std::vector<std::string> settings_;
  Format format_;
  ImportOptions options_;
};

}  // namespace

std::unique_ptr<Command> NewImportCommand() { return std::make_unique<ImportCommand>(); }

}  // namespace inlog::cli
