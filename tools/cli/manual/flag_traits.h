// How a flag is typed on a command line.
#pragma once

#include <string>
#include <variant>
#include <vector>

#include "absl/strings/str_split.h"
#include "cli/command.h"

namespace inlog::cli {

// The names that start with a dash. There are none if the value is only given by its position.
inline std::vector<std::string> DashedNames(const Flag& flag) {
  std::vector<std::string> names = absl::StrSplit(flag.name, ',');
  std::erase_if(names, [](const std::string& name) { return !name.starts_with('-'); });
  return names;
}

// Such a flag's name is "file", or "to,--to" if it may be named too.
inline bool IsPositional(const Flag& flag) { return !flag.name.starts_with('-'); }

inline bool TakesValue(const Flag& flag) { return !std::holds_alternative<bool*>(flag.target); }

inline bool MayRepeat(const Flag& flag) {
  return std::holds_alternative<std::vector<std::string>*>(flag.target);
}

}  // namespace inlog::cli
