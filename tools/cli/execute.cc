#include "cli/execute.h"

#include <utility>

#include "cli/console.h"
#include "cli/interrupt.h"
#include "inlog/status.h"

namespace inlog::cli {

ExitCode Execute(const Program& program, std::vector<std::string> arguments, Session session) {
  const absl::StatusOr<Request> request =
      Parse(program, std::move(arguments), session.held_directory());
  if (!request.ok()) {
    PrintError(request.status());
    return kBadUsage;
  }
  const absl::Status ran = request->command ? request->command->Run(session) : Print(request->text);
  const absl::Status closed = session.Close();
  session.warnings().Flush(ran);
  if (!ran.ok()) PrintError(ran);
  if (!closed.ok()) PrintError(closed);
  // Long work that a signal has stopped did not fail. The exit code is then that of the signal.
  const bool stopped = Interrupted() && ReasonOf(ran) == Reason::kClosed;
  return (ran.ok() || stopped) && closed.ok() ? kSuccess : kFailure;
}

ExitCode Main(const Program& program, std::vector<std::string> arguments) {
  SetUpConsole();
  CatchInterrupts();
  const ExitCode code = Execute(program, std::move(arguments), Session());
  if (code == kSuccess) DieIfInterrupted();
  return code;
}

}  // namespace inlog::cli
