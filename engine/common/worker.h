// One thread that runs jobs in the order given, and timers when they are due.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "absl/functional/any_invocable.h"
#include "base/ranked_mutex.h"
#include "inlog/runtime.h"

namespace inlog::internal {

// Safe to call from any thread. Every method except Stop may be called under any lock above
// Rank::kLeaf. If the scheduler is cancelled, the remaining jobs never run.
class Worker {
 public:
  using Job = absl::AnyInvocable<void()>;
  using Timer = std::pair<Instant, uint64_t>;

  explicit Worker(std::shared_ptr<Scheduler> scheduler) : scheduler_(std::move(scheduler)) {}
  ~Worker() { Stop(); }

  // Starts the thread. Jobs that were posted earlier run only after this call.
  absl::Status Start(std::string name);
  // The thread starts with the first job. If starting fails, Post refuses that job. So for work
  // that must not be refused, also call StartNow.
  void StartOnDemand(std::string name);
  // Starts the thread of StartOnDemand, unless it runs already.
  absl::Status StartNow();
  // Runs the jobs that are posted, and those that they post; drops the timers; joins the thread.
  void Stop();

  // False once the worker has stopped, or if its thread cannot be started.
  bool Post(Job job);
  Timer PostAt(Instant when, Job job);
  // Has no effect on a timer that has started.
  void Cancel(const Timer& timer);

 private:
  void Run();
  void WakeLocked() INLOG_REQUIRES(mutex_);
  absl::Status SpawnLocked() INLOG_REQUIRES(mutex_);

  const std::shared_ptr<Scheduler> scheduler_;
  Signal wake_{"work"};

  RankedMutex<Rank::kLeaf> mutex_;
  std::string name_ INLOG_GUARDED_BY(mutex_);
  std::shared_ptr<Task> task_ INLOG_GUARDED_BY(mutex_);
  std::vector<Job> jobs_ INLOG_GUARDED_BY(mutex_);
  std::map<Timer, Job> timers_ INLOG_GUARDED_BY(mutex_);
  uint64_t timers_made_ INLOG_GUARDED_BY(mutex_) = 0;
  bool sleeping_ INLOG_GUARDED_BY(mutex_) = false;
  bool stopping_ INLOG_GUARDED_BY(mutex_) = false;
  bool stopped_ INLOG_GUARDED_BY(mutex_) = false;
};

// Calls `work` with each number below `count`. The calls are shared among this thread and up to
// `helpers` new threads.
void ShareOut(Scheduler& scheduler, size_t helpers, size_t count,
              absl::FunctionRef<void(size_t)> work);

}  // namespace inlog::internal
