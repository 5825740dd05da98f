#include "cli/properties.h"

#include "absl/strings/numbers.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"

namespace inlog::cli {
namespace {

bool Store(const std::string& value, bool* target) { return absl::SimpleAtob(value, target); }

template <typename Text>
bool Store(const std::string& value, Text* target) {
  *target = value;
  return true;
}

}  // namespace

absl::StatusOr<std::map<std::string, std::string>> ParsePairs(
    const std::vector<std::string>& arguments) {
  std::map<std::string, std::string> pairs;
  for (const std::string& argument : arguments) {
    const size_t equals = argument.find('=');
    if (equals == std::string::npos) {
      return absl::InvalidArgumentError(absl::StrFormat("'%s' is not NAME=VALUE", argument));
    }
    pairs[argument.substr(0, equals)] = argument.substr(equals + 1);
  }
  return pairs;
}

absl::Status SetProperties(const std::vector<std::string>& arguments,
                           const std::map<std::string, PropertyTarget>& targets) {
  const auto pairs = ParsePairs(arguments);
  if (!pairs.ok()) return pairs.status();
  for (const auto& [name, value] : *pairs) {
    const auto found = targets.find(name);
    if (found == targets.end()) {
      const auto append_name = [](std::string* out, const auto& known) { *out += known.first; };
      return absl::InvalidArgumentError(absl::StrFormat("unknown property '%s'; there are %s", name,
                                                        absl::StrJoin(targets, ", ", append_name)));
    }
    if (!std::visit([&text = value](auto* target) { return Store(text, target); }, found->second)) {
      return absl::InvalidArgumentError(
          absl::StrFormat("property %s is true or false, not '%s'", name, value));
    }
  }
  return absl::OkStatus();
}

}  // namespace inlog::cli
