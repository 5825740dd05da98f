#include <utility>

#include "absl/strings/numbers.h"
#include "absl/strings/str_format.h"
#include "cli/cluster_view.h"
#include "cli/command.h"
#include "cli/console.h"
#include "cli/download.h"
#include "cli/properties.h"
#include "cli/record_printer.h"

namespace inlog::cli {
namespace {

constexpr char kDetails[] = R"(Properties, with their defaults:
  print.timestamp=false  print.partition=false  print.offset=false  print.epoch=false
  print.headers=false    print.key=false        print.value=true
  key.separator=<TAB>    line.separator=<LF>    headers.separator=,  null.literal=null

Consumer properties: auto.offset.reset, client.id, group.id, group.instance.id, max.poll.records

Examples:
  inlog consume --dir data --topic orders --from-beginning --timeout-ms 0
  inlog consume --dir data --topic orders --group billing --from-beginning --max-messages 10
  inlog consume --dir data --topic orders --from-beginning --format jsonl --encoding base64
  inlog consume --dir data --topic orders --partition 0 --offset 42 --property print.key=true)";

class ConsumeCommand final : public Command {
 public:
  Usage usage() override {
    return {
        .name = "consume",
        .summary = "Print a topic's records, a line each",
        .flags = Joined(
            {
                DirectoryFlag(directory_),
                {"--topic", "NAME", &topic_, "The topic"},
                {"--include", "REGEX", &include_, "Or every topic whose whole name matches"},
                {"--group", "NAME", &group_,
                 "Resume where this group stopped, and commit what is printed"},
                {"--from-beginning", "", &from_beginning_,
                 "With nothing committed, start at the first record, not the end"},
                {"--partition", "N", &partition_, "Read only this partition, without a group"},
                {"--offset", "OFFSET", &offset_,
                 "Where in it to start: a number, earliest or latest"},
                {"--max-messages", "N", &max_messages_, "Stop after this many records"},
                {"--timeout-ms", "MS", &timeout_ms_,
                 "Stop when no record comes for this long; 0 stops at the end"},
                {"--skip-message-on-error", "", &skip_errors_,
                 "Name records that are damaged or do not fit the encoding, and go on"},
                {"--consumer-property,--command-property", "NAME=VALUE", &consumer_properties_,
                 "A consumer setting under Kafka's name; may repeat"},
            },
            format_.flags("--property,--formatter-property")),
        .details = kDetails,
    };
  }

  absl::Status Prepare() override {
    if (Offset number = 0; offset_ && absl::SimpleAtoi(*offset_, &number) && number >= 0) {
      start_offset_ = number;
    }
    printer_ = RecordPrinter::Create(format_);
    CLI_RETURN_IF_ERROR(printer_.status());
    CLI_RETURN_IF_ERROR(PrepareConsumer());
    return FirstMistake({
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
    CLI_ASSIGN_OR_RETURN(Engine* const engine, session.Open(*directory_));
    CLI_ASSIGN_OR_RETURN(const std::unique_ptr<Consumer> consumer, engine->NewConsumer(options_));
    Admin& admin = engine->admin();
    CLI_RETURN_IF_ERROR(topic_ ? JoinTopic(admin, *consumer) : JoinPattern(admin, *consumer));

    Download::Options limits = {.commits = group_.has_value(), .skips_errors = skip_errors_};
    if (max_messages_) limits.records_max = *max_messages_;
    // While the shell runs this command, nobody can write to its engine.
    if (session.Holds(*directory_)) limits.idle_max = absl::ZeroDuration();
    if (timeout_ms_) limits.idle_max = absl::Milliseconds(*timeout_ms_);
    Download download(*consumer, engine->runtime(), *printer_, session.warnings(), limits);
    absl::Status status = download.Run();
    PrintNote(absl::StrFormat("Processed a total of %d messages", download.printed()));
    status.Update(consumer->Close());
    return status;
  }

 private:
  absl::Status PrepareConsumer() {
    std::string reset = from_beginning_ || offset_ == "earliest" ? "earliest" : "latest";
    std::optional<std::string> group;
    std::optional<int64_t> poll_records;
    CLI_RETURN_IF_ERROR(
        SetProperties(consumer_properties_, {{"auto.offset.reset", &reset},
                                             {"client.id", &options_.client_id},
                                             {"group.id", &group},
                                             {"group.instance.id", &options_.instance_id},
                                             {"max.poll.records", &poll_records}}));
    CLI_RETURN_IF_ERROR(FirstMistake({
        {group && group_ && group != group_, "--group and group.id differ"},
        {reset != "earliest" && reset != "latest" && reset != "none",
         "auto.offset.reset is earliest, latest or none"},
        {from_beginning_ && reset != "earliest", "--from-beginning and auto.offset.reset differ"},
    }));
    if (group) group_ = group;
    // A pattern takes a group. This one commits nothing, and so leaves no trace.
    options_.group = group_.value_or(include_ ? "__console-consumer" : "");
    if (reset == "latest") options_.start_from = StartFrom::kLatest;
    if (reset == "none") options_.start_from = StartFrom::kNowhere;
    if (poll_records) options_.max_poll_records = static_cast<size_t>(*poll_records);
    return absl::OkStatus();
  }

  absl::Status JoinTopic(Admin& admin, Consumer& consumer) {
    const absl::StatusOr<TopicDescription> topic = admin.DescribeTopic(*topic_);
    if (!topic.ok()) return topic.status();
    printer_->AddTopic(*topic);
    if (group_) return consumer.Subscribe({*topic_});
    if (partition_) {
      const TopicPartition partition = {*topic_, *partition_};
      absl::Status assigned = consumer.Assign({partition});
      return assigned.ok() && start_offset_ ? consumer.Seek(partition, *start_offset_) : assigned;
    }
    std::vector<TopicPartition> all;
    all.reserve(topic->partitions.size());
    for (const PartitionDescription& each : topic->partitions)
      all.push_back({*topic_, each.partition});
    return consumer.Assign(std::move(all));
  }

  absl::Status JoinPattern(Admin& admin, Consumer& consumer) {
    CLI_ASSIGN_OR_RETURN(const auto topics, DescribeTopics(admin));
    for (const TopicDescription& topic : topics) printer_->AddTopic(topic);
    return consumer.SubscribePattern(*include_);
  }

  std::optional<std::string> directory_;
  std::optional<std::string> topic_;
  std::optional<std::string> include_;
  std::optional<std::string> group_;
  bool from_beginning_ = false;
  std::optional<int32_t> partition_;
  std::optional<std::string> offset_;
  std::optional<int64_t> max_messages_;
  std::optional<int64_t> timeout_ms_;
  bool skip_errors_ = false;
  std::vector<std::string> consumer_properties_;
  LineFormat format_;

  ConsumerOptions options_ = DownloadConsumerOptions();
  std::optional<Offset> start_offset_;
  absl::StatusOr<RecordPrinter> printer_;
};

}  // namespace

std::unique_ptr<Command> NewConsumeCommand() { return std::make_unique<ConsumeCommand>(); }

}  // namespace inlog::cli
