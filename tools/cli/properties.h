// Arguments that have parts: the NAME=VALUE of --property, --config and files, and lists of
// numbers.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "text/properties.h"

namespace inlog::cli {

using text::Amount;
using text::ParsePairs;
using text::SetProperties;

// Reads NAME=VALUE lines, as in Java's .properties files: '#' or '!' starts a comment, and a
// backslash at the end of a line continues it. No error quotes a line, which may hold a secret.
absl::StatusOr<std::map<std::string, std::string>> ReadPropertiesFile(const std::string& path);

// "1,2,3", none of them negative. `flag` is for the error.
absl::StatusOr<std::vector<int32_t>> ParseNumbers(const char* flag, const std::string& text);

}  // namespace inlog::cli
