#include "manual/commands.h"

#include <csignal>
#include <filesystem>
#include <fstream>
#include <sstream>

#include "absl/strings/match.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "re2/re2.h"
#include "support/must.h"

namespace manual {

using inlog::test::Require;

std::string ReadFile(const std::string& path) {
  const std::ifstream file(path);
  Require(file.is_open(), "cannot read %s", path);
  std::ostringstream text;
  text << file.rdbuf();
  return text.str();
}

void WriteFile(const std::string& path, const std::string& text) { std::ofstream(path) << text; }

std::string Block(const std::string& name) { return ReadFile(INLOG_BLOCKS "/" + name); }

std::string Bash(const std::string& command, int code) {
  WriteFile("command.sh", command);
  const auto outcome = inlog::test::RunIn(".", "bash -o pipefail command.sh </dev/null");
  Require(outcome.code == code, "%s\nexited with %d:\n%s", command, outcome.code, outcome.out);
  return outcome.out;
}

Commands::Commands(const std::string& name) : name_(name) {
  std::string text = Block(name);
  RE2::GlobalReplace(&text, " /(\\w)", " \\1");
  const std::string kafka = "inlog://" + std::filesystem::absolute("kafka").string();
  absl::StrReplaceAll({{"localhost:9092", kafka}, {"|\n", "|"}, {"\\\n", ""}}, &text);
  left_ = absl::StrSplit(text, '\n', absl::SkipEmpty());
}

Commands::~Commands() {
  if (!done()) ADD_FAILURE() << name_ << " has a command that was not run: " << left_.front();
}

std::string Commands::Take() {
  Require(!done(), "%s has no more commands", name_);
  std::string command = std::move(left_.front());
  left_.pop_front();
  return command;
}

std::string Commands::Rest() {
  std::string printed;
  while (!done()) printed += Next();
  return printed;
}

inlog::test::Running Commands::Start() {
  const inlog::test::Arguments words = absl::StrSplit(Take(), ' ', absl::SkipEmpty());
  Require(words.front() == "inlog", "%s starts %s", name_, words.front());
  return inlog::test::Running({words.begin() + 1, words.end()});
}

std::string AsOnThePages(std::string printed) {
  RE2::GlobalReplace(&printed, "process \\d+ \\(\\w+\\)", "process 4242 (orders)");
  return absl::StrReplaceAll(printed, {{std::filesystem::current_path().string(), "/srv"}});
}

void ExpectSession(const std::string& name, int code) {
  const std::pair<std::string, std::string> session =
      absl::StrSplit(Block(name), absl::MaxSplits('\n', 1));
  EXPECT_EQ(AsOnThePages(Bash(session.first.substr(2), code)), session.second);
}

void InterruptAfter(inlog::test::Running command, const std::string& text) {
  // A table can begin with an empty line, so only several of them show the end of the output.
  for (int empty = 0; empty < 3;) {
    const std::string line = command.ReadLine();
    if (absl::StrContains(line, text)) {
      EXPECT_EQ(command.Stop(SIGINT).code, 128 + SIGINT);
      return;
    }
    empty = line.empty() ? empty + 1 : 0;
  }
  ADD_FAILURE() << "the command did not print " << text << ": " << command.Stop(SIGINT);
}

}  // namespace manual
