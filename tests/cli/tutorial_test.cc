// Runs docs/tutorial.md, with a real process for each command.
#include <algorithm>
#include <csignal>
#include <map>
#include <regex>

#include "absl/strings/str_join.h"
#include "cli/fixture.h"
#include "cli/running.h"

namespace inlog::test {
namespace {

struct TutorialStep {
  // The comment that starts the block.
  std::string shell{};
  // Empty for more output of the command that runs in the shell's background.
  std::string command{};
  std::vector<std::string> output{};
};

std::vector<TutorialStep> ReadTutorial() {
  std::ifstream page(INLOG_TUTORIAL);
  std::vector<TutorialStep> steps;
  bool in_block = false;
  for (std::string line; std::getline(page, line);) {
    if (line.starts_with("```")) {
      in_block = line == "```console";
    } else if (!in_block) {
      continue;
    } else if (line.starts_with("# ")) {
      steps.push_back({.shell = line});
    } else if (line.starts_with("$ ")) {
      steps.push_back({.shell = steps.back().shell, .command = line.substr(2)});
    } else if (line.starts_with("> ")) {
      steps.back().command += "\n" + line.substr(2);
    } else {
      steps.back().output.push_back(line);
    }
  }
  return steps;
}

class CliTutorial : public CliTest {
 protected:
  // Ids are random, and editors trim lines.
  static std::string Plain(const std::string& text) {
    return std::regex_replace(text, std::regex("(TopicId:|process) \\S+| +(\n)"), "$1$2");
  }
  static std::string TextOf(const TutorialStep& step) {
    return step.output.empty() ? "" : absl::StrJoin(step.output, "\n") + "\n";
  }

  void RunInForeground(const TutorialStep& step) const {
    // The page tells the reader to repeat such a command until the members have caught up.
    const bool repeats = step.command.find("--describe") != std::string::npos;
    const absl::Time deadline = absl::Now() + absl::Seconds(60);
    const std::string wanted = Plain(TextOf(step));
    std::string shown = Plain(RunIn(temp_ / "", step.command).out);
    while (repeats && shown != wanted && absl::Now() < deadline)
      shown = Plain(RunIn(temp_ / "", step.command).out);
    ASSERT_EQ(shown, wanted);
  }

  void RunInBackground(const TutorialStep& step) {
    if (!step.command.empty()) {
      Arguments words = absl::StrSplit(step.command, ' ');
      std::ranges::replace(words, std::string("demo"), temp_ / "demo");
      jobs_.try_emplace(step.shell, Arguments(words.begin() + 1, words.end() - 1));
    }
    std::vector<std::string> lines(step.output.size());
    for (std::string& line : lines) line = jobs_.at(step.shell).ReadLine();
    // There is no order between partitions.
    ASSERT_THAT(lines, ::testing::UnorderedElementsAreArray(step.output));
  }

  void Kill(const TutorialStep& step) {
    const Outcome ended = jobs_.at(step.shell).Stop(step.command == "kill $!" ? SIGTERM : SIGKILL);
    jobs_.erase(step.shell);
    ASSERT_EQ(ended.out + ended.err, TextOf(step));
  }

  std::map<std::string, Running> jobs_;
};

TEST_F(CliTutorial, IsTrue) {
  const std::vector<TutorialStep> steps = ReadTutorial();
  ASSERT_EQ(std::ranges::count(steps, "kill -9 $!", &TutorialStep::command), 1);
  for (const TutorialStep& step : steps) {
    SCOPED_TRACE(step.shell + ": " + step.command);
    if (step.command.starts_with("kill ")) {
      Kill(step);
    } else if (step.command.ends_with(" &") || (step.command.empty() && !step.output.empty())) {
      RunInBackground(step);
    } else if (!step.command.empty()) {
      RunInForeground(step);
    }
    if (HasFatalFailure()) return;
  }
  EXPECT_THAT(jobs_, ::testing::IsEmpty());
}

}  // namespace
}  // namespace inlog::test
