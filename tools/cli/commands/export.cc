#include "absl/strings/numbers.h"
#include "absl/strings/str_format.h"
#include "cli/long_work.h"

namespace inlog::cli {
namespace {

constexpr char kExportDetails[] =
    R"(It works while a service has the directory open. To load the result, create the topic in Kafka
with the command that this prints, and stop the brokers. In each replica's directory, delete all but
partition.metadata, and copy in the exported files. Then start the brokers.

Example:
  inlog export --dir data --topic orders --partition 0 /tmp/orders-0)";

// With Kafka's defaults, a topic deletes records after a week, is not compacted, and refuses
// records over 1 MiB. So the command gives those settings even where the topic has inlog's
// defaults.
std::string KafkaCreateCommand(TopicDescription topic) {
  Settings settings = topic.settings;
  for (const char* name :
       {"cleanup.policy", "max.message.bytes", "retention.bytes", "retention.ms"})
    settings.try_emplace(name);
  // Kafka does not have these, or they concern only this cluster.
  for (const char* name :
       {"disk.budget.policy", "durability", "min.insync.replicas", "retention.groups"})
    settings.erase(name);
  std::string command = absl::StrFormat(
      "kafka-topics.sh --bootstrap-server HOST:PORT --create --topic %s --partitions %d",
      topic.name, topic.partitions.size());
  for (auto& [name, value] : settings) {
    value = topic.effective_settings[name];
    if (int64_t bytes = 0; absl::SimpleAtoi(value, &bytes)) {
      // Kafka's limit is on a whole batch, and its smallest segment is 1 MiB.
      if (name == "max.message.bytes") value = std::to_string(bytes + (64 << 10));
      if (name == "segment.bytes") value = std::to_string(std::max<int64_t>(bytes, 1 << 20));
    }
    absl::StrAppendFormat(&command, " --config %s=%s", name, value);
  }
  return command;
}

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
    INLOG_ASSIGN_OR_RETURN(TransferReport report, Export(*engine, partition));
    INLOG_ASSIGN_OR_RETURN(const TopicDescription topic, engine->admin().DescribeTopic(*topic_));
    report.notes.push_back(
        "the files do not hold the topic's settings, so create the topic in Kafka with: " +
        KafkaCreateCommand(topic));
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
