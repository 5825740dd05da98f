#include "testing/scope.h"

#include <algorithm>
#include <exception>
#include <utility>

#include "base/errors.h"
#include "env/env.h"

namespace inlog::internal {
namespace {

static_assert(testing::kBeforeWrite == kStepWrite && testing::kAfterWrite == kStepAcknowledge &&
              testing::kBeforePoll == kStepPoll && testing::kBeforeCommit == kStepCommit &&
              testing::kAfterCommit == kStepCommitted);

thread_local Scope* innermost_scope = nullptr;

// The handle of a task whose body never runs.
class NeverStarted final : public Task {
 public:
  void Join() override {}
};

}  // namespace

Scope::Scope(std::shared_ptr<Scheduler> parent, std::shared_ptr<SharedState> shared)
    : shared_(std::move(shared)), cancellable_(std::move(parent), nullptr, {}) {}

bool Scope::CallerIsTask() {
  const ScopedLock lock(mutex_);
  return std::ranges::find(live_, std::this_thread::get_id(), &Live::thread) != live_.end();
}

Scope* Scope::OfCaller() { return innermost_scope; }

void Scope::AwaitTasks() {
  if (CallerIsTask()) return;
  std::string names;
  const absl::Status waited =
      shared_->scheduler->Await(task_ended_, Now() + shared_->unwind_limit, [&] {
        const ScopedLock lock(mutex_);
        names.clear();
        for (const Live& task : live_) names.append(" ").append(Quoted(task.name));
        return live_.empty();
      });
  if (!waited.ok()) {
    shared_->failures.Abort(
        "a task must return once a call gives it a Cancelled status, but these ignore their kill:" +
        names);
  }
  cancellable_.JoinTasks();
}

absl::StatusOr<std::shared_ptr<Task>> Scope::Spawn(std::string name, std::function<void()> body) {
  ScopedLock lock(mutex_);
  const auto live = live_.insert(live_.end(), {name});
  lock.unlock();
  const auto forget = [this, live] {
    const ScopedLock forgetting(mutex_);
    live_.erase(live);
    task_ended_.Notify();
  };
  absl::StatusOr<std::shared_ptr<Task>> task =
      cancellable_.Spawn(std::move(name), [this, live, forget, body = std::move(body)]() mutable {
        {
          const ScopedLock starting(mutex_);
          live->thread = std::this_thread::get_id();
        }
        Scope* const outer = std::exchange(innermost_scope, this);
        try {
          body();
        } catch (const std::exception& error) {
          shared_->failures.Report(
              absl::StrFormat("the task %s threw: %s", Quoted(live->name), error.what()));
        } catch (...) {
          shared_->failures.Report(absl::StrFormat("the task %s threw", Quoted(live->name)));
        }
        body = nullptr;
        innermost_scope = outer;
        forget();
      });
  if (!task.ok()) forget();
  return task;
}

std::shared_ptr<Task> Scope::SpawnHeld(std::string name, std::function<void()> body) {
  absl::StatusOr<std::shared_ptr<Task>> task = Spawn(std::move(name), std::move(body));
  if (!task.ok()) {
    if (!absl::IsCancelled(task.status())) shared_->failures.Report(MessageOf(task.status()));
    return std::make_shared<NeverStarted>();
  }
  const ScopedLock lock(mutex_);
  return held_.emplace_back(*std::move(task));
}

void Scope::AtStep(testing::StepPoint point, std::function<absl::Status()> fault) {
  const ScopedLock lock(mutex_);
  traps_.push_back({std::string(point.step), point.skip, std::move(fault)});
}

void Scope::LoseAcknowledgement(int64_t skip) {
  AtStep({testing::kAfterWrite, skip}, [] {
    return WithMayBeWritten(Error(Reason::kTimedOut, "the test lost the acknowledgement"));
  });
}

absl::Status Scope::Wait(Signal& signal, Signal::Ticket ticket, Instant deadline) {
  // A task that loops on cancelled waits must still pass the baton, so that another task can run
  // and report it.
  if (!status().ok()) return cancellable_.Yield("cancelled");
  return cancellable_.Wait(signal, ticket, deadline);
}

absl::Status Scope::Yield(std::string_view step) {
  INLOG_RETURN_IF_ERROR(cancellable_.Yield(step));
  std::vector<std::function<absl::Status()>> sprung;
  {
    const ScopedLock lock(mutex_);
    for (Trap& trap : traps_) {
      if ((trap.step.empty() || trap.step == step) && trap.skip-- <= 0) {
        sprung.push_back(std::exchange(trap.fault, nullptr));
      }
    }
    if (sprung.empty()) return absl::OkStatus();
    std::erase_if(traps_, [](const Trap& trap) { return trap.fault == nullptr; });
  }
  absl::Status result;
  for (const auto& fault : sprung) result.Update(fault());
  INLOG_RETURN_IF_ERROR(status());
  return result;
}

}  // namespace inlog::internal
