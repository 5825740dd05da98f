// The files that flags name for a command to write: pages, results.
#pragma once

#include <string>
#include <string_view>

#include "absl/status/status.h"

namespace inlog::cli {

// Prepares a file that will hold records from the data in `directory`. Creates the file if needed,
// and removes any permission that the directory does not give.
absl::Status PrepareFileForRecords(const std::string& path, const std::string& directory);
// Creates the file, or replaces what it holds.
absl::Status WriteOutputFile(const std::string& path, std::string_view text);
// Returns an error if the file could not be opened now. Changes nothing. Call it before long work.
absl::Status CheckOutputFile(const std::string& path);

}  // namespace inlog::cli
