#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <fstream>
#include <string>
#include <string_view>

#include "absl/strings/str_format.h"
#include "absl/strings/str_split.h"
#include "absl/time/clock.h"
#include "cli/process.h"
#include "support/temp_directory.h"

namespace inlog::test {

MATCHER(Succeeds, "exits with 0") { return arg.code == 0; }
MATCHER_P(Prints, text, "") { return arg.code == 0 && arg.out == text; }
MATCHER_P2(Exits, code, error, "") {
  return arg.code == code && arg.err.find(error) != std::string::npos;
}

// "line 0\nline 1\n..."
inline std::string NumberedLines(int count) {
  std::string text;
  for (int i = 0; i < count; ++i) absl::StrAppendFormat(&text, "line %d\n", i);
  return text;
}

// Commands are words separated by spaces, and get --dir added.
class CliTest : public ::testing::Test {
 protected:
  Arguments Command(const std::string& words) const {
    Arguments arguments = absl::StrSplit(words, ' ', absl::SkipEmpty());
    arguments.insert(arguments.end(), {"--dir", directory_});
    return arguments;
  }

  Outcome Inlog(const std::string& words, std::string_view input = "") const {
    return RunInlog(Command(words), input);
  }

  // Repeats the command until another process has done what `output` expects.
  void ExpectSoon(const std::string& words, const ::testing::Matcher<std::string>& output) const {
    const absl::Time deadline = absl::Now() + absl::Seconds(60);
    Outcome outcome = Inlog(words);
    while (!output.Matches(outcome.out) && absl::Now() < deadline) outcome = Inlog(words);
    EXPECT_THAT(outcome.out, output) << outcome;
  }

  // The path of a file that now holds `text`, the same each time.
  std::string File(std::string_view text) const {
    std::ofstream(temp_ / "file") << text;
    return temp_ / "file";
  }

  // These three work on the topic "t".
  void CreateTopic(const std::string& flags = "") const {
    ASSERT_THAT(Inlog("topics --create --topic t " + flags), Succeeds());
  }
  Outcome Produce(std::string_view input, const std::string& flags = "") const {
    return Inlog("produce --topic t " + flags, input);
  }
  Outcome ConsumeAll(const std::string& flags = "") const {
    return Inlog("consume --topic t --from-beginning --timeout-ms 0 " + flags);
  }

  TempDirectory temp_;
  std::string directory_ = temp_ / "data";
};

}  // namespace inlog::test
