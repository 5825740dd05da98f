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

// Paths are left to readline, which knows how to quote them.
constexpr char kBashScript[] =
    R"script(# Completion of @program@ for bash. '@program@ --generate bash' prints this file.

@function@() {
  local word=$2 previous=$3 command=${COMP_WORDS[1]} flags='' words='' paths=''
  # Bash splits --flag=value into three words.
  [[ $previous != = ]] || previous=${COMP_WORDS[COMP_CWORD - 2]}
  ((COMP_CWORD > 1)) || command=''
  [[ $command != -* ]] || command=@default@

  case $command in
@commands@  esac
  case "$command $previous" in
@values@    *) if [[ $word == -* || -z $words$paths ]]; then words=$flags paths=''; fi ;;
  esac
  mapfile -t COMPREPLY < <(compgen -W "$words" -- "$word")
  [[ -z $paths ]] || compopt -o "$paths"
}

complete -F @function@ @program@
)script";

std::string BashFlags(const std::vector<Flag>& flags) {
  std::string names;
  for (const Flag& flag : flags) {
    for (const std::string& name : DashedNames(flag)) absl::StrAppend(&names, name, " ");
  }
  return names;
}

std::string BashOffer(const Flag& flag) {
  std::string paths;
  if (flag.value_name == "DIR") paths = "dirnames";
  if (flag.value_name == "FILE") paths = "default";
  return absl::StrFormat("words=%s paths=%s", ShellWord(absl::StrJoin(flag.choices, " ")),
                         ShellWord(paths));
}

std::string BashValueCases(const std::string& command, const std::vector<Flag>& flags) {
  std::string cases;
  for (const Flag& flag : flags) {
    if (!TakesValue(flag)) continue;
    for (const std::string& name : DashedNames(flag)) {
      absl::StrAppendFormat(&cases, "    %s) %s ;;\n", ShellWord(absl::StrCat(command, " ", name)),
                            BashOffer(flag));
    }
  }
  return cases;
}

}  // namespace

std::string BashCompletion(const Manual& manual) {
  std::string commands;
  std::string values;
  std::string first_flags = BashFlags(manual.program.flags);
  std::vector<std::string> names;
  for (const Usage& command : manual.commands) {
    names.push_back(command.name);
    if (command.name == manual.default_command) first_flags += BashFlags(command.flags);
    absl::StrAppendFormat(&commands, "    %s) flags=%s", ShellWord(command.name),
                          ShellWord(BashFlags(command.flags) + "--help"));
    for (const Flag& flag : command.flags) {
      if (IsPositional(flag)) absl::StrAppend(&commands, " ", BashOffer(flag));
    }
    commands += " ;;\n";
    values += BashValueCases(command.name, command.flags);
  }
  absl::StrAppendFormat(&commands, "    '') flags=%s words=%s ;;\n", ShellWord(first_flags),
                        ShellWord(absl::StrJoin(names, " ")));
  values += BashValueCases(manual.default_command, manual.program.flags);
  return absl::StrReplaceAll(
      kBashScript, {{"@program@", manual.program.name},
                    {"@function@", "_" + absl::StrReplaceAll(manual.program.name, {{"-", "_"}})},
                    {"@default@", ShellWord(manual.default_command)},
                    {"@commands@", commands},
                    {"@values@", values}});
}

}  // namespace inlog::cli
