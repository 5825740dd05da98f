// Working on the values of a list of flags, whatever the flags are.
#pragma once

#include <string>
#include <vector>

#include "cli/command.h"

namespace inlog::load {

// The flags that are set, as they would be typed. Empty if none is.
std::string SpellFlags(const std::vector<cli::Flag>& flags);

// Copies the values that are set in `from` to the same flags in `onto`. A flag that may be repeated
// keeps its earlier values too.
void OverlayFlags(const std::vector<cli::Flag>& from, const std::vector<cli::Flag>& onto);

}  // namespace inlog::load
