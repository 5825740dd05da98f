#include "absl/strings/ascii.h"
#include "cli/cluster_view.h"
#include "cli/command.h"
#include "cli/console.h"
#include "cli/partition_file.h"
#include "cli/table.h"

namespace inlog::cli {
namespace {

constexpr char kLeaderElectionDetails[] = R"(An unclean election can lose acknowledged records.

Examples:
  inlog leader-election --dir data --election-type preferred --all-topic-partitions
  inlog leader-election --dir data --election-type unclean --topic orders --partition 0
  inlog leader-election --dir data --broker 2 --topic orders --partition 0)";

class LeaderElectionCommand final : public Command {
 public:
  Usage usage() override {
    return {
        .name = "leader-election",
        .summary = "Choose partitions' leaders",
        .flags =
            {
                DirectoryFlag(directory_),
                {"--election-type", "TYPE", &type_,
                 "preferred: the first replica; unclean: any, if there is no leader"},
                {"--broker", "ID", &broker_, "Or this broker, which must be in sync"},
                {"--topic", "NAME", &topic_, "The topic"},
                {"--partition", "N", &partition_, "Only this partition of it"},
                {"--all-topic-partitions", "", &all_, "Or every partition"},
                {"--path-to-json-file", "FILE", &file_, "Or those that the file lists"},
                format_.flag(),
            },
        .details = kLeaderElectionDetails,
    };
  }

  absl::Status Prepare() override {
    if (type_) absl::AsciiStrToLower(&*type_);
    return FirstMistake({
        {CountGiven(type_, broker_) != 1, "give exactly one of --election-type and --broker"},
        {type_ && type_ != "preferred" && type_ != "unclean",
         "--election-type is preferred or unclean"},
        {CountGiven(topic_, all_, file_) != 1,
         "give exactly one of --topic, --all-topic-partitions and --path-to-json-file"},
        {partition_ && !topic_, "--partition needs --topic"},
    });
  }

  absl::Status Run(Session& session) override {
    INLOG_ASSIGN_OR_RETURN(Engine* const engine, session.Open(*directory_));
    Admin& admin = engine->admin();
    INLOG_ASSIGN_OR_RETURN(const std::vector<TopicPartition> partitions, Select(admin));
    // A replica that was offline when the directory was last open still has to catch up.
    INLOG_RETURN_IF_ERROR(AwaitInSync(*engine));
    INLOG_ASSIGN_OR_RETURN(const auto before, DescribePartitions(admin, partitions));
    int64_t failures = 0;
    for (size_t i = 0; i < partitions.size(); ++i) {
      if (const absl::Status elected = Elect(admin, partitions[i], before[i]); !elected.ok()) {
        PrintError(elected);
        ++failures;
      }
    }
    INLOG_ASSIGN_OR_RETURN(const auto after, DescribePartitions(admin, partitions));
    Table table({"TOPIC", "PARTITION", "OLD-LEADER", "LEADER"});
    for (size_t i = 0; i < partitions.size(); ++i) {
      table.Add({partitions[i].topic, partitions[i].partition, OrUnknown(before[i].leader),
                 OrUnknown(after[i].leader)});
    }
    INLOG_RETURN_IF_ERROR(table.Print(format_));
    if (failures == 0) return absl::OkStatus();
    return Invalid("%d of %d elections failed", failures, partitions.size());
  }

 private:
  absl::StatusOr<std::vector<TopicPartition>> Select(Admin& admin) const {
    if (partition_) return std::vector<TopicPartition>{{*topic_, *partition_}};
    if (file_) {
      INLOG_ASSIGN_OR_RETURN(const auto entries, ReadPartitionFile(*file_));
      return PartitionsOf(entries);
    }
    INLOG_ASSIGN_OR_RETURN(const auto topics, DescribeTopics(admin, topic_));
    std::vector<TopicPartition> partitions;
    for (const TopicDescription& topic : topics) {
      for (const PartitionDescription& each : topic.partitions) {
        partitions.push_back({topic.name, each.partition});
      }
    }
    return partitions;
  }

  absl::Status Elect(Admin& admin, const TopicPartition& partition,
                     const PartitionDescription& state) const {
    if (type_ == "unclean") return admin.ElectUncleanLeader(partition);
    const BrokerId wanted = broker_.value_or(state.replicas.front());
    return state.leader == wanted ? absl::OkStatus() : admin.ElectLeader(partition, wanted);
  }

  std::optional<std::string> directory_;
  std::optional<std::string> type_;
  std::optional<int32_t> broker_;
  std::optional<std::string> topic_;
  std::optional<int32_t> partition_;
  bool all_ = false;
  std::optional<std::string> file_;
  Format format_;
};

}  // namespace

std::unique_ptr<Command> NewLeaderElectionCommand() {
  return std::make_unique<LeaderElectionCommand>();
}

}  // namespace inlog::cli
