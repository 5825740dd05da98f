#include "cli/execute.h"

#include <utility>

#include "cli/console.h"
#include "cli/interrupt.h"
#include "inlog/status.h"

namespace inlog::cli {
namespace {

absl::Status RunCommand(Command& command, Session& session) {
  // A command that only reads never takes the directory over, so it starts again instead.
  constexpr int kRunsMax = 5;
  absl::Status ran = command.Run(session);
  for (int runs = 1; runs < kRunsMax && session.LostHolder(ran) && !Interrupted(); ++runs)
    ran = command.Run(session);
  return ran;
}

}  // namespace

ExitCode Execute(const Program& program, std::vector<std::string> arguments, Session session) {
  const absl::StatusOr<Request> request =
      Parse(program, std::move(arguments), session.held_directory());
  if (!request.ok()) {
    PrintError(request.status());
    return kBadUsage;
  }
  if (request->wait) session.set_wait(request->wait);
  const absl::Status ran =
      request->command ? RunCommand(*request->command, session) : Print(request->text);
  const absl::Status closed = session.Close();
  session.warnings().Flush(ran);
  if (!ran.ok()) PrintError(ran);
  if (!closed.ok()) PrintError(closed);
  // Long work that a signal has stopped did not fail. The exit code is then that of the signal.
  const bool stopped = Interrupted() && ReasonOf(ran) == Reason::kClosed;
  if ((!ran.ok() && !stopped) || !closed.ok()) return kFailure;
  return request->command && !Interrupted() ? request->command->exit_code() : kSuccess;
}

ExitCode Main(const Program& program, std::vector<std::string> arguments) {
  SetUpConsole();
  CatchInterrupts();
  const ExitCode code = Execute(program, std::move(arguments), Session());
  if (code == kSuccess) DieIfInterrupted();
  return code;
}

}  // namespace inlog::cli
