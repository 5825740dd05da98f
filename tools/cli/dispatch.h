// From a command line to an exit code.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "cli/command.h"
#include "cli/session.h"

namespace inlog::cli {

enum ExitCode : uint8_t { kSuccess = 0, kFailure = 1, kBadUsage = 2 };

using Commands = std::vector<std::unique_ptr<Command>>;

// Those that work both in the shell and outside it.
Commands NewCommonCommands();

// Runs the one of `commands` that `arguments` name, closes what it opened, and prints any error.
ExitCode Execute(const Commands& commands, std::vector<std::string> arguments, Session session);

}  // namespace inlog::cli
