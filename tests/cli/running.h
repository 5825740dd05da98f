#pragma once

#include <gtest/gtest.h>

#include <string>
#include <string_view>

#include "cli/process.h"

namespace inlog::test {

// A command that runs on, with pipes to and from it.
class Running {
 public:
  explicit Running(const Arguments& arguments)
      : process_(arguments, input_.reader.number(), output_.writer.number()) {
    input_.reader.Close();
    output_.writer.Close();
  }

  const Process& process() const { return process_; }
  void Write(std::string_view text) const { input_.writer.Write(text); }
  void Expect(std::string_view text) const { EXPECT_EQ(output_.reader.Read(text.size()), text); }
  // Without its newline. Empty at the end of the output.
  std::string ReadLine() const {
    std::string line;
    for (std::string byte; !(byte = output_.reader.Read(1)).empty() && byte != "\n";) line += byte;
    return line;
  }

  // These two wait for the command to end, and return the rest of its output.
  Outcome EndInput() {
    input_.writer.Close();
    return Finish();
  }
  Outcome Stop(int signal) {
    process_.Signal(signal);
    return Finish();
  }

 private:
  Outcome Finish() {
    std::string rest = output_.reader.Read();
    Outcome outcome = process_.Wait();
    outcome.out = std::move(rest);
    return outcome;
  }

  Pipe input_ = Pipe::Open();
  Pipe output_ = Pipe::Open();
  Process process_;
};

}  // namespace inlog::test
