#include "absl/strings/numbers.h"
#include "absl/strings/str_format.h"
#include "cli/cluster_view.h"
#include "cli/command.h"
#include "cli/partition_file.h"
#include "cli/table.h"
#include "cli/target.h"

namespace inlog::cli {
namespace {

constexpr char kDeleteRecordsDetails[] = R"(The file is Kafka's:
  {"version":1,"partitions":[{"topic":"orders","partition":0,"offset":100}]}

Examples:
  inlog delete-records --dir data --topic orders --partition 0 --offset 100
  inlog delete-records --dir data --offset-json-file offsets.json)";

constexpr Offset kEnd = -1;

class DeleteRecordsCommand final : public Command {
 public:
  Usage usage() override {
    return {
        .name = "delete-records",
        .summary = "Delete partitions' records before an offset",
        .flags =
            {
                target_.directory_flag(),
                target_.servers_flag(),
                target_.config_flag(),
                {"--topic", "NAME", &topic_, "The topic"},
                {"--partition", "N", &partition_, "Its partition"},
                {"--offset", "N", &offset_text_, "The first offset to keep; -1 keeps none"},
                {"--offset-json-file", "FILE", &file_, "Or a list of those three"},
                format_.flag(),
            },
        .details = kDeleteRecordsDetails,
    };
  }

  absl::Status Prepare() override {
    INLOG_RETURN_IF_ERROR(target_.Check());
    return FirstMistake({
        {CountGiven(topic_, partition_, offset_text_) != (file_ ? 0 : 3),
         "give either --topic, --partition and --offset, or --offset-json-file"},
        {offset_text_ && (!absl::SimpleAtoi(*offset_text_, &offset_) || offset_ < kEnd),
         "--offset takes a whole number from -1"},
    });
  }

  absl::Status Run(Session& session) override {
    INLOG_ASSIGN_OR_RETURN(std::vector<PartitionEntry> entries,
                           file_ ? ReadPartitionFile(*file_)
                                 : std::vector<PartitionEntry>{{{*topic_, *partition_}, offset_}});
    INLOG_ASSIGN_OR_RETURN(Cluster* const cluster, target_.Open(session));
    INLOG_RETURN_IF_ERROR(Resolve(cluster->admin(), entries));

    Table table({"TOPIC", "PARTITION", "LOW-WATERMARK"});
    std::string text;
    absl::Status status;
    for (const PartitionEntry& entry : entries) {
      status = cluster->admin().DeleteRecords(entry.partition, *entry.offset);
      if (!status.ok()) break;
      table.Add({entry.partition.topic, entry.partition.partition, *entry.offset});
      absl::StrAppendFormat(&text, "partition: %s\tlow_watermark: %d\n", entry.partition.ToString(),
                            *entry.offset);
    }
    if (status.ok()) text.insert(0, "Records delete operation completed:\n");
    status.Update(table.PrintJsonOr(text, format_));
    return status;
  }

 private:
  // Gives each entry its new first offset. Deleting cannot be undone, so an error in one entry
  // stops them all.
  static absl::Status Resolve(Admin& admin, std::vector<PartitionEntry>& entries) {
    INLOG_ASSIGN_OR_RETURN(const auto described, DescribePartitions(admin, PartitionsOf(entries)));
    for (size_t i = 0; i < entries.size(); ++i) {
      std::optional<Offset>& offset = entries[i].offset;
      const std::string name = entries[i].partition.ToString();
      const OffsetRange range = described[i].offsets;
      if (!offset || *offset < kEnd) return Invalid("%s needs an \"offset\" from -1", name);
      if (!described[i].leader) return Invalid("%s is offline", name);
      if (*offset > range.end) {
        return Invalid("offset %d is past the end of %s, which is %d", *offset, name, range.end);
      }
      offset = *offset == kEnd ? range.end : std::max(*offset, range.start);
    }
    return absl::OkStatus();
  }

  Target target_;
  std::optional<std::string> topic_;
  std::optional<int32_t> partition_;
  std::optional<std::string> offset_text_;
  std::optional<std::string> file_;
  Format format_;

  Offset offset_ = 0;
};

}  // namespace

std::unique_ptr<Command> NewDeleteRecordsCommand() {
  return std::make_unique<DeleteRecordsCommand>();
}

}  // namespace inlog::cli
