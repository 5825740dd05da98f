#include "env/scoped_runtime.h"

#include <algorithm>
#include <utility>

#include "base/check.h"
#include "base/errors.h"
#include "base/names.h"
#include "base/ranked_mutex.h"
#include "env/files.h"

namespace inlog::internal {

// Keeps a task alive for the scope, even if the handle that Spawn returned is destroyed.
struct ScopedRuntime::Running {
  std::shared_ptr<Task> task;
  std::shared_ptr<std::atomic<bool>> finished = std::make_shared<std::atomic<bool>>(false);
};

namespace {

class TaskHandle final : public Task {
 public:
  TaskHandle(std::shared_ptr<Task> task, std::shared_ptr<const void> identity)
      : task_(std::move(task)), identity_(std::move(identity)) {}
  ~TaskHandle() override {
    if (current != identity_.get()) task_->Join();
  }

  void Join() override { task_->Join(); }

  // The identity of the task that this thread runs.
  static inline thread_local const void* current = nullptr;

 private:
  const std::shared_ptr<Task> task_;
  const std::shared_ptr<const void> identity_;
};

}  // namespace

ScopedRuntime::ScopedRuntime(std::shared_ptr<Scheduler> parent, std::shared_ptr<Disk> disk,
                             std::string stores_directory,
                             std::function<void(const absl::Status&)> on_loss)
    : parent_(std::move(parent)),
      disk_(std::move(disk)),
      stores_directory_(std::move(stores_directory)),
      on_loss_(std::move(on_loss)) {}

void ScopedRuntime::Cancel(absl::Status why) {
  INLOG_CHECK(!why.ok());
  const ScopedLock lock(mutex_);
  if (cancelled_.load()) return;
  why_ = std::move(why);
  cancelled_.store(true);
  for (Signal* signal : awaited_) signal->Notify();
}

void ScopedRuntime::JoinTasks() {
  while (true) {
    std::vector<std::shared_ptr<Running>> tasks;
    {
      const ScopedLock lock(mutex_);
      tasks.swap(tasks_);
    }
    if (tasks.empty()) return;
    for (const std::shared_ptr<Running>& running : tasks) running->task->Join();
  }
}

absl::StatusOr<std::shared_ptr<Task>> ScopedRuntime::Spawn(std::string name,
                                                           std::function<void()> body) {
  // Dropping a finished task joins it, so that happens after the lock is released.
  std::vector<std::shared_ptr<Running>> finished;
  const ScopedLock lock(mutex_);
  INLOG_RETURN_IF_ERROR(status());
  for (std::shared_ptr<Running>& running : tasks_) {
    if (running->finished->load()) finished.push_back(std::move(running));
  }
  std::erase(tasks_, nullptr);

  auto running = std::make_shared<Running>();
  auto run = [body = std::move(body), done = running->finished]() mutable {
    const void* outer = std::exchange(TaskHandle::current, done.get());
    body();
    body = nullptr;
    TaskHandle::current = outer;
    done->store(true);
  };
  INLOG_ASSIGN_OR_RETURN(running->task, parent_->Spawn(std::move(name), std::move(run)));
  tasks_.push_back(running);
  return std::make_shared<TaskHandle>(running->task, running->finished);
}

absl::Status ScopedRuntime::Wait(Signal& signal, Signal::Ticket ticket, Instant deadline) {
  CheckNoLockHeld();
  {
    const ScopedLock lock(mutex_);
    if (cancelled_.load()) return why_;
    awaited_.push_back(&signal);
  }
  absl::Status waited = parent_->Wait(signal, ticket, deadline);
  const ScopedLock lock(mutex_);
  awaited_.erase(std::find(awaited_.begin(), awaited_.end(), &signal));
  return cancelled_.load() ? why_ : waited;
}

absl::Status ScopedRuntime::Yield(std::string_view step) {
  CheckNoLockHeld();
  absl::Status yielded = parent_->Yield(step);
  if (cancelled_.load(std::memory_order_acquire)) [[unlikely]]
    return why_;
  return yielded;
}

absl::Status ScopedRuntime::status() {
  if (cancelled_.load(std::memory_order_acquire)) [[unlikely]]
    return why_;
  return parent_->status();
}

absl::StatusOr<std::unique_ptr<Store>> ScopedRuntime::OpenStore(std::string_view name,
                                                                OpenMode mode) {
  INLOG_RETURN_IF_ERROR(status());
  if (stores_directory_.empty())
    return Error(Reason::kMisuse, "stores need a directory: set ConnectOptions::stores_directory");
  if (const std::optional<std::string> problem = FileNameProblem(name)) {
    return Error(Reason::kInvalidArgument, "the store name %s %s", Quoted(name), *problem);
  }
  INLOG_RETURN_IF_ERROR(CreateDirectoriesDurably(*disk_, stores_directory_));
  INLOG_ASSIGN_OR_RETURN(std::unique_ptr<Store> store,
                         disk_->OpenLargeStore(JoinPath(stores_directory_, name), mode));
  if (on_loss_ && !store->LossAtOpen().ok()) on_loss_(store->LossAtOpen());
  return store;
}

}  // namespace inlog::internal
