// The subcommands of `inlog-bench`.
#pragma once

#include <memory>

#include "cli/command.h"

namespace inlog::load {

std::unique_ptr<cli::Command> NewRunCommand();
std::unique_ptr<cli::Command> NewCompareCommand();

}  // namespace inlog::load
