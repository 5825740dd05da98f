// The files that flags name for a command to write: pages, results.
#pragma once

#include <string>
#include <string_view>

#include "absl/status/status.h"

namespace inlog::cli {

// Creates the file, or replaces what it holds.
absl::Status WriteOutputFile(const std::string& path, std::string_view text);
// For before long work: an error if the file could not be opened now. Changes nothing.
absl::Status CheckOutputFile(const std::string& path);

}  // namespace inlog::cli
