#include "env/disk_watch.h"

#include <algorithm>

#include "base/check.h"

namespace inlog::internal {
namespace {

thread_local const DiskWatch* directly_called_watch = nullptr;

class ReleasingScheduler final : public Scheduler {
 public:
  ReleasingScheduler(Scheduler& parent, DiskWatch& watch) : parent_(parent), watch_(watch) {}

  absl::Status Wait(Signal& signal, Signal::Ticket ticket, Instant deadline) override {
    return watch_.Wait(parent_, signal, ticket, deadline);
  }
  int64_t WallTimeMs() override { return parent_.WallTimeMs(); }
  Instant Now() override { return parent_.Now(); }
  bool HasReached(Instant deadline) override { return parent_.HasReached(deadline); }
  uint64_t Random() override { return parent_.Random(); }
  absl::StatusOr<std::shared_ptr<Task>> Spawn(std::string name,
                                              std::function<void()> body) override {
    return parent_.Spawn(std::move(name), std::move(body));
  }
  absl::Status Yield(std::string_view step) override { return parent_.Yield(step); }
  absl::Status status() override { return parent_.status(); }

 private:
  Scheduler& parent_;
  DiskWatch& watch_;
};

}  // namespace

DirectDiskCalls::DirectDiskCalls(const DiskWatch& watch)
    : outer_(std::exchange(directly_called_watch, &watch)) {}

DirectDiskCalls::~DirectDiskCalls() { directly_called_watch = outer_; }

const absl::Status& DiskCallLimit::Refusal() {
  static const auto* const kRefusal =
      new absl::Status(Error(Reason::kOutOfResources, "this thread may not wait for the disk"));
  return *kRefusal;
}

struct DiskWatch::HelperJob {
  Worker::Job run;
  std::atomic<bool> started{false};
  std::atomic<bool> finished{false};
  Signal done{"a broker's disk"};
  // Read only after `finished`.
  absl::Status status;
  // These two need the watch's mutex.
  bool is_late_read = false;
  Worker* helper = nullptr;
};

DiskWatch::DiskWatch(std::shared_ptr<Scheduler> scheduler)
    : scheduler_(std::move(scheduler)),
      releasing_scheduler_(std::make_unique<ReleasingScheduler>(*scheduler_, *this)),
      closer_(scheduler_) {}

void DiskWatch::Enable(absl::Duration limit, std::shared_ptr<Worker> timers,
                       std::function<void()> on_change) {
  if (enabled()) return;
  limit_ = limit;
  timers_ = std::move(timers);
  on_change_ = std::move(on_change);
  closer_.StartOnDemand("inlog-disk");
  enabled_.store(true, std::memory_order_release);
}

absl::Status DiskWatch::hang() const {
  if (!hung_) return absl::OkStatus();
  const ScopedLock lock(mutex_);
  return hang_;
}

absl::Status DiskWatch::Resume() {
  const ScopedLock lock(mutex_);
  if (!running_.empty() || unfinished_jobs_ > 0) return hang_;
  hung_ = false;
  hang_ = absl::OkStatus();
  return absl::OkStatus();
}

void DiskWatch::Stop() {
  {
    const ScopedLock lock(mutex_);
    stopped_ = true;
  }
  closer_.Stop();
  for (Worker& helper : helpers_) helper.Stop();
}

bool DiskWatch::IsDirect() const { return !enabled() || directly_called_watch == this; }

absl::Status DiskWatch::CheckAllowed() const {
  if (DiskCallLimit::current() == DiskCallLimit::kNoCalls) return DiskCallLimit::Refusal();
  CheckNoLockHeld();
  return hang();
}

absl::Status DiskWatch::RunHere(std::string_view action, std::string_view path,
                                absl::FunctionRef<void()> call) {
  if (!enabled()) {
    call();
    return absl::OkStatus();
  }
  INLOG_RETURN_IF_ERROR(CheckAllowed());
  ScopedLock lock(mutex_);
  INLOG_RETURN_IF_ERROR(hang_);
  const auto running = running_.insert(running_.end(), {scheduler_->Now(), action, path});
  SetTimerLocked();
  lock.unlock();
  call();
  lock.lock();
  running_.erase(running);
  // If the disk was declared hung during the call, the broker is out of service, so the call must
  // fail.
  absl::Status outcome = hang_;
  NoteReturnedLocked();
  return outcome;
}

absl::Status DiskWatch::RunOnHelper(std::string_view action, const std::string& path,
                                    std::function<void()> call) {
  INLOG_CHECK(enabled());
  const bool brief =
      action == kReadAction && DiskCallLimit::current() == DiskCallLimit::kBriefReads;
  const auto too_slow = [&] { return Error(Reason::kTimedOut, "reading %s is slow", path); };
  if (const ScopedLock lock(mutex_); brief && late_reads_ > 0) return too_slow();

  const auto job = std::make_shared<HelperJob>();
  job->run = [this, &status = job->status, action, path, call = std::move(call)] {
    status = RunHere(action, path, call);
  };
  Post(job);
  const absl::Status waited =
      Await(*job, brief ? scheduler_->Now() + kBriefDiskWait : Instant::Never());
  const ScopedLock lock(mutex_);
  if (job->finished) return job->status;
  if (!absl::IsDeadlineExceeded(waited)) return waited;
  job->is_late_read = true;
  ++late_reads_;
  return too_slow();
}

absl::Status DiskWatch::RunToEnd(Worker::Job run) {
  if (IsDirect()) {
    run();
    return absl::OkStatus();
  }
  CheckNoLockHeld();
  const auto job = std::make_shared<HelperJob>();
  job->run = std::move(run);
  // Nobody waits for these jobs, so they share one thread however many they are.
  if (hung_) job->helper = &closer_;
  Post(job);
  return Await(*job, Instant::Never());
}

void DiskWatch::Post(const std::shared_ptr<HelperJob>& job) {
  ScopedLock lock(mutex_);
  ++unfinished_jobs_;
  if (!stopped_ && job->helper == nullptr) {
    if (!idle_helpers_.empty()) {
      job->helper = idle_helpers_.back();
      idle_helpers_.pop_back();
    } else if (helpers_.emplace_back(scheduler_).Start("inlog-disk").ok()) {
      job->helper = &helpers_.back();
    } else {
      helpers_.pop_back();
    }
  }
  Worker* const helper = job->helper;
  lock.unlock();
  if (helper == nullptr || !helper->Post([this, job] { RunOnce(*job); })) RunOnce(*job);
}

void DiskWatch::RunOnce(HelperJob& job) {
  if (job.started.exchange(true)) return;
  {
    const DirectDiskCalls direct(*this);
    job.run();
    // What the job owns may call the disk as it is destroyed.
    job.run = nullptr;
  }
  ScopedLock lock(mutex_);
  job.finished = true;
  INLOG_CHECK(unfinished_jobs_ > 0);
  INLOG_CHECK(!job.is_late_read || late_reads_ > 0);
  --unfinished_jobs_;
  if (job.is_late_read) --late_reads_;
  if (job.helper != nullptr && job.helper != &closer_) idle_helpers_.push_back(job.helper);
  NoteReturnedLocked();
  lock.unlock();
  job.done.Notify();
}

absl::Status DiskWatch::Await(HelperJob& job, Instant deadline) {
  absl::Status waited = scheduler().Await(job.done, deadline, [&] { return job.finished.load(); });
  // A cancelled scheduler's workers drop their jobs.
  if (absl::IsCancelled(waited)) RunOnce(job);
  return job.finished ? absl::OkStatus() : waited;
}

absl::Status DiskWatch::Wait(Scheduler& caller, Signal& signal, Signal::Ticket ticket,
                             Instant deadline) {
  if (IsDirect()) return caller.Wait(signal, ticket, deadline);
  ScopedLock lock(mutex_);
  if (hung_) {
    const absl::Status hang = hang_;
    lock.unlock();
    return scheduler_->status().ok() ? hang : scheduler_->status();
  }
  awaited_.push_back(&signal);
  lock.unlock();
  absl::Status waited = caller.Wait(signal, ticket, deadline);
  lock.lock();
  awaited_.erase(std::ranges::find(awaited_, &signal));
  return waited.ok() ? hang_ : waited;
}

void DiskWatch::NoteReturnedLocked() {
  INLOG_CHECK(idle_helpers_.size() <= helpers_.size());
  INLOG_CHECK(hung_.load() == !hang_.ok());
  const bool answered = hung_ && running_.empty() && unfinished_jobs_ == 0 && !stopped_;
  if (answered) WithoutLock(mutex_, [&] { on_change_(); });
}

// One timer serves all calls, so a busy disk costs one wake-up for each limit.
void DiskWatch::SetTimerLocked() {
  if (running_.empty() || std::exchange(timer_set_, true)) return;
  timers_->PostAt(running_.front().start + limit_, [weak = weak_from_this()] {
    if (const std::shared_ptr<DiskWatch> self = weak.lock()) self->OnTimer();
  });
}

void DiskWatch::OnTimer() {
  ScopedLock lock(mutex_);
  timer_set_ = false;
  if (running_.empty() || hung_ || stopped_) return;
  const RunningCall& oldest = running_.front();
  if (scheduler_->Now() < oldest.start + limit_) return SetTimerLocked();
  hang_ = Error(Reason::kIoError, "cannot %s %s: the disk has not answered for %s", oldest.action,
                oldest.path, absl::FormatDuration(limit_));
  hung_ = true;
  for (Signal* signal : awaited_) signal->Notify();
  lock.unlock();
  on_change_();
}

}  // namespace inlog::internal
