#include "cli/properties.h"

#include "absl/strings/numbers.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "cli/errors.h"

namespace inlog::cli {
namespace {

bool Store(const std::string& value, bool* target) { return absl::SimpleAtob(value, target); }

bool Store(const std::string& value, std::optional<int64_t>* target) {
  return absl::SimpleAtoi(value, &target->emplace()) && **target >= 0;
}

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
  INLOG_ASSIGN_OR_RETURN(const auto pairs, ParsePairs(arguments));
  for (const auto& [name, value] : pairs) {
    const auto found = targets.find(name);
    if (found == targets.end()) {
      const auto append_name = [](std::string* out, const auto& known) { *out += known.first; };
      return absl::InvalidArgumentError(absl::StrFormat("unknown property '%s'; there are %s", name,
                                                        absl::StrJoin(targets, ", ", append_name)));
    }
    if (!std::visit([&text = value](auto* target) { return Store(text, target); }, found->second)) {
      const bool is_switch = std::holds_alternative<bool*>(found->second);
      return Invalid("property %s is %s, not '%s'", name,
                     is_switch ? "true or false" : "a whole number from 0", value);
    }
  }
  return absl::OkStatus();
}

absl::StatusOr<std::vector<int32_t>> ParseNumbers(const char* flag, const std::string& text) {
  std::vector<int32_t> numbers;
  for (const absl::string_view item : absl::StrSplit(text, ',')) {
    if (absl::SimpleAtoi(item, &numbers.emplace_back()) && numbers.back() >= 0) continue;
    return Invalid("%s takes numbers, as in 1,2,3, not '%s'", flag, text);
  }
  return numbers;
}

}  // namespace inlog::cli
