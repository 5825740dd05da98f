#include "cli/dispatch.h"

namespace inlog::cli {

Program NewInlogProgram() {
  Program program{.name = "inlog",
                  .summary = "Kafka's topics, producers and consumers in a local directory",
                  .details = R"(Example:
  inlog topics --dir data --create --topic notes
  inlog produce --dir data --topic notes < notes.txt
  inlog consume --dir data --topic notes --from-beginning --timeout-ms 0)",
                  .has_wait_flag = true};
  std::vector<std::unique_ptr<Command>>& commands = program.commands;
  commands.push_back(NewInitCommand());
  commands.push_back(NewTopicsCommand());
  commands.push_back(NewProduceCommand());
  commands.push_back(NewConsumeCommand());
  commands.push_back(NewGroupsCommand());
  commands.push_back(NewShareConsumeCommand());
  commands.push_back(NewShareGroupsCommand());
  commands.push_back(NewRedriveCommand());
  commands.push_back(NewStreamsCommand());
  commands.push_back(NewTransactionsCommand());
  commands.push_back(NewConfigsCommand());
  commands.push_back(NewOffsetsCommand());
  commands.push_back(NewDeleteRecordsCommand());
  commands.push_back(NewReassignPartitionsCommand());
  commands.push_back(NewLeaderElectionCommand());
  commands.push_back(NewBrokersCommand());
  commands.push_back(NewStatusCommand());
  commands.push_back(NewReportCommand());
  commands.push_back(NewMirrorCommand());
  commands.push_back(NewConnectCommand());
  commands.push_back(NewBackupCommand());
  commands.push_back(NewVerifyCommand());
  commands.push_back(NewRepairCommand());
  commands.push_back(NewDumpCommand());
  commands.push_back(NewImportCommand());
  commands.push_back(NewExportCommand());
  commands.push_back(NewMetricsCommand());
  return program;
}

}  // namespace inlog::cli
