// The files that flags name for a command to write: pages, results.
#pragma once

#include <string>
#include <string_view>

#include "absl/status/status.h"

namespace inlog::cli {

// For a file that is about to hold records of the data in `directory`. Creates the file if need be,
// and takes from it the permissions that the directory does not give.
absl::Status PrepareFileForRecords(const std::string& path, const std::string& directory);
// Creates the file, or replaces what it holds.
absl::Status WriteOutputFile(const std::string& path, std::string_view text);
// For before long work: an error if the file could not be opened now. Changes nothing.
absl::Status CheckOutputFile(const std::string& path);

}  // namespace inlog::cli
