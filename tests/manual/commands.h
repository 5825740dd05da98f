// Runs the manual's shell blocks in the working directory.
#pragma once

#include <deque>
#include <string>

#include "cli/running.h"

namespace manual {

std::string ReadFile(const std::string& path);
void WriteFile(const std::string& path, const std::string& text);
// The text of a block, by the name that `extract` gives it.
std::string Block(const std::string& name);

// Returns standard output and standard error. Throws unless bash exits with `code`.
std::string Bash(const std::string& command, int code = 0);

// The commands of a block, which the test must run to the last one. They are as the page has them,
// except that absolute paths become relative, and Kafka is the directory `kafka` on the drop-in.
class Commands {
 public:
  explicit Commands(const std::string& name);
  ~Commands();

  // Removes the next command, for a test that runs it in a way of its own.
  std::string Take();
  std::string Next(int code = 0) { return Bash(Take(), code); }
  std::string Rest();
  // For an `inlog` command that runs until it is interrupted.
  inlog::test::Running Start();
  bool done() const { return left_.empty(); }

 private:
  std::string name_;
  std::deque<std::string> left_;
};

inline std::string RunBlock(const std::string& name) { return Commands(name).Rest(); }

// The pages show the process 4242, named `orders`, in /srv.
std::string AsOnThePages(std::string printed);

// Runs a block of one `$ command`, which must print the block's other lines.
void ExpectSession(const std::string& name, int code);

// Reads the command's output up to a line with `text`, and then presses Ctrl-C.
void InterruptAfter(inlog::test::Running command, const std::string& text);

}  // namespace manual
