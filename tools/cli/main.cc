#include "cli/dispatch.h"

int main(int argc, char** argv) {
  using namespace inlog::cli;
  Program program = NewInlogProgram();
  program.commands.push_back(NewShellCommand());
  return Main(program, {argv + 1, argv + argc});
}
