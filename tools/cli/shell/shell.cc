#include <algorithm>
#include <utility>

#include "cli/command.h"
#include "cli/console.h"
#include "cli/dispatch.h"
#include "cli/interrupt.h"
#include "cli/output_file.h"
#include "cli/shell/line_source.h"
#include "cli/shell/members.h"
#include "cli/shell/redirection.h"
#include "cli/shell/statement.h"

namespace inlog::cli {
namespace {

constexpr char kShellDetails[] =
    R"(Commands are those of inlog without --dir, and consumer, help and exit. They may end with
< FILE, > FILE, or <<END and lines of input up to END. A script stops at the first that fails,
unless that begins with "!".

Examples:
  inlog shell --dir demo --brokers 3
  inlog shell --dir demo --echo < script.txt)";

constexpr size_t kInputBytesMax = size_t{256} << 20;

// Reads statements from a LineSource, and runs them against one engine that stays open.
class Shell {
 public:
  Shell(Session& session, Engine& engine, std::string directory, bool echo)
      : session_(session),
        directory_(std::move(directory)),
        members_(engine, session.warnings()),
        source_(interactive_ ? NewPrompt() : NewScript(echo)) {}

  absl::Status Run() {
    while (!ended_ && !Interrupted()) {
      const int64_t first_line = lines_ + 1;
      absl::Status status = Step();
      if (interactive_ && ForgiveControlC()) {
        PrintNote("");
      } else if (status.ok() || absl::IsCancelled(status) || IsBrokenPipe(status)) {
        continue;
      } else if (!interactive_ || ended_) {
        return Invalid("line %d of the script: %s", first_line, status.message());
      } else if (!absl::IsAborted(status)) {
        PrintError(status);
      }
    }
    return absl::OkStatus();
  }

 private:
  absl::StatusOr<std::optional<std::string>> NextLine(const char* prompt) {
    absl::StatusOr<std::optional<std::string>> line = source_->Next(prompt);
    ended_ = !line.ok() && !absl::IsCancelled(line.status());
    ++lines_;
    return line;
  }

  // Runs one statement. Returns Aborted if a command has failed and has already printed why.
  absl::Status Step() {
    INLOG_ASSIGN_OR_RETURN(const std::optional<std::string> line, NextLine("inlog> "));
    if (!line && interactive_) PrintNote("");
    INLOG_ASSIGN_OR_RETURN(Statement statement, ParseStatement(line.value_or("exit")));
    std::vector<std::string>& words = statement.words;
    if (words.empty()) return absl::OkStatus();
    if (words.size() == 1 && (words[0] == "exit" || words[0] == "quit")) {
      ended_ = true;
      return absl::OkStatus();
    }
    if (words[0] == "help") {
      words.erase(words.begin());
      words.emplace_back("--help");
    }
    INLOG_ASSIGN_OR_RETURN(const bool succeeded, Perform(statement));
    members_.Rebalance();
    if (succeeded != statement.must_fail) return absl::OkStatus();
    return succeeded ? Invalid("%s was to fail, but did not", words[0])
                     : absl::AbortedError(words[0] + " failed");
  }

  absl::StatusOr<bool> Perform(const Statement& statement) {
    Redirection redirection;
    if (statement.input_end) {
      INLOG_ASSIGN_OR_RETURN(const std::string text, ReadUpTo(*statement.input_end));
      INLOG_RETURN_IF_ERROR(redirection.ReadText(text));
    } else if (statement.input_file) {
      INLOG_RETURN_IF_ERROR(redirection.ReadFile(*statement.input_file));
    } else if (!interactive_ && statement.words[0] == "produce" &&
               std::ranges::count(statement.words, "--help") == 0) {
      return Invalid("in a script, produce needs < FILE or <<END");
    }
    if (statement.output_file) {
      INLOG_RETURN_IF_ERROR(PrepareFileForRecords(*statement.output_file, directory_));
      INLOG_RETURN_IF_ERROR(redirection.WriteFile(*statement.output_file));
    }
    Program program = NewInlogProgram();
    program.commands.push_back(NewConsumerCommand(members_));
    return Execute(program, statement.words, Session(session_, directory_)) == kSuccess;
  }

  absl::StatusOr<std::string> ReadUpTo(const std::string& end) {
    std::string text;
    while (text.size() <= kInputBytesMax) {
      INLOG_ASSIGN_OR_RETURN(const std::optional<std::string> line, NextLine("> "));
      if (!line) return Invalid("the input lacks its last line, %s", end);
      if (line == end) return text;
      text.append(*line).append("\n");
    }
    return Invalid("the input is larger than 256 MiB; give it with < FILE");
  }

  Session& session_;
  const std::string directory_;
  Members members_;
  const bool interactive_ = InputIsTerminal();
  const std::unique_ptr<LineSource> source_;
  int64_t lines_ = 0;
  bool ended_ = false;
};

class ShellCommand final : public Command {
 public:
  Usage usage() override {
    return {
        .name = "shell",
        .summary = "Hold a directory open, and run commands from a prompt or a script",
        .flags =
            {
                DirectoryFlag(directory_),
                {"--brokers", "N", &brokers_, "How many brokers a new directory gets (default 1)"},
                {"--echo", "", &echo_, "Print each line of a script before its output"},
            },
        .details = kShellDetails,
    };
  }

  absl::Status Prepare() override {
    return FirstMistake({{brokers_ == 0, "--brokers must be at least 1"}});
  }

  absl::Status Run(Session& session) override {
    INLOG_ASSIGN_OR_RETURN(
        Engine* const engine,
        session.OpenWith({.directory = *directory_, .brokers = brokers_.value_or(0)}));
    if (InputIsTerminal()) PrintNote("Type help for the commands, and exit to leave.");
    return Shell(session, *engine, *directory_, echo_).Run();
  }

 private:
  std::optional<std::string> directory_;
  std::optional<int32_t> brokers_;
  bool echo_ = false;
};

}  // namespace

std::unique_ptr<Command> NewShellCommand() { return std::make_unique<ShellCommand>(); }

}  // namespace inlog::cli
