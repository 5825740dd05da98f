#include <array>
#include <string>
#include <utility>
#include <vector>

#include "cli/command.h"
#include "cli/console.h"
#include "cli/interrupt.h"
#include "cli/parser.h"
#include "cli/session.h"

namespace inlog::cli {
namespace {

enum ExitCode : uint8_t { kSuccess = 0, kFailure = 1, kBadUsage = 2 };

ExitCode Finish(const absl::Status& status) {
  if (status.ok()) return kSuccess;
  PrintError(status);
  return kFailure;
}

ExitCode Execute(Session& session, std::vector<std::string> arguments) {
  const std::array commands = {NewInitCommand(), NewTopicsCommand(), NewProduceCommand(),
                               NewConsumeCommand()};
  const absl::StatusOr<Request> request = Parse(commands, std::move(arguments));
  if (!request.ok()) {
    PrintError(request.status());
    return kBadUsage;
  }
  return Finish(request->command ? request->command->Run(session) : Print(request->text));
}

int Main(std::vector<std::string> arguments) {
  SetUpConsole();
  CatchInterrupts();
  Session session;
  const ExitCode executed = Execute(session, std::move(arguments));
  const ExitCode closed = Finish(session.Close());
  if (executed != kSuccess) return executed;
  if (closed == kSuccess) DieIfInterrupted();
  return closed;
}

}  // namespace
}  // namespace inlog::cli

int main(int argc, char** argv) { return inlog::cli::Main({argv + 1, argv + argc}); }
