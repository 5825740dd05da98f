#include <utility>

#include "absl/strings/numbers.h"
#include "absl/strings/str_format.h"
#include "cli/cluster_view.h"
#include "cli/command.h"
#include "cli/console.h"
#include "cli/download.h"
#include "cli/kafka_backlog.h"
#include "cli/properties.h"
#include "cli/record_printer.h"
#include "cli/target.h"
#include "cli/topic_assigner.h"
#include "inlog/status.h"

namespace inlog::cli {
namespace {

constexpr char kConsumeDetails[] = R"(Properties, with their defaults:
  print.timestamp=false  print.partition=false  print.offset=false  print.epoch=false
  print.headers=false    print.key=false        print.value=true
  key.separator=<TAB>    line.separator=<LF>    headers.separator=,  null.literal=null
  key.deserializer=string  value.deserializer=string  headers.deserializer=string

Consumer properties: auto.offset.reset, client.id, group.id, group.instance.id,
  isolation.level, max.poll.records

Examples:
  inlog consume --dir data --topic orders --from-beginning --timeout-ms 0
  inlog consume --dir data --topic orders --group billing --from-beginning --max-messages 10
  inlog consume --dir data --topic orders --from-beginning --format jsonl --encoding base64
  inlog consume --dir data --topic orders --key o-17
  inlog consume --dir data --topic orders --last 10 --format csv
  inlog consume --dir data --topic orders --from-time 2025-01-31T09:00 --to-time 2025-01-31T10:00
  inlog consume --dir data --topic counts --from-time 30min --value-deserializer long
  inlog consume --dir data --topic orders --partition 0 --offset 42 --property print.key=true)";

// Checks that the partitions are online. Otherwise, getting no records would not prove that there
// are none.
absl::Status CheckOnline(Admin& admin, Consumer& consumer) {
  const std::vector<TopicPartition> held = consumer.assignment();
  INLOG_ASSIGN_OR_RETURN(const auto described, DescribePartitions(admin, held));
  std::vector<TopicPartition> offline;
  for (size_t i = 0; i < held.size(); ++i) {
    if (!described[i].leader) offline.push_back(held[i]);
  }
  if (offline.empty()) return absl::OkStatus();
  return absl::UnavailableError(
      absl::StrFormat("records may be missing: %d of %d partitions are offline, such as %s",
                      offline.size(), held.size(), offline.front().ToString()));
}

absl::StatusOr<bool> IsStable(Admin& admin, const std::string& name) {
  const absl::StatusOr<GroupDescription> group = admin.DescribeGroup(name);
  // The holder has died, and this member has not joined again yet.
  if (ReasonOf(group.status()) == Reason::kUnknownGroup) return false;
  INLOG_RETURN_IF_ERROR(group.status());
  return group->state == GroupState::kStable;
}

class ConsumeCommand final : public Command {
 public:
  Usage usage() override {
    return {
        .name = "consume",
        .summary = "Print a topic's records, a line each",
        .flags = Joined(
            {
                target_.directory_flag(),
                target_.servers_flag(),
                target_.config_flag(),
                {"--topic", "NAME", &topic_, "The topic"},
                {"--include", "REGEX", &include_, "Or every topic whose whole name matches"},
                {"--group", "NAME", &group_,
                 "Resume where this group stopped, and commit what is printed"},
                {"--from-beginning", "", &from_beginning_,
                 "With nothing committed, start at the first record, not the end"},
                {"--partition", "N", &partition_, "Read only this partition, without a group"},
                {"--offset", "OFFSET", &offset_,
                 "Where in it to start: a number, earliest or latest"},
                {"--key", "KEY", &key_,
                 "Only this key's records, oldest first; --timeout-ms waits for more"},
                {"--max-messages", "N", &max_messages_, "Stop after this many records"},
                {"--timeout-ms", "MS", &timeout_ms_,
                 "Stop when no record comes for this long; 0 stops at the end"},
                {"--isolation-level", "LEVEL", &isolation_,
                 "read_committed (default) or read_uncommitted"},
                {"--skip-message-on-error", "", &skip_errors_,
                 "Name records that are damaged or cannot be decoded, and go on"},
                {"--consumer-property,--command-property", "NAME=VALUE", &consumer_properties_,
                 "A consumer setting under Kafka's name; may repeat"},
            },
            Joined(search_.flags(), Joined(FormatFlags(format_, "--property,--formatter-property"),
                                           PrintFlags(print_options_)))),
        .details = kConsumeDetails,
    };
  }

  absl::Status Prepare() override {
    INLOG_RETURN_IF_ERROR(target_.Check());
    if (Offset number = 0; offset_ && absl::SimpleAtoi(*offset_, &number) && number >= 0) {
      start_offset_ = number;
    }
    printer_ = RecordPrinter::Create(format_, print_options_);
    INLOG_RETURN_IF_ERROR(printer_.status());
    INLOG_RETURN_IF_ERROR(PrepareConsumer());
    INLOG_RETURN_IF_ERROR(search_.Prepare());
    if (key_) {
      INLOG_ASSIGN_OR_RETURN(key_, printer_->deserializers().ParseKey(*key_));
    }
    return FirstMistake({
        {key_ && (group_ || !topic_), "--key needs --topic, and cannot go with --group"},
        {search_.used() && group_,
         "--last, --from-time and --to-time cannot go with --group; to move a group, use "
         "'inlog groups --reset-offsets'"},
        {search_.chooses_start() && offset_, "--offset cannot go with --last or --from-time"},
        {topic_.has_value() == include_.has_value(), "give exactly one of --topic and --include"},
        {partition_ && !topic_, "--partition needs --topic"},
        {partition_ && group_, "--partition cannot go with --group"},
        {offset_ && !partition_, "--offset needs --partition"},
        {offset_ && from_beginning_, "--offset cannot go with --from-beginning"},
        {offset_ && !start_offset_ && offset_ != "earliest" && offset_ != "latest",
         "--offset takes earliest, latest or a whole number from 0"},
    });
  }

  absl::Status Run(Session& session) override {
    INLOG_ASSIGN_OR_RETURN(Cluster* const cluster,
                           group_ ? target_.Open(session) : target_.OpenReadOnly(session, topic_));
    INLOG_ASSIGN_OR_RETURN(const std::unique_ptr<Consumer> consumer,
                           cluster->NewConsumer(options_));
    if (key_) INLOG_RETURN_IF_ERROR(SelectKey(*cluster));
    TopicAssigner assigner(*cluster, *consumer, *printer_);
    Download::Options limits = Limits(session, cluster->admin(), assigner);
    KafkaBacklog backlog(cluster->admin(), *consumer, options_, topic_, include_);
    if (target_.is_kafka()) {
      limits.is_stable = [&] { return backlog.IsRead(); };
      // Kafka waits 45 seconds for a member that has died.
      limits.rebalance_max = absl::Minutes(1);
      limits.unstable_reason = "Kafka has not delivered them, or the group is still rebalancing";
    }
    Download download(*consumer, cluster->runtime(), *printer_, session.warnings(), limits);
    if (limits.assigner == nullptr) {
      INLOG_RETURN_IF_ERROR(Join(cluster->admin(), *consumer, download.callbacks()));
    } else {
      INLOG_RETURN_IF_ERROR(topic_ ? assigner.FollowTopic(*topic_)
                                   : assigner.FollowPattern(*include_));
    }
    if (search_.used()) INLOG_RETURN_IF_ERROR(search_.Start(*consumer, /*seeks=*/!offset_));
    if (limits.idle_max == absl::InfiniteDuration()) {
      const absl::Status online = CheckOnline(cluster->admin(), *consumer);
      if (!online.ok()) PrintNote("inlog: warning: " + std::string(online.message()));
    }
    INLOG_RETURN_IF_ERROR(printer_->Begin());
    absl::Status status = download.Run();
    if (status.ok() && download.ran_dry()) status = CheckOnline(cluster->admin(), *consumer);
    if (!IsBrokenPipe(status))
      PrintNote(absl::StrFormat("Processed a total of %d messages", download.printed()));
    status.Update(consumer->Close());
    return status;
  }

 private:
  // Uses the key index if the topic has one. All partitions are searched, because producers differ
  // in where they put a key, and a topic can have grown.
  absl::Status SelectKey(Cluster& cluster) {
    INLOG_ASSIGN_OR_RETURN(TopicDescription topic, cluster.admin().DescribeTopic(*topic_));
    // The index leaves out aborted records.
    const bool indexed = topic.effective_settings["key.index"] == "true" &&
                         options_.isolation == Isolation::kReadCommitted;
    search_.SelectKey(*key_, indexed ? &cluster : nullptr, /*follows=*/timeout_ms_ > 0);
    return absl::OkStatus();
  }

  Download::Options Limits(const Session& session, Admin& admin, TopicAssigner& assigner) {
    Download::Options limits = {.commits = group_.has_value(), .skips_errors = skip_errors_};
    if (!group_ && !partition_) limits.assigner = &assigner;
    if (search_.used()) limits.search = &search_;
    if (max_messages_) limits.records_max = *max_messages_;
    // In the shell, the next command and the shell's own members have to wait for this command.
    if (session.Holds(target_.directory())) {
      limits.idle_max = absl::ZeroDuration();
    } else if (group_ && !target_.is_kafka()) {
      limits.is_stable = [&admin, group = *group_] { return IsStable(admin, group); };
      limits.rebalance_max = session.wait().value_or(limits.rebalance_max);
    }
    if (timeout_ms_) limits.idle_max = absl::Milliseconds(*timeout_ms_);
    return limits;
  }

  absl::Status PrepareConsumer() {
    std::string reset = from_beginning_ || offset_ == "earliest" ? "earliest" : "latest";
    std::optional<std::string> group;
    std::optional<int64_t> poll_records;
    INLOG_RETURN_IF_ERROR(
        SetProperties(consumer_properties_, {{"auto.offset.reset", &reset},
                                             {"client.id", &options_.client_id},
                                             {"group.id", &group},
                                             {"group.instance.id", &options_.instance_id},
                                             {"isolation.level", &isolation_},
                                             {"max.poll.records", &poll_records}}));
    INLOG_RETURN_IF_ERROR(FirstMistake({
        {group && group_ && group != group_, "--group and group.id differ"},
        {reset != "earliest" && reset != "latest" && reset != "none",
         "auto.offset.reset is earliest, latest or none"},
        {isolation_ && isolation_ != "read_committed" && isolation_ != "read_uncommitted",
         "the isolation level is read_committed or read_uncommitted"},
        {from_beginning_ && reset != "earliest", "--from-beginning and auto.offset.reset differ"},
    }));
    if (group) group_ = group;
    options_.group = group_.value_or("");
    if (reset == "latest") options_.start_from = StartFrom::kLatest;
    if (reset == "none") options_.start_from = StartFrom::kNowhere;
    if (isolation_ == "read_uncommitted") options_.isolation = Isolation::kReadUncommitted;
    if (poll_records) options_.max_poll_records = static_cast<size_t>(*poll_records);
    return absl::OkStatus();
  }

  absl::Status Join(Admin& admin, Consumer& consumer, const RebalanceCallbacks& callbacks) {
    INLOG_ASSIGN_OR_RETURN(const auto topics, DescribeTopics(admin, topic_));
    for (const TopicDescription& topic : topics) printer_->AddTopic(topic);
    if (include_) return consumer.SubscribePattern(*include_, callbacks);
    if (group_) return consumer.Subscribe({*topic_}, callbacks);
    const TopicPartition partition = {*topic_, *partition_};
    INLOG_RETURN_IF_ERROR(consumer.Assign({partition}));
    return start_offset_ ? consumer.Seek(partition, *start_offset_) : absl::OkStatus();
  }

  Target target_;
  std::optional<std::string> topic_;
  std::optional<std::string> include_;
  std::optional<std::string> group_;
  bool from_beginning_ = false;
  std::optional<int32_t> partition_;
  std::optional<std::string> offset_;
  std::optional<std::string> key_;
  std::optional<int64_t> max_messages_;
  std::optional<int64_t> timeout_ms_;
  std::optional<std::string> isolation_;
  bool skip_errors_ = false;
  std::vector<std::string> consumer_properties_;
  RecordSearch search_;
  LineFormat format_;
  text::PrintOptions print_options_;

  ConsumerOptions options_ = DownloadConsumerOptions();
  std::optional<Offset> start_offset_;
  absl::StatusOr<RecordPrinter> printer_;
};

}  // namespace

std::unique_ptr<Command> NewConsumeCommand() { return std::make_unique<ConsumeCommand>(); }

}  // namespace inlog::cli
