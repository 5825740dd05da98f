#include <algorithm>
#include <limits>
#include <span>
#include <utility>

#include "absl/strings/numbers.h"
#include "absl/strings/str_format.h"
#include "cli/command.h"
#include "cli/console.h"
#include "cli/interrupt.h"
#include "cli/record_printer.h"
#include "inlog/status.h"

namespace inlog::cli {
namespace {

constexpr char kDetails[] = R"(Properties, with their defaults:
  print.timestamp=false  print.partition=false  print.offset=false
  print.headers=false    print.key=false        print.value=true
  key.separator=<TAB>    line.separator=<LF>    headers.separator=,  null.literal=null

Examples:
  inlog consume --dir data --topic orders --from-beginning --timeout-ms 0
  inlog consume --dir data --topic orders --group billing --from-beginning --max-messages 10
  inlog consume --dir data --topic orders --partition 0 --offset 42 --property print.key=true)";

// How soon an idle consumer notices an interrupt, or that its reader has gone.
constexpr absl::Duration kPollSlice = absl::Milliseconds(100);
constexpr absl::Duration kCommitInterval = absl::Seconds(1);

struct Limits {
  int64_t records = 0;
  absl::Duration idle{};
};

// Prints what a consumer polls. Its positions are never committed ahead of the output.
class Download {
 public:
  Download(Consumer& consumer, Scheduler& clock, RecordPrinter& printer, bool commits)
      : consumer_(consumer), clock_(clock), printer_(printer), commits_(commits) {}

  absl::Status Run(const Limits& limits) {
    absl::Status status = PrintAll(limits);
    if (absl::Status committed = Commit(); !committed.ok()) {
      if (!status.ok()) PrintError(status);
      status = std::move(committed);
    }
    PrintNote(absl::StrFormat("Processed a total of %d messages", printed_));
    return status;
  }

 private:
  absl::Status PrintAll(const Limits& limits) {
    Instant give_up = clock_.Now() + limits.idle;
    Instant next_commit = clock_.Now() + kCommitInterval;
    while (printed_ < limits.records && !Interrupted()) {
      const absl::StatusOr<Records> records =
          consumer_.Poll(std::clamp(give_up - clock_.Now(), absl::ZeroDuration(), kPollSlice));
      if (ReasonOf(records.status()) == Reason::kOffsetOutOfRange) {
        PrintError(records.status());
        continue;
      }
      if (!records.ok()) return records.status();
      if (records->empty()) {
        if (clock_.Now() >= give_up) break;
        if (absl::Status open = CheckOutput(); !open.ok()) return open;
      } else {
        absl::Status printed = Print(*records, static_cast<size_t>(limits.records - printed_));
        if (!printed.ok()) return printed;
        give_up = clock_.Now() + limits.idle;
      }
      if (uncommitted_ && clock_.Now() >= next_commit) {
        if (absl::Status committed = Commit(); !committed.ok()) return committed;
        next_commit = clock_.Now() + kCommitInterval;
      }
    }
    return absl::OkStatus();
  }

  absl::Status Print(std::span<const RecordView> records, size_t count_max) {
    RecordPrinter::Printed printed =
        printer_.Print(records.first(std::min(records.size(), count_max)));
    printed_ += static_cast<int64_t>(printed.count);
    uncommitted_ = true;
    if (absl::Status rewound = PutBack(records.subspan(printed.count)); !rewound.ok()) {
      commits_ = false;  // The positions are past records that nobody has seen.
      return rewound;
    }
    return std::move(printed.status);
  }

  // Moves each partition back to its first record among `records`.
  absl::Status PutBack(std::span<const RecordView> records) {
    const RecordView* first = nullptr;
    for (const RecordView& record : records) {
      if (first && first->partition == record.partition && first->topic == record.topic) continue;
      first = &record;
      absl::Status moved = consumer_.Seek(record.topic_partition(), record.offset);
      if (!moved.ok()) return moved;
    }
    return absl::OkStatus();
  }

  absl::Status Commit() {
    uncommitted_ = false;
    return commits_ ? consumer_.Commit() : absl::OkStatus();
  }

  Consumer& consumer_;
  Scheduler& clock_;
  RecordPrinter& printer_;
  bool commits_;
  // At first it is the starting positions, without which a new group would start at the end again.
  bool uncommitted_ = true;
  int64_t printed_ = 0;
};

class ConsumeCommand final : public Command {
 public:
  Usage usage() override {
    return {
        .name = "consume",
        .summary = "Print a topic's records, a line each",
        .flags =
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
                {"--property,--formatter-property", "NAME=VALUE", &properties_,
                 "How to print a record; may repeat"},
            },
        .details = kDetails,
    };
  }

  absl::Status Prepare() override {
    if (Offset number = 0; offset_ && absl::SimpleAtoi(*offset_, &number) && number >= 0) {
      start_offset_ = number;
    }
    printer_ = RecordPrinter::Create(properties_);
    if (!printer_.ok()) return printer_.status();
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
    const absl::StatusOr<Engine*> engine = session.Open(*directory_);
    if (!engine.ok()) return engine.status();
    const absl::StatusOr<std::unique_ptr<Consumer>> consumer = (*engine)->NewConsumer(Options());
    if (!consumer.ok()) return consumer.status();
    Admin& admin = (*engine)->admin();
    absl::Status status = topic_ ? JoinTopic(admin, **consumer) : JoinPattern(admin, **consumer);
    if (!status.ok()) return status;

    status = Download(**consumer, (*engine)->runtime(), *printer_, group_.has_value())
                 .Run({.records = max_messages_.value_or(std::numeric_limits<int64_t>::max()),
                       .idle = timeout_ms_ ? absl::Milliseconds(*timeout_ms_)
                                           : absl::InfiniteDuration()});
    status.Update((*consumer)->Close());
    return status;
  }

 private:
  ConsumerOptions Options() const {
    const bool earliest = from_beginning_ || offset_ == "earliest";
    return {
        // A pattern takes a group. This one commits nothing, and so leaves no trace.
        .group = group_.value_or(include_ ? "__console-consumer" : ""),
        .start_from = earliest ? StartFrom::kEarliest : StartFrom::kLatest,
        .max_poll_records = 2000,
        .max_poll_bytes = size_t{1} << 20,
        .client_id = "console-consumer",
        // A pager may hold up the output for any length of time.
        .max_poll_interval = absl::InfiniteDuration(),
    };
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
    const absl::StatusOr<std::vector<std::string>> names = admin.ListTopics();
    if (!names.ok()) return names.status();
    for (const std::string& name : *names) {
      const absl::StatusOr<TopicDescription> topic = admin.DescribeTopic(name);
      if (!topic.ok()) return topic.status();
      printer_->AddTopic(*topic);
    }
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
  std::vector<std::string> properties_;

  std::optional<Offset> start_offset_;
  absl::StatusOr<RecordPrinter> printer_;
};

}  // namespace

std::unique_ptr<Command> NewConsumeCommand() { return std::make_unique<ConsumeCommand>(); }

}  // namespace inlog::cli
