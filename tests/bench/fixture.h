// Runs the real `inlog-bench`. No test that uses it depends on how fast the program is.
#pragma once

#include <nlohmann/json.hpp>

#include "cli/fixture.h"

namespace inlog::test {

class BenchProgram : public ::testing::Test {
 protected:
  Outcome Shell(const std::string& line) const { return RunIn(temp_ / "", line); }
  Outcome Bench(const std::string& flags) const {
    // On a slow machine, a line of progress could come before the output that a test expects.
    const bool runs = !flags.starts_with("compare");
    return Shell("inlog-bench " + flags + (runs ? " --reporting-interval 0" : ""));
  }
  void Save(const std::string& name, std::string_view text) const {
    std::ofstream(temp_ / name) << text;
  }

  nlohmann::json Results(const std::string& flags) const {
    const Outcome outcome = Bench(flags + " --format json");
    EXPECT_EQ(outcome.code, 0) << outcome.out;
    return nlohmann::json::parse(outcome.out).at("results");
  }
  nlohmann::json Figures(const std::string& flags) const {
    return Results(flags).at(0).at("figures");
  }

  void ExpectRefusal(const std::string& flags, int code, const std::string& message) const {
    const Outcome outcome = Bench(flags);
    EXPECT_EQ(outcome.code, code) << flags;
    EXPECT_THAT(outcome.out, ::testing::AllOf(::testing::StartsWith("inlog-bench: "),
                                              ::testing::HasSubstr(message)));
  }

  TempDirectory temp_;
};

}  // namespace inlog::test
