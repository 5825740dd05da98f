#include "crash/child.h"

#include <gtest/gtest.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <filesystem>
#include <utility>

#include "absl/strings/str_format.h"
#include "support/must.h"

namespace inlog::test {
namespace {

constexpr const char* kArgumentVariable = "INLOG_CHILD";
// Children read no input, so their first descriptor is free to lead to the parent.
constexpr int kToParent = STDIN_FILENO;

std::vector<char*> Pointers(std::vector<std::string>& strings) {
  std::vector<char*> pointers;
  for (std::string& string : strings) pointers.push_back(string.data());
  pointers.push_back(nullptr);
  return pointers;
}

void SkipBecause(const std::string& output) { GTEST_SKIP() << output; }

}  // namespace

Child::Child(const std::string& argument) {
  const ::testing::TestInfo& test = *::testing::UnitTest::GetInstance()->current_test_info();
  std::vector<std::string> words = {
      std::filesystem::read_symlink("/proc/self/exe"),
      absl::StrFormat("--gtest_filter=%s.%s", test.test_suite_name(), test.name())};
  std::vector<std::string> variables = {absl::StrFormat("%s=%s", kArgumentVariable, argument)};
  for (char** variable = environ; *variable != nullptr; ++variable) {
    if (!std::string_view(*variable).starts_with("GTEST_")) variables.emplace_back(*variable);
  }
  const std::vector<char*> argv = Pointers(words);
  const std::vector<char*> envp = Pointers(variables);

  pid_ = fork();
  Require(pid_ >= 0, "cannot fork");
  if (pid_ == 0) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    dup2(told_.writer.number(), kToParent);
    dup2(output_.number(), STDOUT_FILENO);
    dup2(output_.number(), STDERR_FILENO);
    execve("/proc/self/exe", argv.data(), envp.data());
    _exit(127);
  }
  told_.writer.Close();
}

Child::~Child() {
  if (pid_ == 0) return;
  kill(pid_, SIGKILL);
  waitpid(pid_, nullptr, 0);
}

std::string Child::NextLine() const {
  std::string line;
  for (std::string byte = told_.reader.Read(1); !byte.empty() && byte != "\n";
       byte = told_.reader.Read(1))
    line += byte;
  return line;
}

void Child::Signal(int number) const {
  Require(pid_ != 0 && kill(pid_, number) == 0, "cannot signal the child");
}

void Child::Stop() const {
  Signal(SIGSTOP);
  siginfo_t change{};
  // WNOWAIT leaves a child that has ended for Wait or the destructor.
  Require(waitid(P_PID, static_cast<id_t>(pid_), &change, WSTOPPED | WEXITED | WNOWAIT) == 0 &&
              change.si_code == CLD_STOPPED,
          "the child did not stop");
}

ChildOutcome Child::Wait() {
  ChildOutcome outcome{.told = told_.reader.Read()};
  int status = 0;
  Require(pid_ != 0 && waitpid(std::exchange(pid_, 0), &status, 0) > 0,
          "cannot wait for the child");
  outcome.code = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
  outcome.output = output_.Written();
  return outcome;
}

ChildOutcome RunChild(const std::string& argument) { return Child(argument).Wait(); }

std::optional<std::string> ChildArgument() {
  const char* argument = std::getenv(kArgumentVariable);
  return argument == nullptr ? std::nullopt : std::optional<std::string>(argument);
}

void TellParent(std::string_view line) {
  // A pipe takes a write this short whole or not at all.
  const std::string bytes = std::string(line) + '\n';
  Require(
      bytes.size() <= PIPE_BUF && write(kToParent, bytes.data(), bytes.size()) == std::ssize(bytes),
      "cannot tell the parent: %s", line);
}

bool RanInOwnProcess() {
  if (ChildArgument()) {
    TellParent("running");
    return false;
  }
  const ChildOutcome outcome = RunChild("");
  EXPECT_EQ(outcome.told, "running\n");
  EXPECT_EQ(outcome.code, 0) << outcome.output;
  if (outcome.output.find("[  SKIPPED ]") != std::string::npos) SkipBecause(outcome.output);
  return true;
}

}  // namespace inlog::test
