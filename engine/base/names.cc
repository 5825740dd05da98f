#include "base/names.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "base/formatted.h"

namespace inlog::internal {

std::optional<std::string> FileNameProblem(std::string_view name) {
  constexpr size_t kLengthMax = 249;
  if (name.empty()) return "is empty";
  if (name.size() > kLengthMax) {
    return Formatted("is too long: %d characters, and the limit is %d", name.size(), kLengthMax);
  }
  if (name == "." || name == "..") return "is reserved";
  const auto allowed = [](char c) {
    return absl::ascii_isalnum(static_cast<unsigned char>(c)) || c == '.' || c == '_' || c == '-';
  };
  if (!std::all_of(name.begin(), name.end(), allowed)) {
    return "has a character other than ASCII letters, digits, '.', '_' and '-'";
  }
  return std::nullopt;
}

}  // namespace inlog::internal
