// Where the shell's lines come from.
#pragma once

#include <memory>
#include <optional>
#include <string>

#include "absl/status/statusor.h"

namespace inlog::cli {

class LineSource {
 public:
  virtual ~LineSource() = default;

  // Returns nothing at the end of the input, and a Cancelled status once Interrupted().
  virtual absl::StatusOr<std::optional<std::string>> Next(const char* prompt) = 0;
};

// The terminal on standard input, with editing and history.
std::unique_ptr<LineSource> NewPrompt();
// Standard input. With `echo`, each line is printed after its prompt.
std::unique_ptr<LineSource> NewScript(bool echo);

}  // namespace inlog::cli
