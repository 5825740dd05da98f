// The NAME=VALUE arguments of --property and --config.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"

namespace inlog::cli {

// Splits each at its first '='. Of two with one name, the later counts.
absl::StatusOr<std::map<std::string, std::string>> ParsePairs(
    const std::vector<std::string>& arguments);

using PropertyTarget = std::variant<bool*, std::string*, std::optional<std::string>*>;

// Stores each argument's value in the target of its name. Any other name is an error.
absl::Status SetProperties(const std::vector<std::string>& arguments,
                           const std::map<std::string, PropertyTarget>& targets);

}  // namespace inlog::cli
