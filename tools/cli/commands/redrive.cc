#include "absl/strings/numbers.h"
#include "absl/strings/str_format.h"
#include "cli/command.h"
#include "cli/console.h"
#include "cli/redrive/redriver.h"
#include "cli/table.h"
#include "cli/target.h"
#include "cli/text.h"
#include "inlog/listener.h"

namespace inlog::cli {
namespace {

constexpr char kRedriveDetails[] =
    R"(No letter is sent twice, whatever the filters of earlier runs were, and even if a run was killed.

Examples:
  inlog redrive --dir data --topic orders-dead --dry-run
  inlog redrive --dir data --topic orders-dead --error timeout --from-time 2h
  inlog redrive --dir data --topic orders-dead --partition 0 --offset 17)";

Cell TextInHeader(const RecordView& letter, std::string_view key) {
  return UnknownIfEmpty(std::string(LetterHeader(letter, key)));
}

Cell NumberInHeader(const RecordView& letter, std::string_view key) {
  int64_t number = 0;
  return absl::SimpleAtoi(ForAbseil(LetterHeader(letter, key)), &number) ? Cell(number) : Cell();
}

class RedriveCommand final : public Command {
 public:
  Usage usage() override {
    return {
        .name = "redrive",
        .summary = "Send a listener's dead letters back to where they came from",
        .flags = Joined(
            {
                target_.directory_flag(),
                target_.servers_flag(),
                target_.config_flag(),
                {"--topic", "NAME", &topic_, "The dead-letter topic", /*required=*/true},
                {"--to-topic", "NAME", &to_topic_,
                 "Write to this topic, and not to the original one, which other groups may read "
                 "too"},
                {"--dry-run", "", &dry_run_, "Only list the letters that would be sent"},
                format_.flag(),
            },
            filter_.flags()),
        .details = kRedriveDetails,
    };
  }

  absl::Status Prepare() override {
    INLOG_RETURN_IF_ERROR(target_.Check());
    INLOG_RETURN_IF_ERROR(filter_.Prepare());
    return FirstMistake({{format_.json() && !dry_run_, "--format json needs --dry-run"},
                         {to_topic_ == topic_, "--to-topic must not be the dead-letter topic"}});
  }

  absl::Status Run(Session& session) override {
    INLOG_ASSIGN_OR_RETURN(Cluster* const cluster,
                           dry_run_ ? target_.OpenForReading(session) : target_.Open(session));
    Table table({"PARTITION", "OFFSET", "ORIGINAL-TOPIC", "ORIGINAL-PARTITION", "ORIGINAL-OFFSET",
                 "GROUP", "KEY", "ERROR"});
    const Redriver::Visitor list = [&](const RecordView& letter) {
      table.Add({letter.partition, letter.offset, TextInHeader(letter, kDeadLetterTopic),
                 NumberInHeader(letter, kDeadLetterPartition),
                 NumberInHeader(letter, kDeadLetterOffset), TextInHeader(letter, kDeadLetterGroup),
                 letter.key ? Cell(std::string(*letter.key)) : Cell(),
                 TextInHeader(letter, kDeadLetterError)});
    };
    Redriver redriver(*cluster, *topic_, to_topic_, filter_, dry_run_ ? list : nullptr);
    absl::Status status = redriver.Run();
    if (!status.ok() && (redriver.sent() == 0 || session.LostHolder(status))) return status;
    if (redriver.refused() > 0)
      status.Update(
          Invalid("letters that cannot be sent back, and keep waiting: %d", redriver.refused()));
    status.Update(dry_run_ ? table.Print(format_)
                           : Print(absl::StrFormat("Letters sent back: %d.\n", redriver.sent())));
    return status;
  }

 private:
  Target target_;
  std::optional<std::string> topic_;
  std::optional<std::string> to_topic_;
  bool dry_run_ = false;
  Format format_;
  LetterFilter filter_;
};

}  // namespace

std::unique_ptr<Command> NewRedriveCommand() { return std::make_unique<RedriveCommand>(); }

}  // namespace inlog::cli
