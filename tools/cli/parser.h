#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "cli/command.h"

namespace inlog::cli {

struct Program {
  std::string name{};
  std::string summary{};
  // Follows the commands in the help.
  std::string details{};
  // Whether every command takes --wait.
  bool has_wait_flag = false;
  std::vector<std::unique_ptr<Command>> commands{};
  // If this is not empty, it names the command that runs when the arguments name none.
  std::string default_command{};
};

struct Request {
  // With its flags filled in and prepared. Null if the arguments ask only for `text`.
  Command* command = nullptr;
  // The help, the version, the man page or a completion script.
  std::string text{};
  // What --wait says.
  std::optional<absl::Duration> wait{};
};

// `arguments` are those after the program's name. `directory`, unless empty, is --dir's default.
absl::StatusOr<Request> Parse(const Program& program, std::vector<std::string> arguments,
                              const std::string& directory);

}  // namespace inlog::cli
