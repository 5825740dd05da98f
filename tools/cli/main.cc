#include "cli/console.h"
#include "cli/dispatch.h"
#include "cli/interrupt.h"

int main(int argc, char** argv) {
  using namespace inlog::cli;
  SetUpConsole();
  CatchInterrupts();
  Commands commands = NewCommonCommands();
  commands.push_back(NewShellCommand());
  const ExitCode code = Execute(commands, {argv + 1, argv + argc}, Session());
  if (code == kSuccess) DieIfInterrupted();
  return code;
}
