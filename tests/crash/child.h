// Runs the current test again in a new process, where it takes another branch. A bare fork would
// not do: RocksDB's threads, left by earlier tests, may hold locks.
#pragma once

#include <sys/types.h>

#include <optional>
#include <string>
#include <string_view>

#include "cli/process.h"

namespace inlog::test {

struct ChildOutcome {
  // As a shell reports it: 128 plus the signal, if one ended the process.
  int code = 0;
  // All that it passed to TellParent.
  std::string told{};
  std::string output{};
};

// A child that runs beside the test. It outlives neither this object nor the thread that made it.
class Child {
 public:
  explicit Child(const std::string& argument);
  Child(const Child&) = delete;
  Child& operator=(const Child&) = delete;
  ~Child();

  // Waits for the child's next TellParent. Empty if the child has ended.
  std::string NextLine() const;
  void Signal(int number) const;
  // Returns once SIGSTOP has stopped all of the child's threads.
  void Stop() const;
  // The outcome leaves out what NextLine has returned.
  ChildOutcome Wait();

 private:
  Pipe told_ = Pipe::Open();
  const Descriptor output_ = Descriptor::Holding("");
  pid_t pid_ = 0;
};

// Starts a child and waits for it to end.
ChildOutcome RunChild(const std::string& argument);

// Set only in a child.
std::optional<std::string> ChildArgument();
// From any thread. Once this returns, the parent gets `line` whatever becomes of the child.
void TellParent(std::string_view line);

// For a test that needs a process to itself: `if (RanInOwnProcess()) return;`. In the parent it
// fails or skips the test as the child did.
bool RanInOwnProcess();

}  // namespace inlog::test
