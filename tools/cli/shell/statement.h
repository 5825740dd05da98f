#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"

namespace inlog::cli {

// One line of the shell.
struct Statement {
  // Empty for a blank line or a comment.
  std::vector<std::string> words{};
  // It began with "!".
  bool must_fail = false;
  // What follows "<", "<<" and ">".
  std::optional<std::string> input_file{};
  std::optional<std::string> input_end{};
  std::optional<std::string> output_file{};
};

// Quotes, backslashes and '#' work as in sh. Nothing is expanded.
absl::StatusOr<Statement> ParseStatement(std::string_view line);

}  // namespace inlog::cli
