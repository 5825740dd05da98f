#include <algorithm>
#include <array>
#include <utility>

#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "cli/command.h"
#include "cli/console.h"
#include "cli/properties.h"
#include "inlog/status.h"

namespace inlog::cli {
namespace {

constexpr char kDetails[] = R"(Examples:
  inlog topics --dir data --create --topic orders --partitions 4
  inlog topics --dir data --alter --topic orders --config durability=process-crash
  inlog topics --dir data --describe)";

std::string FormatTopic(const TopicDescription& topic) {
  return absl::StrFormat(
      "Topic: %s\tTopicId: %s\tPartitionCount: %d\tReplicationFactor: %d\tConfigs: %s\n",
      topic.name, topic.id.ToString(), topic.partitions.size(), topic.replication_factor,
      absl::StrJoin(topic.settings, ",", absl::PairFormatter("=")));
}

std::string FormatPartition(const std::string& topic, const PartitionDescription& partition) {
  return absl::StrFormat(
      "\tTopic: %s\tPartition: %d\tLeader: %s\tReplicas: %s\tIsr: %s\tElr: \tLastKnownElr: \n",
      topic, partition.partition, partition.leader ? std::to_string(*partition.leader) : "none",
      absl::StrJoin(partition.replicas, ","), absl::StrJoin(partition.in_sync, ","));
}

class TopicsCommand final : public Command {
 public:
  Usage usage() override {
    return {
        .name = "topics",
        .summary = "Create, list, describe, alter or delete topics",
        .flags =
            {
                DirectoryFlag(directory_),
                {"--create", "", &create_, "Create a topic, and the directory if need be"},
                {"--list", "", &list_, "Print the topics' names"},
                {"--describe", "", &describe_, "Print topics with their settings and partitions"},
                {"--alter", "", &alter_, "Add partitions to a topic, or change its settings"},
                {"--delete", "", &delete_, "Delete a topic and its records"},
                {"--topic", "NAME", &topic_, "The topic; --list and --describe default to all"},
                {"--partitions", "N", &partitions_,
                 "How many partitions it is to have (default 1)"},
                {"--replication-factor", "N", &replication_factor_, "How many copies (default 1)"},
                {"--config", "NAME=VALUE", &configs_, "A topic setting; may repeat"},
                {"--delete-config", "NAME", &deleted_configs_,
                 "Return a setting to its default; may repeat"},
                {"--if-exists", "", &if_exists_, "Do nothing if the topic is missing"},
                {"--if-not-exists", "", &if_not_exists_,
                 "Do nothing if the topic is there already"},
                {"--under-replicated-partitions", "", &under_replicated_,
                 "Describe only partitions with a replica out of sync"},
            },
        .details = kDetails,
    };
  }

  absl::Status Prepare() override {
    const bool changes = partitions_ || !configs_.empty() || !deleted_configs_.empty();
    absl::Status checked = FirstMistake({
        {std::ranges::count(std::array{create_, list_, describe_, alter_, delete_}, true) != 1,
         "give exactly one of --create, --list, --describe, --alter and --delete"},
        {!topic_ && (create_ || alter_ || delete_), "--topic is required"},
        {alter_ && !changes, "--alter needs --partitions, --config or --delete-config"},
        {partitions_ && !create_ && !alter_, "--partitions needs --create or --alter"},
        {!configs_.empty() && !create_ && !alter_, "--config needs --create or --alter"},
        {!deleted_configs_.empty() && !alter_, "--delete-config needs --alter"},
        {replication_factor_ && !create_, "--replication-factor needs --create"},
        {if_not_exists_ && !create_, "--if-not-exists needs --create"},
        {if_exists_ && (create_ || list_), "--if-exists needs --describe, --alter or --delete"},
        {under_replicated_ && !describe_, "--under-replicated-partitions needs --describe"},
    });
    if (!checked.ok()) return checked;
    absl::StatusOr<Settings> settings = ParsePairs(configs_);
    if (settings.ok()) settings_ = *settings;
    return settings.status();
  }

  absl::Status Run(Session& session) override {
    const absl::StatusOr<Engine*> engine =
        session.Open(*directory_, create_ ? IfMissing::kCreate : IfMissing::kFail);
    if (!engine.ok()) return engine.status();
    absl::Status status = Act((*engine)->admin());
    return if_exists_ && ReasonOf(status) == Reason::kUnknownTopic ? absl::OkStatus() : status;
  }

 private:
  absl::Status Act(Admin& admin) const {
    if (create_) return Create(admin);
    if (list_) return List(admin);
    if (describe_) return Describe(admin);
    if (alter_) return Alter(admin);
    return admin.DeleteTopic(*topic_);
  }

  absl::Status Create(Admin& admin) const {
    if (if_not_exists_ && admin.DescribeTopic(*topic_).ok()) return absl::OkStatus();
    absl::Status created = admin.CreateTopic({.name = *topic_,
                                              .partitions = partitions_.value_or(1),
                                              .replication_factor = replication_factor_.value_or(1),
                                              .settings = settings_});
    if (!created.ok()) return created;
    return Print(absl::StrFormat("Created topic %s.\n", *topic_));
  }

  absl::Status List(Admin& admin) const {
    const absl::StatusOr<std::vector<std::string>> names = admin.ListTopics();
    if (!names.ok()) return names.status();
    std::string text;
    for (const std::string& name : *names) {
      if (!topic_ || name == *topic_) text += name + "\n";
    }
    return Print(text);
  }

  absl::Status Describe(Admin& admin) const {
    const absl::StatusOr<std::vector<std::string>> names =
        topic_ ? std::vector{*topic_} : admin.ListTopics();
    if (!names.ok()) return names.status();
    std::string text;
    for (const std::string& name : *names) {
      const absl::StatusOr<TopicDescription> topic = admin.DescribeTopic(name);
      if (!topic.ok()) return topic.status();
      if (!under_replicated_) text += FormatTopic(*topic);
      for (const PartitionDescription& partition : topic->partitions) {
        if (!under_replicated_ || partition.in_sync.size() < partition.replicas.size()) {
          text += FormatPartition(name, partition);
        }
      }
    }
    return Print(text);
  }

  absl::Status Alter(Admin& admin) const {
    const absl::StatusOr<TopicDescription> topic = admin.DescribeTopic(*topic_);
    if (topic.ok() && partitions_ && *partitions_ <= std::ssize(topic->partitions)) {
      return admin.AddPartitions(*topic_, *partitions_);  // Which says why not.
    }
    // Settings go first: a mistake in them must not leave partitions that cannot be taken back.
    const bool has_settings = !settings_.empty() || !deleted_configs_.empty();
    if (has_settings) {
      absl::Status altered = admin.AlterTopic(*topic_, settings_, deleted_configs_);
      if (!altered.ok()) return altered;
      absl::Status printed =
          Print(absl::StrFormat("Completed updating config for topic %s.\n", *topic_));
      if (!printed.ok()) return printed;
    }
    return partitions_ ? admin.AddPartitions(*topic_, *partitions_) : absl::OkStatus();
  }

  std::optional<std::string> directory_;
  bool create_ = false;
  bool list_ = false;
  bool describe_ = false;
  bool alter_ = false;
  bool delete_ = false;
  std::optional<std::string> topic_;
  std::optional<int32_t> partitions_;
  std::optional<int32_t> replication_factor_;
  std::vector<std::string> configs_;
  std::vector<std::string> deleted_configs_;
  bool if_exists_ = false;
  bool if_not_exists_ = false;
  bool under_replicated_ = false;

  Settings settings_;
};

}  // namespace

std::unique_ptr<Command> NewTopicsCommand() { return std::make_unique<TopicsCommand>(); }

}  // namespace inlog::cli
