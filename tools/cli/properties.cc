#include "cli/properties.h"

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "cli/errors.h"
#include "cli/input_file.h"

namespace inlog::cli {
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

// Two backslashes are one that is escaped.
bool IsContinued(absl::string_view line) {
  return (line.size() - (line.find_last_not_of('\\') + 1)) % 2 == 1;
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

absl::StatusOr<std::map<std::string, std::string>> ReadPropertiesFile(const std::string& path) {
  INLOG_ASSIGN_OR_RETURN(const std::string text, ReadInputFile(path));
  const std::vector<absl::string_view> lines = absl::StrSplit(text, '\n');
  std::map<std::string, std::string> properties;
  for (size_t next = 0; next < lines.size();) {
    const size_t number = next + 1;
    std::string line(absl::StripAsciiWhitespace(lines[next++]));
    if (line.empty() || line.front() == '#' || line.front() == '!') continue;
    for (bool continued = IsContinued(line); continued;) {
      line.pop_back();
      const absl::string_view more =
          next < lines.size() ? absl::StripAsciiWhitespace(lines[next++]) : "";
      line.append(more.data(), more.size());
      continued = IsContinued(more);
    }
    if (line.find('=') == std::string::npos)
      return Invalid("line %d of %s is not NAME=VALUE", number, path);
    const std::pair<absl::string_view, absl::string_view> parts =
        absl::StrSplit(line, absl::MaxSplits('=', 1));
    properties[std::string(absl::StripAsciiWhitespace(parts.first))] =
        std::string(absl::StripAsciiWhitespace(parts.second));
  }
  return properties;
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
    const absl::Status stored =
        std::visit([&text = value](auto target) { return Store(text, target); }, found->second);
    if (!stored.ok()) return Invalid("property %s: %s", name, stored.message());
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
