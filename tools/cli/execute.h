// From a command line to an exit code.
#pragma once

#include <string>
#include <vector>

#include "cli/parser.h"
#include "cli/session.h"

namespace inlog::cli {

// Runs the command that `arguments` name, closes what it opened, and prints any error.
ExitCode Execute(const Program& program, std::vector<std::string> arguments, Session session);

// Sets up the console and the signals, and executes.
ExitCode Main(const Program& program, std::vector<std::string> arguments);

}  // namespace inlog::cli
