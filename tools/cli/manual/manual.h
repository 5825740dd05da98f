// The man page and the completion scripts of a program, made from the flags that it declares.
#pragma once

#include <string>
#include <vector>

#include "cli/command.h"

namespace inlog::cli {

struct Manual {
  // With the flags that may come before a command.
  Usage program{};
  std::string version{};
  std::vector<Usage> commands{};
  // As in Program.
  std::string default_command{};
};

std::string ManPage(const Manual& manual);
// Both scripts offer a flag's choices, and paths for a value that is called DIR or FILE.
std::string BashCompletion(const Manual& manual);
std::string ZshCompletion(const Manual& manual);

}  // namespace inlog::cli
