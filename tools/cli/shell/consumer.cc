#include "cli/command.h"
#include "cli/download.h"
#include "cli/shell/members.h"

namespace inlog::cli {
namespace {

constexpr char kConsumerDetails[] = R"(Examples:
  consumer --start alice --group billing --topic orders
  consumer --poll alice --max-messages 10 --property print.key=true
  consumer --stop alice)";

class ConsumerCommand final : public Command {
 public:
  explicit ConsumerCommand(Members& members) : members_(members) {}

  Usage usage() override {
    return {
        .name = "consumer",
        .summary = "Start, poll or stop a named member of a group",
        .flags =
            {
                {"--start", "NAME", &start_, "Join a group; a new one reads from the beginning"},
                {"--group", "NAME", &group_, "... this group"},
                {"--topic", "NAME", &topics_, "... for this topic; may repeat"},
                {.name = "--assignor",
                 .value_name = "NAME",
                 .target = &assignor_,
                 .help = "... with sticky (default), range or roundrobin",
                 .choices = {"sticky", "range", "roundrobin"}},
                {"--poll", "NAME", &poll_, "Print what is new in its partitions, and commit"},
                {"--max-messages", "N", &max_messages_, "... at most this many records"},
                {"--no-commit", "", &no_commit_, "... and do not commit"},
                {"--property", "NAME=VALUE", &line_format_.properties, "... as consume would"},
                {"--stop", "NAME", &stop_, "Leave the group, committing nothing more"},
                {"--list", "", &list_, "Print the consumers and their partitions"},
                format_.flag(),
            },
        .details = kConsumerDetails,
    };
  }

  absl::Status Prepare() override {
    printer_ = RecordPrinter::Create(line_format_);
    INLOG_RETURN_IF_ERROR(printer_.status());
    return FirstMistake({
        {CountGiven(start_, poll_, stop_, list_) != 1,
         "give exactly one of --start, --poll, --stop and --list"},
        {start_ && (!group_ || topics_.empty()), "--start needs --group and --topic"},
        {!start_ && (group_ || assignor_ || !topics_.empty()),
         "--group, --topic and --assignor need --start"},
        {!poll_ && (max_messages_ || no_commit_ || !line_format_.properties.empty()),
         "--max-messages, --no-commit and --property need --poll"},
        {!list_ && format_.json(), "--format json needs --list"},
    });
  }

  absl::Status Run(Session& /*session*/) override {
    if (list_) return members_.List(format_);
    if (stop_) return members_.Stop(*stop_);
    if (poll_) return members_.Poll(*poll_, *printer_, max_messages_, !no_commit_);
    ConsumerOptions options = DownloadConsumerOptions();
    options.group = *group_;
    options.client_id = *start_;
    if (assignor_ == "range") options.assignor = RangeAssignor();
    if (assignor_ == "roundrobin") options.assignor = RoundRobinAssignor();
    return members_.Start(options, topics_);
  }

 private:
  Members& members_;
  std::optional<std::string> start_;
  std::optional<std::string> group_;
  std::vector<std::string> topics_;
  std::optional<std::string> assignor_;
  std::optional<std::string> poll_;
  std::optional<int64_t> max_messages_;
  bool no_commit_ = false;
  LineFormat line_format_;
  std::optional<std::string> stop_;
  bool list_ = false;
  Format format_;

  absl::StatusOr<RecordPrinter> printer_;
};

}  // namespace

std::unique_ptr<Command> NewConsumerCommand(Members& members) {
  return std::make_unique<ConsumerCommand>(members);
}

}  // namespace inlog::cli
