// The one file that includes CLI11, which takes longer to compile than all the commands together.
#include "cli/parser.h"

#include <CLI/CLI.hpp>
#include <algorithm>
#include <concepts>
#include <map>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "cli/manual/manual.h"
#include "inlog/units.h"

namespace inlog::cli {
namespace {

CLI::Option* AddFlag(CLI::App& app, const Flag& flag, bool* target) {
  return app.add_flag(flag.name, *target, flag.help);
}

CLI::Option* AddFlag(CLI::App& app, const Flag& flag, std::optional<std::string>* target) {
  const auto store = [name = flag.name, choices = flag.choices,
                      target](const CLI::results_t& values) {
    if (values.front().empty()) throw CLI::ValidationError(name + " must not be empty");
    if (!choices.empty() && std::ranges::count(choices, values.front()) == 0) {
      throw CLI::ValidationError(absl::StrFormat("%s is one of %s, not '%s'", name,
                                                 absl::StrJoin(choices, ", "), values.front()));
    }
    *target = values.front();
    return true;
  };
  return app.add_option(flag.name, store, flag.help);
}

template <typename Value>
Value ValueOfFlag(const std::string& name, const absl::StatusOr<Value>& parsed) {
  if (!parsed.ok()) throw CLI::ValidationError(name, std::string(parsed.status().message()));
  return *parsed;
}

int64_t NumberOfFlag(const Flag& flag, const std::string& text) {
  if (flag.value_name == "BYTES") return ValueOfFlag(flag.name, ParseBytes(text));
  if (flag.value_name == "MS") return ValueOfFlag(flag.name, ParseMilliseconds(text));
  // CLI11's own conversion would read 010 as eight.
  if (int64_t number = 0; absl::SimpleAtoi(text, &number) && number >= 0) return number;
  throw CLI::ValidationError(
      !text.empty() && std::ranges::all_of(text, absl::ascii_isdigit)
          ? absl::StrFormat("%s is too large for %s", text, flag.name)
          : absl::StrFormat("%s takes a whole number that is not negative, not '%s'", flag.name,
                            text));
}

template <std::integral Number>
CLI::Option* AddFlag(CLI::App& app, const Flag& flag, std::optional<Number>* target) {
  const auto store = [flag, target](const CLI::results_t& values) {
    const int64_t number = NumberOfFlag(flag, values.front());
    if (!std::in_range<Number>(number)) {
      throw CLI::ValidationError(
          absl::StrFormat("%s is too large for %s", values.front(), flag.name));
    }
    *target = static_cast<Number>(number);
    return true;
  };
  return app.add_option(flag.name, store, flag.help);
}

CLI::Option* AddFlag(CLI::App& app, const Flag& flag, std::optional<absl::Duration>* target) {
  const auto store = [name = flag.name, target](const CLI::results_t& values) {
    *target = ValueOfFlag(name, ParseDuration(values.front()));
    return true;
  };
  return app.add_option(flag.name, store, flag.help);
}

CLI::Option* AddFlag(CLI::App& app, const Flag& flag, std::vector<std::string>* target) {
  const auto store = [target](const CLI::results_t& values) {
    *target = values;
    return true;
  };
  CLI::Option* const option = app.add_option(flag.name, store, flag.help)->take_all();
  return option->allow_extra_args(option->get_positional());
}

CLI::App* AddCommand(CLI::App& app, const Usage& usage, const std::string& directory) {
  CLI::App* subcommand = app.add_subcommand(usage.name, usage.summary)->footer(usage.details);
  for (const Flag& flag : usage.flags) {
    const bool implied = flag.name == kDirectoryFlag && !directory.empty();
    if (implied) *std::get<std::optional<std::string>*>(flag.target) = directory;
    std::visit([&](auto* target) { return AddFlag(*subcommand, flag, target); }, flag.target)
        ->type_name(flag.value_name)
        ->required(flag.required && !implied);
  }
  return subcommand;
}

absl::Status UsageError(const CLI::App& app, const std::string& message) {
  const std::vector<CLI::App*> chosen = app.get_subcommands();
  return absl::InvalidArgumentError(
      absl::StrFormat("%s\nSee '%s %s--help'.", message, app.get_name(),
                      chosen.empty() ? "" : chosen[0]->get_name() + " "));
}

std::string Generate(const Manual& manual, const std::string& form) {
  if (form == "man") return ManPage(manual);
  return form == "bash" ? BashCompletion(manual) : ZshCompletion(manual);
}

// Whether the first argument is a command, or a flag of the program itself.
bool SaysWhatToDo(const CLI::App& app, const std::vector<std::string>& arguments) {
  if (arguments.empty()) return false;
  const std::string name = arguments.front().substr(0, arguments.front().find('='));
  return !name.starts_with('-') || app.get_option_no_throw(name) != nullptr;
}

}  // namespace

absl::StatusOr<Request> Parse(const Program& program, std::vector<std::string> arguments,
                              const std::string& directory) {
  CLI::App app(program.summary, program.name);
  app.set_version_flag("--version", program.name + " " INLOG_VERSION);
  app.require_subcommand(1);
  app.get_formatter()->column_width(32);
  app.footer(program.details);
  std::optional<std::string> form;
  const Flag generate = {.name = "--generate",
                         .value_name = "FORM",
                         .target = &form,
                         .help = "Print the man page (man), or a completion script (bash or zsh)",
                         .choices = {"man", "bash", "zsh"}};
  AddFlag(app, generate, &form)->type_name(generate.value_name);
  Manual manual = {.program = {.name = program.name,
                               .summary = program.summary,
                               .flags = {{.name = "-h,--help", .help = "Print the help"},
                                         {.name = "--version", .help = "Print the version"},
                                         generate},
                               .details = program.details},
                   .version = INLOG_VERSION,
                   .default_command = program.default_command};
  std::map<const CLI::App*, Command*> command_of;
  std::optional<absl::Duration> wait;
  for (const auto& command : program.commands) {
    Usage usage = command->usage();
    if (program.has_wait_flag) {
      usage.flags.push_back({"--wait", "DURATION", &wait,
                             "How long to wait if another process keeps the directory to itself"});
    }
    // CLI11 would read a word such as [a,b] as a list.
    const auto mark = std::ranges::find(arguments, "--");
    if (usage.other_words != nullptr && mark != arguments.end() && arguments[0] == usage.name) {
      usage.other_words->assign(mark + 1, arguments.end());
      arguments.erase(mark, arguments.end());
    }
    command_of[AddCommand(app, usage, directory)] = command.get();
    manual.commands.push_back(std::move(usage));
  }
  if (!program.default_command.empty() && !SaysWhatToDo(app, arguments)) {
    arguments.insert(arguments.begin(), program.default_command);
  }

  try {
    std::ranges::reverse(arguments);  // CLI11 takes them from the back.
    app.parse(arguments);
  } catch (const CLI::CallForHelp&) {
    return Request{.text = app.help()};
  } catch (const CLI::CallForVersion&) {
    return Request{.text = app.version() + "\n"};
  } catch (const CLI::ParseError& error) {
    // A misspelt flag can also leave a required one missing. The misspelling is the more useful
    // error.
    const std::vector<std::string> unknown = app.remaining(/*recurse=*/true);
    // --generate needs no command.
    if (form && unknown.empty() && app.get_subcommands().empty()) {
      return Request{.text = Generate(manual, *form)};
    }
    return UsageError(app,
                      unknown.empty() ? error.what() : "unknown argument '" + unknown[0] + "'");
  }

  if (form) return UsageError(app, "--generate takes no command");
  Command* command = command_of.at(app.get_subcommands().front());
  if (const absl::Status prepared = command->Prepare(); !prepared.ok()) {
    return UsageError(app, std::string(prepared.message()));
  }
  return Request{.command = command, .wait = wait};
}

}  // namespace inlog::cli
