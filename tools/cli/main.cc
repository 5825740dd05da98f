#include "cli/dispatch.h"

int main(int argc, char** argv) {
  using namespace inlog::cli;
  Program program = NewInlogProgram();
  // These two are not commands of the shell.
  program.commands.push_back(NewRunCommand());
  program.commands.push_back(NewShellCommand());
  return Main(program, {argv + 1, argv + argc});
}
