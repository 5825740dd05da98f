// Arguments that have parts: the NAME=VALUE of --property, --config and files, and lists of
// numbers.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"

namespace inlog::cli {

// Splits each argument at its first '='. If a name appears twice, the later value is used.
absl::StatusOr<std::map<std::string, std::string>> ParsePairs(
    const std::vector<std::string>& arguments);

// Reads NAME=VALUE lines, as in Java's .properties files: '#' or '!' starts a comment, and a
// backslash at the end of a line continues it. No error quotes a line, which may hold a secret.
absl::StatusOr<std::map<std::string, std::string>> ReadPropertiesFile(const std::string& path);

// A number that may have a unit. `parse` is ParseBytes or ParseMilliseconds.
struct Amount {
  std::optional<int64_t>* number = nullptr;
  absl::StatusOr<int64_t> (*parse)(std::string_view text) = nullptr;
};

using PropertyTarget =
    std::variant<bool*, std::string*, std::optional<std::string>*, std::optional<int64_t>*, Amount>;

// Stores each argument's value in the target of its name. Any other name is an error.
absl::Status SetProperties(const std::vector<std::string>& arguments,
                           const std::map<std::string, PropertyTarget>& targets);

// "1,2,3", none of them negative. `flag` is for the error.
absl::StatusOr<std::vector<int32_t>> ParseNumbers(const char* flag, const std::string& text);

}  // namespace inlog::cli
