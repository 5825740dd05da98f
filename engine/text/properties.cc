#include "text/properties.h"

#include "absl/strings/numbers.h"
#include "absl/strings/str_join.h"
#include "text/errors.h"

namespace inlog::text {
namespace {

absl::Status Store(const std::string& value, bool* target) {
  if (absl::SimpleAtob(value, target)) return absl::OkStatus();
  return Invalid("it is true or false, not '%s'", value);
}

absl::Status Store(const std::string& value, std::optional<int64_t>* target) {
  if (absl::SimpleAtoi(value, &target->emplace()) && **target >= 0) return absl::OkStatus();
  return Invalid("it is a whole number from 0, not '%s'", value);
}

absl::Status Store(const std::string& value, Amount target) {
  INLOG_ASSIGN_OR_RETURN(*target.number, target.parse(value));
  return absl::OkStatus();
}

template <typename Text>
absl::Status Store(const std::string& value, Text* target) {
  *target = value;
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<std::map<std::string, std::string>> ParsePairs(
    const std::vector<std::string>& arguments) {
  std::map<std::string, std::string> pairs;
  for (const std::string& argument : arguments) {
    const size_t equals = argument.find('=');
    if (equals == std::string::npos) {
      return Invalid("'%s' is not NAME=VALUE", argument);
    }
    pairs[argument.substr(0, equals)] = argument.substr(equals + 1);
  }
  return pairs;
}

absl::Status SetProperties(const std::vector<std::string>& arguments,
                           const std::map<std::string, PropertyTarget>& targets) {
  INLOG_ASSIGN_OR_RETURN(const auto pairs, ParsePairs(arguments));
  return SetProperties(pairs, targets);
}

absl::Status SetProperties(const std::map<std::string, std::string>& pairs,
                           const std::map<std::string, PropertyTarget>& targets) {
  for (const auto& [name, value] : pairs) {
    const auto found = targets.find(name);
    if (found == targets.end()) {
      const auto append_name = [](std::string* out, const auto& known) { *out += known.first; };
      return Invalid("unknown property '%s'; there are %s", name,
                     absl::StrJoin(targets, ", ", append_name));
    }
    const absl::Status stored =
        std::visit([&text = value](auto target) { return Store(text, target); }, found->second);
    if (!stored.ok()) return Invalid("property %s: %s", name, stored.message());
  }
  return absl::OkStatus();
}

}  // namespace inlog::text
