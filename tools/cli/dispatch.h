// The commands of `inlog`.
#pragma once

#include "cli/execute.h"

namespace inlog::cli {

// The program, with the commands that work both in the shell and outside it.
Program NewInlogProgram();

}  // namespace inlog::cli
