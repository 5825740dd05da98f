#include <algorithm>
#include <utility>

#include "absl/strings/numbers.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "cli/cluster_view.h"
#include "cli/command.h"
#include "cli/console.h"
#include "cli/properties.h"
#include "cli/table.h"
#include "cli/target.h"
#include "inlog/status.h"

namespace inlog::cli {
namespace {

constexpr char kTopicsDetails[] = R"(Examples:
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
      "\tTopic: %s\tPartition: %d\tLeader: %s\tReplicas: %s\tIsr: %s\tElr: %s\tLastKnownElr: %s\n",
      topic, partition.partition, partition.leader ? std::to_string(*partition.leader) : "none",
      absl::StrJoin(partition.replicas, ","), absl::StrJoin(partition.in_sync, ","),
      absl::StrJoin(partition.eligible, ","),
      partition.key_index_lag > 0 ? "\tKeyIndexLag: " + std::to_string(partition.key_index_lag)
                                  : "");
}

using Assignment = std::vector<std::vector<BrokerId>>;

absl::StatusOr<Assignment> ParseAssignment(const std::string& text) {
  Assignment assignment;
  for (const absl::string_view partition : absl::StrSplit(text, ',')) {
    std::vector<BrokerId>& brokers = assignment.emplace_back();
    for (const absl::string_view broker : absl::StrSplit(partition, ':')) {
      if (absl::SimpleAtoi(broker, &brokers.emplace_back())) continue;
      return absl::InvalidArgumentError(
          absl::StrFormat("--replica-assignment takes broker ids, as in 1:2,2:3, not '%s'", text));
    }
  }
  return assignment;
}

// Which partitions --describe prints. With none set, all of them and their topics.
struct Filter {
  bool under_replicated = false;
  bool under_min_in_sync = false;
  bool at_min_in_sync = false;
  bool unavailable = false;

  bool any() const {
    return under_replicated || under_min_in_sync || at_min_in_sync || unavailable;
  }

  bool Passes(const TopicDescription& topic, const PartitionDescription& partition) const {
    const size_t in_sync = partition.in_sync.size();
    const size_t needed = std::stoul(topic.effective_settings.at("min.insync.replicas"));
    return !any() || (under_replicated && in_sync < partition.replicas.size()) ||
           (under_min_in_sync && in_sync < needed) || (at_min_in_sync && in_sync == needed) ||
           (unavailable && !partition.leader);
  }
};

class TopicsCommand final : public Command {
 public:
  Usage usage() override {
    return {
        .name = "topics",
        .summary = "Create, list, describe, alter or delete topics",
        .flags =
            {
                target_.directory_flag(),
                target_.servers_flag(),
                target_.config_flag(),
                {"--create", "", &create_, "Create a topic, and the directory if need be"},
                {"--list", "", &list_, "Print the topics' names"},
                {"--describe", "", &describe_, "Print topics with their settings and partitions"},
                {"--alter", "", &alter_, "Add partitions to a topic, or change its settings"},
                {"--delete", "", &delete_, "Delete a topic and its records"},
                {"--clean", "", &clean_, "Apply retention and compaction now"},
                {"--topic", "NAME", &topic_,
                 "The topic; --list, --describe and --clean default to all"},
                {"--partitions", "N", &partitions_,
                 "How many partitions it is to have (default 1)"},
                {"--replication-factor", "N", &replication_factor_,
                 "How many copies (default 1, or Kafka's)"},
                {"--replica-assignment", "1:2,2:3", &assignment_text_,
                 "Each partition's brokers, its preferred leader first"},
                {"--config", "NAME=VALUE", &configs_, "A topic setting; may repeat"},
                {"--delete-config", "NAME", &deleted_configs_,
                 "Return a setting to its default; may repeat"},
                {"--if-exists", "", &if_exists_, "Do nothing if the topic is missing"},
                {"--if-not-exists", "", &if_not_exists_,
                 "Do nothing if the topic is there already"},
                {"--under-replicated-partitions", "", &filter_.under_replicated,
                 "Describe only partitions with a replica out of sync"},
                {"--under-min-isr-partitions", "", &filter_.under_min_in_sync,
                 "... or with fewer in sync than min.insync.replicas"},
                {"--at-min-isr-partitions", "", &filter_.at_min_in_sync,
                 "... or with just that many"},
                {"--unavailable-partitions", "", &filter_.unavailable, "... or with no leader"},
                {"--topics-with-overrides", "", &with_overrides_,
                 "Describe only topics that have a setting, without their partitions"},
                {"--exclude-internal", "", &exclude_internal_, "Leave out Kafka's own topics"},
                format_.flag(),
            },
        .details = kTopicsDetails,
    };
  }

  absl::Status Prepare() override {
    INLOG_RETURN_IF_ERROR(target_.Check());
    if (clean_ && target_.is_kafka()) return Invalid("Kafka cannot be told to --clean");
    const bool changes = partitions_ || !configs_.empty() || !deleted_configs_.empty();
    INLOG_RETURN_IF_ERROR(FirstMistake({
        {CountGiven(create_, list_, describe_, alter_, delete_, clean_) != 1,
         "give exactly one of --create, --list, --describe, --alter, --delete and --clean"},
        {format_.json() && !list_ && !describe_, "--format json needs --list or --describe"},
        {!topic_ && (create_ || alter_ || delete_), "--topic is required"},
        {alter_ && !changes, "--alter needs --partitions, --config or --delete-config"},
        {partitions_ && !create_ && !alter_, "--partitions needs --create or --alter"},
        {!configs_.empty() && !create_ && !alter_, "--config needs --create or --alter"},
        {!deleted_configs_.empty() && !alter_, "--delete-config needs --alter"},
        {replication_factor_ && !create_, "--replication-factor needs --create"},
        {if_not_exists_ && !create_, "--if-not-exists needs --create"},
        {if_exists_ && (create_ || list_), "--if-exists needs --describe, --alter or --delete"},
        {assignment_text_ && !create_, "--replica-assignment needs --create"},
        {assignment_text_ && (partitions_ || replication_factor_),
         "--replica-assignment takes the place of --partitions and --replication-factor"},
        {(filter_.any() || with_overrides_) && !describe_,
         "a filter such as --under-replicated-partitions needs --describe"},
    }));
    if (assignment_text_) {
      INLOG_ASSIGN_OR_RETURN(assignment_, ParseAssignment(*assignment_text_));
    }
    absl::StatusOr<Settings> settings = ParsePairs(configs_);
    if (settings.ok()) settings_ = *settings;
    return settings.status();
  }

  absl::Status Run(Session& session) override {
    INLOG_ASSIGN_OR_RETURN(Cluster* const cluster, Open(session));
    absl::Status status =
        clean_ ? static_cast<Engine*>(cluster)->Clean(topic_.value_or("")) : Act(*cluster);
    return if_exists_ && ReasonOf(status) == Reason::kUnknownTopic ? absl::OkStatus() : status;
  }

 private:
  absl::StatusOr<Cluster*> Open(Session& session) const {
    if (list_ || describe_) return target_.OpenForReading(session);
    if (!create_ || target_.is_kafka()) return target_.Open(session);
    // A topic that cannot be created must not leave a new directory behind.
    INLOG_RETURN_IF_ERROR(ValidateTopicSpec(Spec()));
    const auto on_broker_1 = [](const auto& replicas) { return replicas == std::vector{1}; };
    if (replication_factor_.value_or(1) == 1 && std::ranges::all_of(assignment_, on_broker_1)) {
      return target_.Open(session, IfMissing::kCreate);
    }
    absl::StatusOr<Cluster*> cluster = target_.Open(session);
    if (ReasonOf(cluster.status()) != Reason::kNotFound) return cluster;
    return Invalid(
        "%s; a new directory has 1 broker, and 'inlog init --brokers N' makes one with more",
        cluster.status().message());
  }

  TopicSpec Spec() const {
    return {.name = *topic_,
            .partitions = partitions_.value_or(1),
            .replication_factor = replication_factor_.value_or(-1),
            .settings = settings_,
            .replica_assignment = assignment_};
  }

  absl::Status Act(Cluster& cluster) const {
    Admin& admin = cluster.admin();
    if (create_) return Create(admin);
    if (list_) return List(admin);
    if (describe_) return Describe(admin);
    if (alter_) return Alter(cluster);
    return admin.DeleteTopic(*topic_);
  }

  absl::Status Create(Admin& admin) const {
    if (if_not_exists_ && admin.DescribeTopic(*topic_).ok()) return absl::OkStatus();
    INLOG_RETURN_IF_ERROR(admin.CreateTopic(Spec()));
    return Print(absl::StrFormat("Created topic %s.\n", *topic_));
  }

  bool Excludes(const std::string& topic) const {
    return exclude_internal_ && (topic == "__consumer_offsets" || topic == "__transaction_state" ||
                                 topic == "__share_group_state");
  }

  absl::Status List(Admin& admin) const {
    INLOG_ASSIGN_OR_RETURN(const std::vector<std::string> names, admin.ListTopics());
    Table table({"TOPIC"});
    std::string text;
    for (const std::string& name : names) {
      if ((topic_ && name != *topic_) || Excludes(name)) continue;
      table.Add({name});
      text += name + "\n";
    }
    return table.PrintJsonOr(text, format_);
  }

  absl::Status Describe(Admin& admin) const {
    INLOG_ASSIGN_OR_RETURN(const auto topics, DescribeTopics(admin, topic_));
    Table table({"TOPIC", "TOPIC-ID", "PARTITION", "LEADER", "REPLICAS", "ISR", "ELR",
                 "START-OFFSET", "END-OFFSET", "SIZE-BYTES", "CONFIGS"});
    std::string text;
    for (const TopicDescription& topic : topics) {
      if (Excludes(topic.name) || (with_overrides_ && topic.settings.empty())) continue;
      if (!filter_.any() || with_overrides_) text += FormatTopic(topic);
      for (const PartitionDescription& each : topic.partitions) {
        if (!filter_.Passes(topic, each)) continue;
        if (filter_.any() || !with_overrides_) text += FormatPartition(topic.name, each);
        const auto if_online = [&each](int64_t number) {
          return each.leader ? Cell(number) : Cell();
        };
        table.Add({topic.name, topic.id.ToString(), each.partition, OrUnknown(each.leader),
                   each.replicas, each.in_sync, each.eligible, if_online(each.offsets.start),
                   if_online(each.offsets.end), if_online(static_cast<int64_t>(each.size_bytes)),
                   topic.settings});
      }
    }
    return table.PrintJsonOr(text, format_);
  }

  absl::Status Alter(Cluster& cluster) const {
    Admin& admin = cluster.admin();
    const absl::StatusOr<TopicDescription> topic = admin.DescribeTopic(*topic_);
    if (topic.ok() && partitions_ && *partitions_ <= std::ssize(topic->partitions)) {
      return admin.AddPartitions(*topic_, *partitions_);  // This fails, and explains why.
    }
    if (partitions_ && settings_.contains("key.index"))
      return Invalid("change key.index and --partitions in separate commands");
    // Change the settings first, so that an error in them adds no partitions, which cannot be
    // removed.
    const bool has_settings = !settings_.empty() || !deleted_configs_.empty();
    if (has_settings) {
      INLOG_RETURN_IF_ERROR(admin.AlterTopic(*topic_, settings_, deleted_configs_));
      if (settings_.contains("key.index")) INLOG_RETURN_IF_ERROR(AwaitKeyIndex(cluster, *topic_));
      INLOG_RETURN_IF_ERROR(
          Print(absl::StrFormat("Completed updating config for topic %s.\n", *topic_)));
    }
    return partitions_ ? admin.AddPartitions(*topic_, *partitions_) : absl::OkStatus();
  }

  Target target_;
  bool create_ = false;
  bool list_ = false;
  bool describe_ = false;
  bool alter_ = false;
  bool delete_ = false;
  bool clean_ = false;
  std::optional<std::string> topic_;
  std::optional<int32_t> partitions_;
  std::optional<int32_t> replication_factor_;
  std::vector<std::string> configs_;
  std::vector<std::string> deleted_configs_;
  bool if_exists_ = false;
  bool if_not_exists_ = false;
  bool with_overrides_ = false;
  bool exclude_internal_ = false;
  std::optional<std::string> assignment_text_;
  Filter filter_;
  Format format_;

  Assignment assignment_;
  Settings settings_;
};

}  // namespace

std::unique_ptr<Command> NewTopicsCommand() { return std::make_unique<TopicsCommand>(); }

}  // namespace inlog::cli
