#include "cli/dispatch.h"

#include <utility>

#include "cli/console.h"
#include "cli/parser.h"

namespace inlog::cli {
namespace {

ExitCode Finish(const absl::Status& status) {
  if (status.ok()) return kSuccess;
  PrintError(status);
  return kFailure;
}

}  // namespace

Commands NewCommonCommands() {
  Commands commands;
  commands.push_back(NewInitCommand());
  commands.push_back(NewTopicsCommand());
  commands.push_back(NewProduceCommand());
  commands.push_back(NewConsumeCommand());
  return commands;
}

ExitCode Execute(const Commands& commands, std::vector<std::string> arguments, Session session) {
  const absl::StatusOr<Request> request =
      Parse(commands, std::move(arguments), session.held_directory());
  if (!request.ok()) {
    PrintError(request.status());
    return kBadUsage;
  }
  const ExitCode ran =
      Finish(request->command ? request->command->Run(session) : Print(request->text));
  const ExitCode closed = Finish(session.Close());
  return ran != kSuccess ? ran : closed;
}

}  // namespace inlog::cli
