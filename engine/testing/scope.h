// The tasks and waits of something that can be killed: a process, or one client in it.
#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <list>
#include <memory>
#include <mutex>
#include <string>
#include <thread>
#include <vector>

#include "base/lock.h"
#include "env/scoped_runtime.h"
#include "inlog/testing/client.h"
#include "testing/failure.h"

namespace inlog::internal {

// What all the scopes of one harness share.
struct SharedState {
  SharedState(std::shared_ptr<Scheduler> outermost, Failures sink, absl::Duration limit)
      : scheduler(std::move(outermost)), failures(std::move(sink)), unwind_limit(limit) {}

  // Never cancelled while the harness lives.
  std::shared_ptr<Scheduler> scheduler;
  Failures failures;
  // How long, on `scheduler`'s clock, a task may take to return after it is killed.
  absl::Duration unwind_limit;
  std::atomic<int64_t> wall_jump_ms{0};

  int64_t WallTimeMs() const { return scheduler->WallTimeMs() + wall_jump_ms.load(); }
};

// A Scheduler that runs its tasks on a parent scheduler, and can cancel all their waits. Safe to
// call from any thread.
class Scope final : public Scheduler {
 public:
  Scope(std::shared_ptr<Scheduler> parent, std::shared_ptr<SharedState> shared);

  // Never waits, and may be called under any lock.
  void Cancel(absl::Status why) { cancellable_.Cancel(std::move(why)); }
  // Waits for every task to return, unless the caller is one of them. Aborts if a task does not
  // return within the unwind limit.
  void AwaitTasks();
  bool CallerIsTask();
  // The innermost scope of which the caller is a task, or null.
  static Scope* OfCaller();

  // Spawn for a test: the scope holds the task, and an exception fails the test. Once the scope is
  // cancelled, `body` never runs.
  std::shared_ptr<Task> SpawnHeld(std::string name, std::function<void()> body);

  // `fault` runs once, at the given step. An error from `fault` fails the call that took the step.
  void AtStep(testing::StepPoint point, std::function<absl::Status()> fault);
  void LoseAcknowledgement(int64_t skip);

  int64_t WallTimeMs() override { return shared_->WallTimeMs(); }
  Instant Now() override { return shared_->scheduler->Now(); }
  uint64_t Random() override { return shared_->scheduler->Random(); }
  absl::StatusOr<std::shared_ptr<Task>> Spawn(std::string name,
                                              std::function<void()> body) override;
  absl::Status Wait(Signal& signal, Signal::Ticket ticket, Instant deadline) override;
  absl::Status Yield(std::string_view step) override;
  absl::Status status() override { return cancellable_.status(); }

 private:
  struct Live {
    std::string name;
    std::thread::id thread{};
  };
  struct Trap {
    std::string step;
    int64_t skip = 0;
    std::function<absl::Status()> fault;
  };

  const std::shared_ptr<SharedState> shared_;

  std::mutex mutex_;
  std::list<Live> live_ INLOG_GUARDED_BY(mutex_);
  Signal task_ended_{"killed tasks to return"};
  std::vector<Trap> traps_ INLOG_GUARDED_BY(mutex_);
  std::vector<std::shared_ptr<Task>> held_ INLOG_GUARDED_BY(mutex_);
  // Declared last, so that it joins the tasks before the other members are destroyed.
  ScopedRuntime cancellable_;
};

}  // namespace inlog::internal
