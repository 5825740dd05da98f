#include "cli/dispatch.h"

#include <utility>

#include "cli/console.h"
#include "cli/parser.h"

namespace inlog::cli {

Commands NewCommonCommands() {
  Commands commands;
  commands.push_back(NewInitCommand());
  commands.push_back(NewTopicsCommand());
  commands.push_back(NewProduceCommand());
  commands.push_back(NewConsumeCommand());
  commands.push_back(NewGroupsCommand());
  commands.push_back(NewTransactionsCommand());
  commands.push_back(NewConfigsCommand());
  commands.push_back(NewOffsetsCommand());
  commands.push_back(NewDeleteRecordsCommand());
  commands.push_back(NewReassignPartitionsCommand());
  commands.push_back(NewLeaderElectionCommand());
  commands.push_back(NewBrokersCommand());
  commands.push_back(NewReportCommand());
  commands.push_back(NewMirrorCommand());
  commands.push_back(NewBackupCommand());
  commands.push_back(NewVerifyCommand());
  commands.push_back(NewRepairCommand());
  commands.push_back(NewDumpCommand());
  commands.push_back(NewImportCommand());
  commands.push_back(NewExportCommand());
  commands.push_back(NewMetricsCommand());
  return commands;
}

ExitCode Execute(const Commands& commands, std::vector<std::string> arguments, Session session) {
  const absl::StatusOr<Request> request =
      Parse(commands, std::move(arguments), session.held_directory());
  if (!request.ok()) {
    PrintError(request.status());
    return kBadUsage;
  }
  const absl::Status ran = request->command ? request->command->Run(session) : Print(request->text);
  const absl::Status closed = session.Close();
  session.warnings().Flush(ran);
  if (!ran.ok()) PrintError(ran);
  if (!closed.ok()) PrintError(closed);
  return ran.ok() && closed.ok() ? kSuccess : kFailure;
}

}  // namespace inlog::cli
