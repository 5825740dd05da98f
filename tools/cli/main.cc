#include "cli/console.h"
#include "cli/dispatch.h"
#include "cli/interrupt.h"

int main(int argc, char** argv) {
  using namespace inlog::cli;
  SetUpConsole();
  CatchInterrupts();
  const ExitCode code = Execute(NewCommonCommands(), {argv + 1, argv + argc}, Session());
  if (code == kSuccess) DieIfInterrupted();
  return code;
}
