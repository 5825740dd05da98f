// A fault that never fires tests nothing, so a set of seeds must reach every rare path.
#pragma once

#include <cstdint>
#include <map>
#include <string>

namespace inlog::scenario {

// Each name that the engine's, the kit's or the workload's source passes to RarePath, at zero.
std::map<std::string, int64_t> DeclaredRarePaths();

}  // namespace inlog::scenario
