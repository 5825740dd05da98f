// Runs the current test again in a new process, where it takes another branch. A bare fork would
// not do: RocksDB's threads, left by earlier tests, may hold locks.
#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace inlog::test {

struct ChildOutcome {
  // As a shell reports it: 128 plus the signal, if one ended the process.
  int code = 0;
  // All that it passed to TellParent.
  std::string told{};
  std::string output{};
};

// Waits for the child to end. It does not outlive this process.
ChildOutcome RunChild(const std::string& argument);

// Set only in a child.
std::optional<std::string> ChildArgument();
// From any thread. Once this returns, the parent gets `line` whatever becomes of the child.
void TellParent(std::string_view line);

// For a test that needs a process to itself: `if (RanInOwnProcess()) return;`. In the parent it
// fails or skips the test as the child did.
bool RanInOwnProcess();

}  // namespace inlog::test
