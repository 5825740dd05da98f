#include "env/posix/process.h"

#include <unistd.h>

#include <cstdio>
#include <cstdlib>

#include "base/errors.h"
#include "base/handle.h"

namespace inlog::internal {

constinit std::atomic<uint32_t> fork_depth{0};
constinit thread_local const CallFrame* innermost_frame = nullptr;
constinit thread_local CallbackProgress* running_callback = nullptr;
const char kAssignorFrame = 0;

namespace {

// None of these has a destructor, because threads go on running during exit().
constinit FutexMutex fork_mutex;
constinit uint64_t forks_made = 0;
constinit ClosedInChildren* closed_in_children = nullptr;
constinit std::atomic<ExitStage> exit_stage{ExitStage::kRunning};
constinit std::atomic<KeptObject*> kept_objects{nullptr};

void BeforeFork() {
  fork_mutex.lock();
  ++forks_made;
}

void InChild() {
  ++fork_depth;
  ClosedInChildren::CloseAll();
  fork_mutex.unlock();
}

// Runs before the constructors of the program's globals, which may open an engine.
[[gnu::constructor(101)]] void WatchForForks() {
  INLOG_CHECK(pthread_atfork(BeforeFork, [] { fork_mutex.unlock(); }, InChild) == 0);
  OutOfMemory().IgnoreError();  // Makes the status while there is memory.
}

}  // namespace

absl::Status CreatingProcess::Refusal() {
  return Error(Reason::kMisuse,
               "this object belongs to the parent process; after a fork, the child must open an "
               "engine or a connection of its own");
}

ExitStage CurrentExitStage() { return exit_stage.load(); }

void RaiseExitStage(ExitStage stage) {
  ExitStage seen = exit_stage.load();
  while (seen < stage && !exit_stage.compare_exchange_weak(seen, stage)) {
  }
}

void WatchForExit() {
  static constinit std::atomic<bool> watching{false};
  if (watching.exchange(true)) return;
  // exit() runs its handlers and the destructors of globals in the reverse order of their creation.
  watching =
      std::atexit([] {
        RaiseExitStage(innermost_frame != nullptr ? ExitStage::kAbandoning : ExitStage::kExiting);
      }) == 0;
}

void WatchThreadForExit() {
  // exit() first destroys the thread-local objects of the thread that calls it. A thread that ends
  // in any other way has left all of its frames by then.
  struct Watch {
    ~Watch() {
      if (innermost_frame != nullptr) RaiseExitStage(ExitStage::kAbandoning);
    }
  };
  thread_local const Watch watch;
}

void StopProcess(const char* why) {
  std::fprintf(stderr, "inlog stops the process: %s\n", why);
  std::abort();
}

absl::Status OutOfMemory() {
  static const auto* const kStatus =
      new absl::Status(MakeError(Reason::kOutOfResources, "out of memory"));
  return *kStatus;
}

void KeptObject::Keep() {
  next = kept_objects.load();
  while (!kept_objects.compare_exchange_weak(next, this)) {
  }
}

FutexMutex& ForkMutex() { return fork_mutex; }
uint64_t ForksMade() { return forks_made; }

ClosedInChildren::ClosedInChildren(int descriptor)
    : descriptor_(descriptor), next_(std::exchange(closed_in_children, this)) {}

ClosedInChildren::~ClosedInChildren() {
  const ScopedLock lock(fork_mutex);
  ClosedInChildren** link = &closed_in_children;
  while (*link != nullptr && *link != this) link = &(*link)->next_;
  if (*link != nullptr) *link = next_;
}

void ClosedInChildren::CloseAll() {
  for (; closed_in_children != nullptr; closed_in_children = closed_in_children->next_)
    close(closed_in_children->descriptor_);
}

SignalsBlocked::SignalsBlocked() {
  sigset_t blocked;
  sigfillset(&blocked);
  for (const int fault : {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGPROF}) sigdelset(&blocked, fault);
  pthread_sigmask(SIG_BLOCK, &blocked, &before_);
}

}  // namespace inlog::internal
