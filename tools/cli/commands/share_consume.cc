#include <algorithm>

#include "absl/strings/str_format.h"
#include "cli/command.h"
#include "cli/console.h"
#include "cli/interrupt.h"
#include "cli/properties.h"
#include "cli/record_printer.h"
#include "cli/target.h"
#include "inlog/status.h"

namespace inlog::cli {
namespace {

constexpr char kShareConsumeDetails[] = R"(The properties are those of 'inlog consume'.
Consumer properties: client.id, group.id, max.poll.records

A new group starts at the first record. A group that exists keeps its settings.

Examples:
  inlog share-consume --dir data --topic jobs --group workers --timeout-ms 0
  inlog share-consume --dir data --topic jobs --group workers --max-messages 1 --release)";

class ShareConsumeCommand final : public Command {
 public:
  Usage usage() override {
    return {
        .name = "share-consume",
        .summary = "Print and acknowledge records as a member of a share group",
        .flags = Joined(
            {
                target_.directory_flag(),
                target_.servers_flag(),
                target_.config_flag(),
                {"--topic", "NAME", &topic_, "The topic", /*required=*/true},
                {"--group", "NAME", &group_, "The share group (default console-share-consumer)"},
                {"--release", "", &release_, "Release each record, and do not accept it"},
                {"--reject", "", &reject_, "Reject each record"},
                {"--reject-message-on-error", "", &rejects_unfit_,
                 "Reject a record that cannot be decoded, and go on"},
                {"--max-messages", "N", &max_messages_, "Stop after this many records"},
                {"--timeout-ms", "MS", &timeout_ms_,
                 "Stop when no record comes for this long; 0 stops at the end"},
                {"--command-property", "NAME=VALUE", &consumer_properties_,
                 "A consumer setting under Kafka's name; may repeat"},
            },
            Joined(FormatFlags(format_, "--formatter-property,--property"),
                   PrintFlags(print_options_))),
        .details = kShareConsumeDetails,
    };
  }

  absl::Status Prepare() override {
    INLOG_RETURN_IF_ERROR(target_.Check());
    printer_ = RecordPrinter::Create(format_, print_options_);
    INLOG_RETURN_IF_ERROR(printer_.status());
    std::optional<std::string> group;
    INLOG_RETURN_IF_ERROR(
        SetProperties(consumer_properties_, {{"client.id", &options_.client_id},
                                             {"group.id", &group},
                                             {"max.poll.records", &poll_records_}}));
    options_.group = group_.value_or(group.value_or("console-share-consumer"));
    return FirstMistake({
        {group && group != options_.group, "--group and group.id differ"},
        {release_ && reject_, "--release cannot go with --reject"},
        {poll_records_ && *poll_records_ < 1, "max.poll.records must be at least 1"},
    });
  }

  absl::Status Run(Session& session) override {
    INLOG_ASSIGN_OR_RETURN(Cluster* const cluster, target_.Open(session));
    // A member's settings replace the group's, so this one must not bring the defaults.
    const auto group = cluster->admin().DescribeShareGroup(options_.group);
    if (ReasonOf(group.status()) != Reason::kUnknownGroup) INLOG_RETURN_IF_ERROR(group.status());
    if (group.ok()) options_.settings = group->settings;
    INLOG_ASSIGN_OR_RETURN(const TopicDescription topic, cluster->admin().DescribeTopic(*topic_));
    printer_->AddTopic(topic);
    INLOG_ASSIGN_OR_RETURN(const std::unique_ptr<ShareConsumer> consumer,
                           cluster->NewShareConsumer(options_));
    INLOG_RETURN_IF_ERROR(consumer->Subscribe({*topic_}));
    INLOG_RETURN_IF_ERROR(printer_->Begin());

    // In the shell, the next command has to wait for this one.
    absl::Duration idle_max =
        session.Holds(target_.directory()) ? absl::ZeroDuration() : absl::InfiniteDuration();
    if (timeout_ms_) idle_max = absl::Milliseconds(*timeout_ms_);
    absl::Status status = PrintAll(*consumer, cluster->runtime(), session.warnings(), idle_max);
    if (!IsBrokenPipe(status))
      PrintNote(absl::StrFormat("Processed a total of %d messages", processed_));
    status.Update(consumer->Close());
    return status;
  }

 private:
  absl::Status PrintAll(ShareConsumer& consumer, Scheduler& clock, Warnings& warnings,
                        absl::Duration idle_max) {
    // How soon an idle consumer notices an interrupt, or that its reader has gone.
    constexpr absl::Duration kPollSlice = absl::Milliseconds(100);
    const int64_t wanted = max_messages_.value_or(INT64_MAX);
    for (Instant give_up = clock.Now() + idle_max; processed_ < wanted && !Interrupted();) {
      const auto count = std::min(wanted - processed_, poll_records_.value_or(500));
      const absl::StatusOr<ShareRecords> records =
          consumer.Poll(std::clamp(give_up - clock.Now(), absl::ZeroDuration(), kPollSlice),
                        {.max_records = static_cast<size_t>(count)});
      absl::Status status = records.status();
      if (records.ok() && records->empty()) {
        if (clock.Now() >= give_up) break;
        status = CheckOutput();
      } else if (records.ok()) {
        INLOG_RETURN_IF_ERROR(PrintAndAcknowledge(consumer, {records->begin(), records->end()}));
        status = consumer.CommitAsync();
        give_up = clock.Now() + idle_max;
      }
      // After these, records are gone or come again, and the others are not affected.
      const Reason reason = ReasonOf(status);
      if (reason == Reason::kOffsetOutOfRange || reason == Reason::kLockLost) {
        warnings.PrintError(status);
      } else {
        INLOG_RETURN_IF_ERROR(status);
      }
    }
    return absl::OkStatus();
  }

  absl::Status PrintAndAcknowledge(ShareConsumer& consumer, std::span<const ShareRecord> records) {
    using Type = Acknowledgement::Type;
    Acknowledgement done;
    if (release_) done = {Type::kRelease, {}, absl::ZeroDuration()};
    if (reject_) done.type = Type::kReject;
    while (true) {
      const RecordPrinter::Printed printed =
          printer_->Print(std::vector<RecordView>(records.begin(), records.end()));
      processed_ += static_cast<int64_t>(printed.count);
      INLOG_RETURN_IF_ERROR(consumer.Acknowledge(records.first(printed.count), done));
      records = records.subspan(printed.count);
      if (!printed.unfit || !rejects_unfit_) {
        // Nobody has seen the rest, so they keep their attempts.
        INLOG_RETURN_IF_ERROR(consumer.Acknowledge(records, {Type::kPostpone}));
        return printed.status;
      }
      PrintError(printed.status);
      ++processed_;
      INLOG_RETURN_IF_ERROR(consumer.Reject(records.front(), printed.status));
      records = records.subspan(1);
    }
  }

  Target target_;
  std::optional<std::string> topic_;
  std::optional<std::string> group_;
  bool release_ = false;
  bool reject_ = false;
  bool rejects_unfit_ = false;
  std::optional<int64_t> max_messages_;
  std::optional<int64_t> timeout_ms_;
  std::vector<std::string> consumer_properties_;
  LineFormat format_;
  text::PrintOptions print_options_;

  ShareConsumerOptions options_{.client_id = "console-share-consumer"};
  std::optional<int64_t> poll_records_;
  absl::StatusOr<RecordPrinter> printer_;
  int64_t processed_ = 0;
};

}  // namespace

std::unique_ptr<Command> NewShareConsumeCommand() {
  return std::make_unique<ShareConsumeCommand>();
}

}  // namespace inlog::cli
