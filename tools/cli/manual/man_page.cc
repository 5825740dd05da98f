#include <string>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "cli/manual/flag_traits.h"
#include "cli/manual/manual.h"

namespace inlog::cli {
namespace {

// Roff would turn dashes and quotes into typographic ones, which a shell does not accept.
std::string Roff(const std::string& text) {
  const std::string escaped = absl::StrReplaceAll(text, {{"\\", "\\e"},
                                                         {"-", "\\-"},
                                                         {"'", "\\(aq"},
                                                         {"\"", "\\(dq"},
                                                         {"`", "\\(ga"},
                                                         {"^", "\\(ha"},
                                                         {"~", "\\(ti"},
                                                         {"\n", " "}});
  // A line that starts with a dot is a request.
  return escaped.starts_with('.') ? "\\&" + escaped : escaped;
}

std::string Bold(const std::string& text) { return absl::StrCat("\\fB", Roff(text), "\\fR"); }

std::string ValueOnPage(const Flag& flag) {
  return absl::StrCat("\\fI", Roff(flag.value_name), "\\fR");
}

std::string Synopsis(const std::string& program, const Usage& command) {
  std::string named;
  std::string positional;
  for (const Flag& flag : command.flags) {
    if (IsPositional(flag)) {
      const std::string value = ValueOnPage(flag) + (MayRepeat(flag) ? "..." : "");
      positional += flag.required ? " " + value : " [" + value + "]";
    } else if (flag.required) {
      absl::StrAppend(&named, " ", Bold(DashedNames(flag).front()), " ", ValueOnPage(flag));
    }
  }
  return absl::StrCat(Bold(program + " " + command.name), named, " [\\fIFLAG\\fR...]", positional,
                      "\n");
}

std::string FlagList(const std::vector<Flag>& flags) {
  std::string list;
  for (const Flag& flag : flags) {
    std::string term = absl::StrJoin(DashedNames(flag), ", ",
                                     [](std::string* out, auto& name) { *out += Bold(name); });
    if (TakesValue(flag)) absl::StrAppend(&term, term.empty() ? "" : " ", ValueOnPage(flag));
    absl::StrAppend(&list, ".TP\n", term, "\n", Roff(flag.help), "\n");
  }
  return list;
}

std::vector<std::string> NonBlankParts(const std::string& text, const char* separator) {
  return absl::StrSplit(text, separator, absl::SkipWhitespace());
}

// Indented lines are examples or tables, and keep their layout. The others are filled.
std::string Paragraphs(const std::string& details) {
  std::string page;
  for (const std::string& paragraph : NonBlankParts(details, "\n\n")) {
    page += ".PP\n";
    bool verbatim = false;
    for (const std::string& line : NonBlankParts(paragraph, "\n")) {
      if (line.starts_with(' ') != verbatim) page += verbatim ? ".fi\n" : ".nf\n";
      verbatim = line.starts_with(' ');
      page += Roff(line) + "\n";
    }
    if (verbatim) page += ".fi\n";
  }
  return page;
}

}  // namespace

std::string ManPage(const Manual& manual) {
  const Usage& program = manual.program;
  std::string page = absl::StrFormat(
      R"(.TH %s 1 "" "inlog %s" "User Commands"
.nh
.ad l
.SH NAME
%s \- %s
.SH SYNOPSIS
%s %s [\fIFLAG\fR...]
.SH DESCRIPTION
The commands are:
)",
      Roff(absl::AsciiStrToUpper(program.name)), manual.version, Roff(program.name),
      Roff(program.summary), Bold(program.name),
      manual.default_command.empty() ? "\\fICOMMAND\\fR" : "[\\fICOMMAND\\fR]");
  for (const Usage& command : manual.commands) {
    absl::StrAppend(&page, ".TP 22\n", Bold(command.name), "\n", Roff(command.summary),
                    command.name == manual.default_command ? " (the default)" : "", "\n");
  }
  absl::StrAppend(&page, Paragraphs(program.details), ".SH OPTIONS\n", FlagList(program.flags),
                  ".SH COMMANDS\n");
  for (const Usage& command : manual.commands) {
    absl::StrAppend(&page, ".SS ", Roff(program.name + " " + command.name), "\n",
                    Synopsis(program.name, command), ".PP\n", Roff(command.summary), ".\n",
                    FlagList(command.flags), Paragraphs(command.details));
  }
  return page + R"(.SH EXIT STATUS
.TP
0
Done.
.TP
1
The command failed, and standard error names the cause.
.TP
2
The command line is wrong, and nothing was done.
.PP
A command that has other codes lists them above.
.SH SEE ALSO
The manual is installed beside this page, and starts at \fIshare/doc/inlog/README.md\fR.
)";
}

}  // namespace inlog::cli
