#include "common/callback_threads.h"

#include "absl/cleanup/cleanup.h"
#include "base/errors.h"
#include "base/process.h"

namespace inlog::internal {

void CallbackQueue::Post(Worker::Job job) { threads_.Post(*this, std::move(job)); }

absl::Status CallbackQueue::StartAsync(const char* what, DoneCallback done, size_t data_bytes,
                                       absl::FunctionRef<absl::Status(DoneCallback)> start) {
  const size_t bytes = kAsyncCallBytes + data_bytes;
  const bool has_done = done != nullptr;
  ScopedLock lock(mutex_);
  INLOG_RETURN_IF_ERROR(failure_);
  if (call_bytes_ > 0 && call_bytes_ + bytes > kAsyncBytesMax) {
    return Error(Reason::kBufferFull,
                 "%d earlier asynchronous calls still wait for the disk or for a callback",
                 calls_.size());
  }
  const uint64_t id = ++calls_made_;
  calls_.emplace_hint(calls_.end(), id, AsyncCall{what, std::move(done), bytes});
  call_bytes_ += bytes;
  lock.unlock();

  absl::Cleanup withdraw = [&] { Take(id); };
  INLOG_RETURN_IF_ERROR(
      start([self = shared_from_this(), id, has_done](const absl::Status& outcome) {
        if (!has_done) return self->Complete(id, outcome);
        self->Post([queue = self.get(), id, outcome] { queue->Complete(id, outcome); });
      }));
  std::move(withdraw).Cancel();
  return absl::OkStatus();
}

void CallbackQueue::Complete(uint64_t id, const absl::Status& outcome) {
  const AsyncCall call = Take(id);
  if (call.done) Call(call.what, [&] { call.done(outcome); });
}

CallbackQueue::AsyncCall CallbackQueue::Take(uint64_t id) {
  const ScopedLock lock(mutex_);
  auto entry = calls_.extract(id);
  if (entry.empty()) return {};
  INLOG_CHECK(call_bytes_ >= entry.mapped().bytes);
  call_bytes_ -= entry.mapped().bytes;
  return std::move(entry.mapped());
}

void CallbackQueue::SetOnFailure(OnFailure on_failure) {
  const ScopedLock lock(mutex_);
  on_failure_.swap(on_failure);
}

void CallbackQueue::Fail(const absl::Status& why) {
  Post([this, why] {
    ScopedLock lock(mutex_);
    failure_ = why;
    const OnFailure on_failure = std::exchange(on_failure_, nullptr);
    const uint64_t first = calls_.empty() ? calls_made_ + 1 : calls_.begin()->first;
    const uint64_t last = calls_made_;
    lock.unlock();
    if (on_failure) on_failure(why);
    for (uint64_t id = first; id <= last; ++id) Complete(id, why);
  });
}

void CallbackQueue::AwaitIdle() {
  if (OnCallbackThread()) return;
  const auto is_idle = [&] {
    const ScopedLock lock(threads_.mutex_);
    return !scheduled_ || progress_.WaitsForCaller();
  };
  threads_.scheduler_->Await(progress_.signal, Instant::Never(), is_idle).IgnoreError();
}

CallbackThreads::CallbackThreads(std::shared_ptr<Scheduler> scheduler,
                                 std::shared_ptr<OutOfMemoryStop> stop, const char* name)
    : scheduler_(std::move(scheduler)), stop_(std::move(stop)), name_(name) {
  idle_.reserve(kThreadsMax);
}

absl::Status CallbackThreads::Start() {
  const ScopedLock lock(mutex_);
  INLOG_CHECK(threads_.empty() && !stopping_);
  return StartThreadLocked();
}

absl::Status CallbackThreads::StartThreadLocked() {
  std::list<Thread> one(1);
  Thread& thread = one.front();
  INLOG_ASSIGN_OR_RETURN(thread.task, scheduler_->Spawn(name_, [this, &thread] { Run(thread); }));
  threads_.splice(threads_.end(), one);
  return absl::OkStatus();
}

void CallbackThreads::Stop() {
  ScopedLock lock(mutex_);
  stopping_ = true;
  // No thread is added from now on, so the list can be read without the lock.
  std::list<Thread>* const threads = &threads_;
  lock.unlock();
  for (Thread& thread : *threads) thread.wake.Notify();
  for (Thread& thread : *threads) thread.task->Join();

  // Jobs are left only if the threads never started, or their scheduler was cancelled.
  lock.lock();
  while (!ready_.empty()) {
    std::shared_ptr<CallbackQueue> queue = std::move(ready_.front());
    ready_.pop_front();
    queue->scheduled_ = false;
    queue->progress_.signal.Notify();
    std::vector<Worker::Job> dropped = std::move(queue->jobs_);
    WithoutLock(mutex_, [&] {
      dropped.clear();
      queue.reset();
    });
  }
}

std::shared_ptr<CallbackQueue> CallbackThreads::NewQueue(CallbackQueue::Runner runner) {
  auto queue = std::make_shared<CallbackQueue>(*this, std::move(runner));
  const ScopedLock lock(mutex_);
  if (queues_.size() > 2 * queues_after_pruning_) {
    std::erase_if(queues_, [](const auto& known) { return known.expired(); });
    queues_after_pruning_ = queues_.size();
  }
  queues_.push_back(queue);
  return queue;
}

void CallbackThreads::FailAll(const absl::Status& why) {
  ScopedLock lock(mutex_);
  const std::vector<std::weak_ptr<CallbackQueue>> queues = queues_;
  lock.unlock();
  for (const std::weak_ptr<CallbackQueue>& known : queues) {
    if (const std::shared_ptr<CallbackQueue> queue = known.lock()) queue->Fail(why);
  }
}

void CallbackThreads::Post(CallbackQueue& queue, Worker::Job job) {
  ScopedLock lock(mutex_);
  if (stopping_ && threads_ended_ == threads_.size()) return;
  // Allocate before changing anything, so that a failure leaves the queue usable.
  Queues entry;
  if (!queue.scheduled_) entry.push_back(queue.shared_from_this());
  queue.jobs_.push_back(std::move(job));
  if (std::exchange(queue.scheduled_, true)) return;
  ready_.splice(ready_.end(), entry);
  if (!idle_.empty()) {
    Thread* const thread = idle_.back();
    idle_.pop_back();
    lock.unlock();
    thread->wake.Notify();
  } else if (!threads_.empty() && threads_.size() < kThreadsMax && !stopping_) {
    StartThreadLocked().IgnoreError();
  }
}

void CallbackThreads::Run(Thread& thread) {
  const CallFrame frame(this);
  WatchThreadForExit();
  const ScopedLock lock(mutex_);
  while (scheduler_->status().ok() && !(stopping_ && ready_.empty())) {
    if (!ready_.empty()) {
      ServeLocked();
      continue;
    }
    const Signal::Ticket ticket = thread.wake.ticket();
    idle_.push_back(&thread);
    WithoutLock(mutex_, [&] {
      return scheduler_->Wait(thread.wake, ticket, Instant::Never());
    }).IgnoreError();
    std::erase(idle_, &thread);
  }
  ++threads_ended_;
}

void CallbackThreads::ServeLocked() {
  Queues entry;
  entry.splice(entry.end(), ready_, ready_.begin());
  CallbackQueue& queue = *entry.front();
  INLOG_CHECK(queue.scheduled_);
  std::vector<Worker::Job> jobs = std::exchange(queue.jobs_, {});
  WithoutLock(mutex_, [&] {
    const CallFrame frame(&queue);
    running_callback = &queue.progress_;
    for (Worker::Job& job : jobs) {
      if (scheduler_->status().ok()) stop_->Survive(job);
      job = nullptr;
    }
    running_callback = nullptr;
  });
  // A queue that has more work goes to the back, so that each queue gets its turn.
  if (!queue.jobs_.empty()) return ready_.splice(ready_.end(), entry);
  queue.scheduled_ = false;
  queue.progress_.signal.Notify();
  // This may destroy the queue, which holds functions of the application.
  WithoutLock(mutex_, [&] { entry.clear(); });
}

}  // namespace inlog::internal
