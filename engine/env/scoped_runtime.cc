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
  // `identity` is the owner of the task's CallFrame.
  explicit TaskHandle(std::shared_ptr<const void> identity) : identity_(std::move(identity)) {}
  ~TaskHandle() override {
    const bool joins = task != nullptr && !CallFrame::Includes(identity_.get()) &&
                       CurrentExitStage() != ExitStage::kAbandoning;
    if (joins) Join();
  }

  void Join() override {
    const WaitingForThreadsOf waiting(identity_.get());
    task->Join();
  }

  // Null if the task could not be started.
  std::shared_ptr<Task> task;

 private:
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
  // Under the lock, so that no task starts after this has returned.
  const ScopedLock lock(mutex_);
  waits_.Cancel(std::move(why));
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
  INLOG_RETURN_IF_ERROR(creator_.Check());
  // Dropping a finished task joins it, so that happens after the lock is released.
  std::vector<std::shared_ptr<Running>> finished;
  const ScopedLock lock(mutex_);
  INLOG_RETURN_IF_ERROR(status());
  // Allocate first, so that nothing can fail between two changes.
  if (tasks_.size() == tasks_.capacity()) tasks_.reserve((2 * tasks_.size()) + 1);
  finished.reserve(tasks_.size());
  for (std::shared_ptr<Running>& running : tasks_) {
    if (running->finished->load()) finished.push_back(std::move(running));
  }
  std::erase(tasks_, nullptr);

  auto running = std::make_shared<Running>();
  const auto handle = std::make_shared<TaskHandle>(running->finished);
  auto run = [this, body = std::move(body), done = running->finished]() mutable {
    const CallFrame scope_frame(this);
    const CallFrame task_frame(done.get());
    WatchThreadForExit();
    // Moved here, so that what the function holds is destroyed inside the frames.
    std::exchange(body, nullptr)();
    done->store(true);
  };
  INLOG_ASSIGN_OR_RETURN(running->task, parent_->Spawn(std::move(name), std::move(run)));
  handle->task = running->task;
  tasks_.push_back(std::move(running));
  return handle;
}

absl::Status ScopedRuntime::Wait(Signal& signal, Signal::Ticket ticket, Instant deadline) {
  CheckNoLockHeld();
  INLOG_RETURN_IF_ERROR(creator_.Check());
  return waits_.Wait(signal, [&] { return parent_->Wait(signal, ticket, deadline); });
}

absl::Status ScopedRuntime::Yield(std::string_view step) {
  CheckNoLockHeld();
  absl::Status yielded = parent_->Yield(step);
  return waits_.cancelled() ? waits_.status() : yielded;
}

absl::Status ScopedRuntime::status() {
  return waits_.cancelled() ? waits_.status() : parent_->status();
}

absl::StatusOr<std::unique_ptr<Store>> ScopedRuntime::OpenStore(std::string_view name,
                                                                OpenMode mode) try {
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
} catch (const std::bad_alloc&) {
  return OutOfMemory();
}

}  // namespace inlog::internal
