// What the host program does to the whole process: fork and exit. docs/embedding.md has the
// promises, and env/posix/process.cc implements this file.
#pragma once

#include <atomic>
#include <cstdint>

#include "absl/status/status.h"

namespace inlog::internal {

// How many forks lie between the program's first process and this one.
[[gnu::visibility("hidden")]] extern std::atomic<uint32_t> fork_depth;

// Remembers the process that created an object. A child process gets a copy of the object, but not
// the threads that work on it or hold its locks. So the child must not use that copy at all.
class CreatingProcess {
 public:
  // True in a child of that process.
  bool is_parent() const { return depth_ != fork_depth.load(std::memory_order_relaxed); }
  // kMisuse in a child of that process.
  absl::Status Check() const { return is_parent() ? Refusal() : absl::OkStatus(); }

 private:
  [[gnu::cold]] static absl::Status Refusal();

  const uint32_t depth_ = fork_depth.load(std::memory_order_relaxed);
};

// Stages only rise.
enum class ExitStage : uint8_t {
  kRunning,
  // exit() is destroying the program's globals, while other threads may still use them.
  kExiting,
  // Nothing can be closed any more: exit() was called from inside inlog, as from a handler, or it
  // has begun to destroy RocksDB. To the log, this is a crash of the process.
  kAbandoning,
};
ExitStage CurrentExitStage();
void RaiseExitStage(ExitStage stage);

// Makes exit() raise the stage before it destroys the globals that exist now. Only the first call
// has an effect.
void WatchForExit();
// Makes exit() raise the stage before it destroys any global, if this thread calls it under a
// CallFrame. Call this before running the application's code.
void WatchThreadForExit();

// For misuse that no status can report, such as a destructor that would wait for its own thread.
[[noreturn]] void StopProcess(const char* why);

// kOutOfResources. Returning it allocates nothing.
absl::Status OutOfMemory();

}  // namespace inlog::internal
