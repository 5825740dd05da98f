#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "cli/manual/flag_traits.h"
#include "cli/manual/manual.h"
#include "cli/manual/shell_word.h"

namespace inlog::cli {
namespace {

constexpr char kZshScript[] = R"script(#compdef @program@
# Completion of @program@ for zsh. '@program@ --generate zsh' prints this file.

local command=''
local -a commands=(@commands@
)
if ((CURRENT == 2)) && [[ $PREFIX != -* ]]; then
  _describe command commands
  return
elif [[ $words[2] != -* ]]; then
  command=$words[2]
  shift words
  ((CURRENT--))
fi

case $command in
@cases@esac
)script";

// For the parts of a specification of _arguments, which brackets and colons separate.
std::string ZshText(const std::string& text) {
  return absl::StrReplaceAll(
      text, {{"\\", "\\\\"}, {"[", "\\["}, {"]", "\\]"}, {":", "\\:"}, {"\n", " "}});
}

std::string ZshValue(const Flag& flag) {
  std::string action = " ";  // Shows the value's name, and offers nothing.
  if (flag.value_name == "DIR") action = "_files -/";
  if (flag.value_name == "FILE") action = "_files";
  if (!flag.choices.empty()) action = "(" + ZshText(absl::StrJoin(flag.choices, " ")) + ")";
  return absl::StrCat(":", ZshText(flag.value_name), ":", action);
}

std::string ZshCase(const std::string& command, const std::vector<Flag>& flags) {
  std::string text = absl::StrFormat("  %s) _arguments", ShellWord(command));
  const auto add = [&](const std::string& line) { text += " \\\n    " + ShellWord(line); };
  add("(- *)--help[Print the help]");
  for (const Flag& flag : flags) {
    const std::string repeat = MayRepeat(flag) ? "*" : "";
    if (IsPositional(flag)) add(repeat + ZshValue(flag));
    for (const std::string& name : DashedNames(flag)) {
      if (name == "--help") continue;
      add(TakesValue(flag)
              ? absl::StrCat(repeat, name, "=[", ZshText(flag.help), "]", ZshValue(flag))
              : absl::StrCat(name, "[", ZshText(flag.help), "]"));
    }
  }
  return text + " ;;\n";
}

}  // namespace

std::string ZshCompletion(const Manual& manual) {
  std::string commands;
  std::string cases;
  std::vector<Flag> first_flags = manual.program.flags;
  for (const Usage& command : manual.commands) {
    absl::StrAppend(&commands, "\n  ", ShellWord(command.name + ":" + command.summary));
    cases += ZshCase(command.name, command.flags);
    if (command.name == manual.default_command) first_flags = Joined(first_flags, command.flags);
  }
  cases += ZshCase("", first_flags);
  return absl::StrReplaceAll(
      kZshScript,
      {{"@program@", manual.program.name}, {"@commands@", commands}, {"@cases@", cases}});
}

}  // namespace inlog::cli
