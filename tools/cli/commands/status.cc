#include "absl/strings/str_format.h"
#include "cli/command.h"
#include "cli/console.h"
#include "cli/json_writer.h"
#include "cli/problems.h"
#include "cli/table.h"
#include "cli/text.h"

namespace inlog::cli {
namespace {

constexpr char kStatusDetails[] = R"(Exit codes:
  0  A service holds the directory, and there is no problem
  1  The directory cannot be read
  3  There is a problem
  4  The holder does not answer, or has died
  5  No process holds the directory, or only a command, and there is no problem

Example:
  inlog status --dir data --stuck-after 1min --format json)";

class StatusCommand final : public Command {
 public:
  Usage usage() override {
    return {
        .name = "status",
        .summary = "Say who holds a directory, and what is stuck or broken",
        .flags =
            {
                DirectoryFlag(directory_),
                {"--timeout", "DURATION", &timeout_,
                 "How long the holder may take to answer (default 2s)"},
                {"--stuck-after", "DURATION", &stuck_after_,
                 "Report groups and transactions that wait this long (default 5min)"},
                format_.flag(),
            },
        .details = kStatusDetails,
    };
  }

  absl::Status Prepare() override {
    return FirstMistake({{timeout_ == absl::ZeroDuration(), "--timeout must be more than 0"}});
  }

  absl::Status Run(Session& session) override {
    INLOG_ASSIGN_OR_RETURN(Engine* const engine,
                           session.OpenForReading(*directory_, timeout_.value_or(kHolderPatience)));
    INLOG_ASSIGN_OR_RETURN(const ClusterState state, ClusterState::Of(*engine, session.holder()));
    const std::vector<Problem> problems = FindProblems(state, stuck_after_.value_or(kStuckAfter));
    exit_code_ = state.holder.is_live_service() ? kSuccess : kNoHolder;
    if (!problems.empty()) exit_code_ = state.holder.is_down() ? kHolderDown : kProblemFound;
    return Print(format_.json() ? AsJson(state, problems) : AsText(state, problems));
  }

  ExitCode exit_code() const override { return exit_code_; }

 private:
  static std::string AsText(const ClusterState& state, const std::vector<Problem>& problems) {
    const Holder& holder = state.holder;
    std::string text = "Holder: " + OneLine(holder.name.empty() ? "none" : holder.name);
    if (holder.state != Holder::State::kNone)
      absl::StrAppendFormat(&text, ", %s", holder.StateName());
    text += '\n';
    if (holder.state == Holder::State::kNotAttachable)
      text += "Note: " + OneLine(holder.trouble) + "\n";
    if (holder.is_command()) text += "Note: the holder is a command, not a service\n";
    absl::StrAppendFormat(&text, "Brokers: %d\tTopics: %d\tGroups: %d\tOpen transactions: %d\n",
                          state.brokers.size(), state.topics.size(),
                          state.groups.size() + state.share_groups.size(),
                          state.transactions.size());
    for (const Problem& problem : problems)
      text += "Problem: " + OneLine(problem.ToString()) + "\n";
    return problems.empty() ? text + "No problems.\n" : text;
  }

  static std::string AsJson(const ClusterState& state, const std::vector<Problem>& problems) {
    const auto or_null = [](const std::string& text) {
      return text.empty() ? std::nullopt : std::optional(text);
    };
    JsonWriter json;
    json.Object([&] {
      json.Field("holder", or_null(state.holder.name));
      json.Field("holder_state", std::string_view(state.holder.StateName()));
      json.Field("brokers", std::ssize(state.brokers));
      json.Field("topics", std::ssize(state.topics));
      json.Field("groups", std::ssize(state.groups) + std::ssize(state.share_groups));
      json.Field("open_transactions", std::ssize(state.transactions));
      json.List("problems", problems, [&](const Problem& problem) {
        const std::optional<TopicPartition>& where = problem.partition;
        json.Field("kind", problem.kind);
        json.Field("group", or_null(problem.group));
        json.Field("topic", where ? std::optional(where->topic) : std::nullopt);
        json.Field("partition", where ? std::optional(where->partition) : std::nullopt);
        json.Field("message", problem.ToString());
      });
    });
    return json.Dump() + "\n";
  }

  std::optional<std::string> directory_;
  std::optional<absl::Duration> timeout_;
  std::optional<absl::Duration> stuck_after_;
  Format format_;
  ExitCode exit_code_ = kSuccess;
};

}  // namespace

std::unique_ptr<Command> NewStatusCommand() { return std::make_unique<StatusCommand>(); }

}  // namespace inlog::cli
