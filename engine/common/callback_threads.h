// Runs the application's callbacks. Each producer and consumer has a queue of its own, and so do
// the events. The queues share a few threads, so a slow callback holds up only its own queue.
#pragma once

#include <functional>
#include <list>
#include <map>
#include <memory>
#include <string_view>
#include <vector>

#include "absl/functional/function_ref.h"
#include "base/call_frame.h"
#include "common/out_of_memory_stop.h"
#include "common/worker.h"
#include "inlog/producer.h"

namespace inlog::internal {

class CallbackThreads;

// Runs jobs one at a time, in the order given. Safe to call from any thread. Except for AwaitIdle,
// each method may be called under any lock above Rank::kLeaf. The CallbackThreads must outlive
// every call.
class CallbackQueue : public std::enable_shared_from_this<CallbackQueue> {
 public:
  // Runs a function of the application, and deals with its exceptions. `what` names the function.
  using Runner = std::function<void(std::string_view what, absl::FunctionRef<void()> callback)>;
  using OnFailure = std::function<void(const absl::Status& why)>;

  // The most memory that one queue's unfinished asynchronous calls may hold, and the approximate
  // memory of a call that has no data.
  static constexpr size_t kAsyncBytesMax = size_t{32} << 20;
  static constexpr size_t kAsyncCallBytes = 256;

  CallbackQueue(CallbackThreads& threads, Runner runner)
      : threads_(threads), runner_(std::move(runner)) {}

  // The job is dropped if the threads have stopped.
  void Post(Worker::Job job);
  // For a job: runs a function of the application now.
  void Call(std::string_view what, absl::FunctionRef<void()> callback) const {
    runner_(what, callback);
  }

  // Makes an asynchronous call, which holds `data_bytes` until `done` has run. `start` receives a
  // function. If `start` returns OK, that function must be called once with the outcome, from any
  // thread, and `done` then runs on this queue. `done` may be null. `what` is a string literal.
  absl::Status StartAsync(const char* what, DoneCallback done, size_t data_bytes,
                          absl::FunctionRef<absl::Status(DoneCallback complete)> start);

  // Fail runs `on_failure` on this queue.
  void SetOnFailure(OnFailure on_failure);
  // For an engine that will complete nothing more. Gives `why` to `on_failure` and to every
  // unfinished asynchronous call, and refuses later calls.
  void Fail(const absl::Status& why);
  // Waits until no job is left, even after the engine's other waits have been cancelled. Returns at
  // once where waiting could be a deadlock, as on a callback thread.
  void AwaitIdle();

  // Whether the calling thread is running a job of any queue of these threads.
  bool OnCallbackThread() const { return CallFrame::Includes(&threads_); }
  // Whether the calling thread is running a job of this queue.
  bool IsCurrent() const { return CallFrame::Includes(this); }
  CallbackProgress& progress() { return progress_; }

 private:
  friend class CallbackThreads;

  struct AsyncCall {
    const char* what;
    DoneCallback done;
    size_t bytes;
  };

  void Complete(uint64_t id, const absl::Status& outcome);
  // Returns a call with a null `done` if there is none with this id.
  AsyncCall Take(uint64_t id);

  CallbackThreads& threads_;
  const Runner runner_;
  CallbackProgress progress_;

  // Guarded by the mutex of `threads_`. `scheduled_` is set while the queue has a thread or waits
  // for one.
  std::vector<Worker::Job> jobs_;
  bool scheduled_ = false;

  RankedMutex<Rank::kLeaf> mutex_;
  std::map<uint64_t, AsyncCall> calls_ INLOG_GUARDED_BY(mutex_);
  uint64_t calls_made_ INLOG_GUARDED_BY(mutex_) = 0;
  size_t call_bytes_ INLOG_GUARDED_BY(mutex_) = 0;
  OnFailure on_failure_ INLOG_GUARDED_BY(mutex_);
  absl::Status failure_ INLOG_GUARDED_BY(mutex_);
};

// Starts another thread whenever a queue has work and every thread is busy, up to kThreadsMax. If a
// thread cannot be started, the queue waits for one of the others. Safe to call from any thread. If
// the scheduler is cancelled, the remaining jobs never run.
class CallbackThreads {
 public:
  static constexpr size_t kThreadsMax = 32;

  // `scheduler` must not be one that `stop` cancels, because callbacks still run after that stop.
  // `name` is a string literal.
  CallbackThreads(std::shared_ptr<Scheduler> scheduler, std::shared_ptr<OutOfMemoryStop> stop,
                  const char* name = "inlog-callbacks");
  ~CallbackThreads() { Stop(); }

  // Starts the first thread. Jobs that were posted earlier run only after this call.
  absl::Status Start();
  // Runs the jobs that are posted, and those that they post. Then joins the threads.
  void Stop();

  std::shared_ptr<CallbackQueue> NewQueue(CallbackQueue::Runner runner);
  // Calls Fail on every queue.
  void FailAll(const absl::Status& why);
  bool IsCurrentThread() const { return CallFrame::Includes(this); }
  // For waiting until a callback has returned.
  Scheduler& scheduler() const { return *scheduler_; }

 private:
  friend class CallbackQueue;

  struct Thread {
    Signal wake{"work"};
    std::shared_ptr<Task> task;
  };
  using Queues = std::list<std::shared_ptr<CallbackQueue>>;

  void Post(CallbackQueue& queue, Worker::Job job);
  absl::Status StartThreadLocked() INLOG_REQUIRES(mutex_);
  void Run(Thread& thread);
  // Runs the jobs that the first ready queue has now.
  void ServeLocked() INLOG_REQUIRES(mutex_);

  const std::shared_ptr<Scheduler> scheduler_;
  const std::shared_ptr<OutOfMemoryStop> stop_;
  const char* const name_;

  RankedMutex<Rank::kLeaf> mutex_;
  std::list<Thread> threads_ INLOG_GUARDED_BY(mutex_);
  std::vector<Thread*> idle_ INLOG_GUARDED_BY(mutex_);
  // The queues that wait for a thread.
  Queues ready_ INLOG_GUARDED_BY(mutex_);
  // Every queue. The destroyed ones are removed whenever the size has doubled.
  std::vector<std::weak_ptr<CallbackQueue>> queues_ INLOG_GUARDED_BY(mutex_);
  size_t queues_after_pruning_ INLOG_GUARDED_BY(mutex_) = 0;
  size_t threads_ended_ INLOG_GUARDED_BY(mutex_) = 0;
  bool stopping_ INLOG_GUARDED_BY(mutex_) = false;
};

}  // namespace inlog::internal
