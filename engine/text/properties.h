// Settings that are given as NAME=VALUE.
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

namespace inlog::text {

// Splits each argument at its first '='. If a name appears twice, the later value is used.
absl::StatusOr<std::map<std::string, std::string>> ParsePairs(
    const std::vector<std::string>& arguments);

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
absl::Status SetProperties(const std::map<std::string, std::string>& pairs,
                           const std::map<std::string, PropertyTarget>& targets);

}  // namespace inlog::text
