#include "cli/properties.h"

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "cli/errors.h"
#include "cli/input_file.h"

namespace inlog::cli {
namespace {

// Two backslashes are one that is escaped.
bool IsContinued(absl::string_view line) {
  return (line.size() - (line.find_last_not_of('\\') + 1)) % 2 == 1;
}

}  // namespace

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

absl::StatusOr<std::vector<int32_t>> ParseNumbers(const char* flag, const std::string& text) {
  std::vector<int32_t> numbers;
  for (const absl::string_view item : absl::StrSplit(text, ',')) {
    if (absl::SimpleAtoi(item, &numbers.emplace_back()) && numbers.back() >= 0) continue;
    return Invalid("%s takes numbers, as in 1,2,3, not '%s'", flag, text);
  }
  return numbers;
}

}  // namespace inlog::cli
