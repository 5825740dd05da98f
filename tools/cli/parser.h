#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "cli/command.h"

namespace inlog::cli {

struct Request {
  // With its flags filled in and prepared. Null if the arguments ask only for `text`.
  Command* command = nullptr;
  // The help or the version.
  std::string text{};
};

// `arguments` are those after the program's name. `directory`, unless empty, is --dir's default.
absl::StatusOr<Request> Parse(std::span<const std::unique_ptr<Command>> commands,
                              std::vector<std::string> arguments, const std::string& directory);

}  // namespace inlog::cli
