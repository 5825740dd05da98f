#include "common/worker.h"

#include "base/errors.h"

namespace inlog::internal {

absl::Status Worker::Start(std::string name) {
  const ScopedLock lock(mutex_);
  name_ = std::move(name);
  return SpawnLocked();
}

void Worker::StartOnDemand(std::string name) {
  const ScopedLock lock(mutex_);
  name_ = std::move(name);
  if (!jobs_.empty() || !timers_.empty()) SpawnLocked().IgnoreError();
}

absl::Status Worker::StartNow() {
  const ScopedLock lock(mutex_);
  return SpawnLocked();
}

absl::Status Worker::SpawnLocked() {
  if (task_ != nullptr || name_.empty() || stopping_) return absl::OkStatus();
  INLOG_ASSIGN_OR_RETURN(task_, scheduler_->Spawn(name_, [this] { Run(); }));
  return absl::OkStatus();
}

void Worker::Stop() {
  std::shared_ptr<Task> task;
  {
    const ScopedLock lock(mutex_);
    stopping_ = true;
    task = task_;
    WakeLocked();
  }
  if (task != nullptr) task->Join();
  // Destroying a job can post another, so that happens after the lock is released.
  std::vector<Job> jobs;
  std::map<Timer, Job> timers;
  const ScopedLock lock(mutex_);
  stopped_ = true;
  jobs.swap(jobs_);
  timers.swap(timers_);
}

bool Worker::Post(Job job) {
  bool wake = false;
  {
    const ScopedLock lock(mutex_);
    if (stopped_ || !SpawnLocked().ok()) return false;
    jobs_.push_back(std::move(job));
    wake = std::exchange(sleeping_, false);
  }
  if (wake) wake_.Notify();
  return true;
}

Worker::Timer Worker::PostAt(Instant when, Job job) {
  const ScopedLock lock(mutex_);
  const Timer timer{when, ++timers_made_};
  if (stopped_ || when == Instant::Never()) return timer;
  const auto added = timers_.emplace(timer, std::move(job)).first;
  if (added == timers_.begin()) WakeLocked();
  SpawnLocked().IgnoreError();
  return timer;
}

void Worker::Cancel(const Timer& timer) {
  decltype(timers_)::node_type cancelled;
  const ScopedLock lock(mutex_);
  cancelled = timers_.extract(timer);
}

void Worker::WakeLocked() {
  if (std::exchange(sleeping_, false)) wake_.Notify();
}

void Worker::Run() {
  std::vector<Job> due;
  while (scheduler_->status().ok()) {
    const Signal::Ticket ticket = wake_.ticket();
    Instant deadline = Instant::Never();
    {
      const ScopedLock lock(mutex_);
      due.swap(jobs_);
      while (!timers_.empty() && !stopping_) {
        if (timers_.begin()->first.first > scheduler_->Now()) {
          deadline = timers_.begin()->first.first;
          break;
        }
        due.push_back(std::move(timers_.extract(timers_.begin()).mapped()));
      }
      if (due.empty() && stopping_) {
        stopped_ = true;
        break;
      }
      sleeping_ = due.empty();
    }
    if (due.empty()) scheduler_->Wait(wake_, ticket, deadline).IgnoreError();
    for (Job& job : due) {
      if (scheduler_->status().ok()) job();
      job = nullptr;
    }
    due.clear();
  }
}

void ShareOut(Scheduler& scheduler, size_t helpers, size_t count,
              absl::FunctionRef<void(size_t)> work) {
  std::atomic<size_t> next{0};
  std::atomic<size_t> finished{0};
  const auto take_turns = [&] {
    for (size_t index = next++; index < count; index = next++, ++finished) work(index);
  };
  std::vector<std::shared_ptr<Task>> tasks;
  while (tasks.size() < helpers) {
    absl::StatusOr<std::shared_ptr<Task>> task = scheduler.Spawn("inlog-helper", take_turns);
    if (!task.ok()) break;
    tasks.push_back(*std::move(task));
  }
  take_turns();
  for (const std::shared_ptr<Task>& task : tasks) task->Join();
  // A helper ran out of memory, so the caller must not rely on the results.
  if (finished != count) throw std::bad_alloc();
}

}  // namespace inlog::internal
