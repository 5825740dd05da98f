#include "testing/baton_scheduler.h"

#include <pthread.h>
#include <semaphore.h>

#include <algorithm>
#include <system_error>

#include "base/errors.h"
#include "base/ranked_mutex.h"
#include "env/channel.h"
#include "testing/task_thread.h"

namespace inlog::internal {
namespace {

constexpr int64_t kWallStartMs = 1'704'067'200'000;  // 2024-01-01T00:00:00Z

// Every step takes virtual time, so that no loop can stop the clock. While nothing else happens,
// each step that does not wait takes longer than the last, so that a spinning task can pass a whole
// day.
constexpr int64_t kWaitNanos = 1'000;
constexpr int64_t kYieldNanos = 10'000;
constexpr int64_t kSpinGrowthNanos = 50;
constexpr int64_t kSpinNanosMax = 100'000'000;

// Scrubbing always has a timer set, and each of its steps passes a day. So if only the scrubbing
// threads have a deadline, a deadlock is reported after fewer steps.
constexpr int64_t kScrubbingStepsMax = 2'000;
constexpr std::string_view kScrubberName = "inlog-scrub";

// These threads make or time another thread's calls to the disk or to another process. A call that
// only reads does not count as activity, so waking these threads does not count either.
bool RelaysCalls(std::string_view name) {
  return name.starts_with("inlog-disk") || name.starts_with("inlog-watch") ||
         name.starts_with("inlog-attached") || name.starts_with("inlog-notices");
}

}  // namespace

// One task: its thread, the semaphore on which it waits for the baton, and what it is waiting for.
struct BatonScheduler::Strand {
  Strand(uint64_t number, std::string label) : id(number), name(std::move(label)) {
    sem_init(&baton, 0, 0);
  }
  ~Strand() { sem_destroy(&baton); }

  void AwaitBaton() {
    while (sem_wait(&baton) != 0) {
    }
  }
  bool CanRun(Instant now) const { return awaited == nullptr || deadline <= now; }

  const uint64_t id;
  const std::string name;
  TaskThread thread;
  pthread_t thread_id = pthread_self();
  sem_t baton{};

  Signal* awaited = nullptr;  // Null unless it is parked.
  Instant deadline = Instant::Never();
  bool ended = false;
  Signal end{"a task to end"};
};

class BatonScheduler::Handle final : public Task {
 public:
  Handle(std::shared_ptr<BatonScheduler> scheduler, std::shared_ptr<Strand> strand)
      : scheduler_(std::move(scheduler)), strand_(std::move(strand)) {}
  ~Handle() override {
    if (strand_->ended || strand_->thread_id == pthread_self()) return;
    scheduler_->Join(*strand_);
  }

  void Join() override { scheduler_->Join(*strand_); }

 private:
  const std::shared_ptr<BatonScheduler> scheduler_;
  const std::shared_ptr<Strand> strand_;
};

BatonScheduler::BatonScheduler(uint64_t seed, std::shared_ptr<Trace> trace, Failures failures,
                               absl::Duration patience, int64_t hung_steps_max)
    : trace_(std::move(trace)),
      failures_(std::move(failures)),
      hung_steps_max_(hung_steps_max),
      rng_(seed),
      application_rng_(rng_.Next()),
      stickiness_(uint64_t{1} << rng_.Below(4)),
      test_(std::make_shared<Strand>(0, "test")),
      strands_{test_},
      running_(test_.get()) {
  trace_->SetRunning(now_, test_->id, test_->name);
  watchdog_.emplace(steps_, patience, [this, patience] {
    failures_.Abort(absl::StrFormat(
        "the task %s has not called into the simulation for %s of real time: it blocks outside "
        "it (on a std::mutex, a future, a real sleep), or loops and ignores its kill",
        Quoted(running_.load()->name), absl::FormatDuration(patience)));
  });
}

BatonScheduler::~BatonScheduler() { Shutdown(); }

void BatonScheduler::Shutdown() {
  if (shut_down_) return;
  INLOG_CHECK(strands_.size() == 1);
  pin_.Release();
  ReapEnded();
  watchdog_.reset();
  cancel_deadlock_ = nullptr;
  shut_down_ = true;
}

int64_t BatonScheduler::WallTimeMs() { return kWallStartMs + (now_.nanos / 1'000'000); }

absl::Status BatonScheduler::status() {
  return shut_down_ ? Error(Reason::kClosed, "the simulation has ended") : absl::OkStatus();
}

absl::StatusOr<std::shared_ptr<Task>> BatonScheduler::Spawn(std::string name,
                                                            std::function<void()> body) {
  INLOG_RETURN_IF_ERROR(status());
  Self();
  ReapEnded();
  ++spawned_;
  auto strand = std::make_shared<Strand>(spawned_, absl::StrFormat("%s#%d", name, spawned_));
  const int error = strand->thread.Start(
      [this, self = strand.get(), body = std::move(body)]() mutable { Run(*self, body); });
  if (error != 0) {
    return Error(Reason::kIoError, "cannot start the thread %s: %s", name,
                 std::generic_category().message(error));
  }
  strand->thread_id = strand->thread.id();
  strand->end.holder().store(strand->thread_id);
  strands_.push_back(strand);
  trace_->Add("spawns", strand->name);
  trace_->NoteChange();
  return std::make_shared<Handle>(shared_from_this(), std::move(strand));
}

void BatonScheduler::Run(Strand& self, std::function<void()>& body) {
  self.AwaitBaton();
  body();
  body = nullptr;  // The destructors of its captures may wait.
  trace_->Add("ends");
  trace_->NoteChange();
  self.ended = true;
  self.end.Notify();
  const auto place = std::ranges::find(strands_, &self, &std::shared_ptr<Strand>::get);
  ended_.push_back(std::move(*place));
  strands_.erase(place);
  HandOver(self, PickNext(self));
}

void BatonScheduler::ReapEnded() {
  for (const std::shared_ptr<Strand>& strand : ended_) strand->thread.Join();
  ended_.clear();
}

absl::Status BatonScheduler::Wait(Signal& signal, Signal::Ticket ticket, Instant deadline) {
  CheckNoLockHeld();
  if (shut_down_) return status();
  Strand& self = Self();
  if (signal.ticket() != ticket || deadline <= now_) GiveWay(self);
  while (signal.ticket() == ticket) {
    if (deadline <= now_) return absl::DeadlineExceededError("");
    trace_->Add("waits for", signal.name());
    SpendTime(kWaitNanos);
    Park(self, signal, deadline);
  }
  return absl::OkStatus();
}

absl::Status BatonScheduler::Yield(std::string_view step) {
  CheckNoLockHeld();
  if (shut_down_) return status();
  Strand& self = Self();
  trace_->Add("step", step);
  GiveWay(self);
  return absl::OkStatus();
}

void BatonScheduler::Join(Strand& other) {
  if (other.ended) return;
  CheckNoLockHeld();
  Strand& self = Self();
  trace_->Add("joins", other.name);
  while (!other.ended) Park(self, other.end, Instant::Never());
}

void BatonScheduler::AwaitTurnOfOther(Instant deadline) {
  Strand& self = Self();
  if (&self != &test()) failures_.Abort("only the test's own thread may call RunUntil");
  Signal turn("a condition to hold");
  test_watches_ = true;
  Park(self, turn, deadline);
  test_watches_ = false;
}

void BatonScheduler::Wake(Signal& signal) {
  // A guest's empty polls and signs of life are messages too. One that does work shows otherwise.
  bool counts = !RelaysCalls(Self().name) && std::string_view(signal.name()) != kChannelSignalName;
  for (const std::shared_ptr<Strand>& strand : strands_) {
    if (strand->awaited != &signal) continue;
    strand->awaited = nullptr;
    counts &= !RelaysCalls(strand->name);
  }
  if (counts) ++wakes_;
}

BatonScheduler::Strand& BatonScheduler::Self() const {
  Strand& self = *running_.load();
  if (self.thread_id != pthread_self()) {
    failures_.Abort(
        "a thread that the simulation did not start has called into it: use Spawn, or TestCluster");
  }
  return self;
}

void BatonScheduler::CountStep() {
  const bool idle = std::exchange(activity_seen_, activity()) == activity();
  idle_steps_ = idle ? idle_steps_ + 1 : 0;
  // Wakes do not count here, because timers that renew each other can cause wakes for ever.
  const bool changed = std::exchange(changes_seen_, trace_->changes()) != trace_->changes();
  const bool test_hangs = !test().CanRun(now_) && test().deadline == Instant::Never();
  hung_steps_ = test_hangs && !changed ? hung_steps_ + 1 : 0;
}

void BatonScheduler::SpendTime(int64_t nanos) {
  // Stopping at the next deadline keeps timeouts exact.
  Instant until{now_.nanos + nanos};
  for (const std::shared_ptr<Strand>& strand : strands_) {
    if (!strand->CanRun(now_)) until = std::min(until, strand->deadline);
  }
  now_ = until;
}

void BatonScheduler::GiveWay(Strand& self) {
  CountStep();
  SpendTime(std::min(kYieldNanos + (idle_steps_ * kSpinGrowthNanos), kSpinNanosMax));
  HandOver(self, test_watches_ || rng_.OneIn(stickiness_) ? PickNext(self) : self);
}

void BatonScheduler::Park(Strand& self, Signal& signal, Instant deadline) {
  CountStep();
  self.awaited = &signal;
  self.deadline = deadline;
  signal.Enter(*this);
  if (WaitsForItself(self)) ReportDeadlock("deadlock: tasks wait for each other");
  HandOver(self, PickNext(self));
  signal.Leave();
  self.awaited = nullptr;
}

BatonScheduler::Strand& BatonScheduler::PickNext(const Strand& self) {
  if (test_watches_ && &self != &test()) return test();
  if (hung_steps_ > hung_steps_max_) {
    ReportDeadlock("deadlock: the test waits for ever while other tasks change nothing");
  }
  if (Strand* next = PickRunnable()) return *next;
  const bool only_scrubbing =
      idle_steps_ > kScrubbingStepsMax && std::ranges::all_of(strands_, [](const auto& strand) {
        return strand->deadline == Instant::Never() || strand->name.starts_with(kScrubberName);
      });
  if (const Instant deadline = NextDeadline(); deadline != Instant::Never() && !only_scrubbing) {
    now_ = deadline;
  } else {
    ReportDeadlock("deadlock: no task can run");
  }
  Strand* next = PickRunnable();
  if (next == nullptr) failures_.Abort("no kill can end this deadlock" + DescribeTasks());
  return *next;
}

BatonScheduler::Strand* BatonScheduler::PickRunnable() {
  Strand* picked = nullptr;
  uint64_t seen = 0;
  for (const std::shared_ptr<Strand>& strand : strands_) {
    if (!strand->CanRun(now_)) continue;
    ++seen;
    if (seen == 1 || rng_.OneIn(seen)) picked = strand.get();
  }
  return picked;
}

Instant BatonScheduler::NextDeadline() const {
  Instant next = Instant::Never();
  for (const std::shared_ptr<Strand>& strand : strands_) next = std::min(next, strand->deadline);
  return next;
}

const BatonScheduler::Strand* BatonScheduler::Blocker(const Strand& strand) const {
  const uintptr_t holder = strand.awaited == nullptr ? 0 : strand.awaited->holder().load();
  if (holder == 0) return nullptr;
  for (const std::shared_ptr<Strand>& other : strands_) {
    if (other->thread_id == holder) return other.get();
  }
  return nullptr;
}

bool BatonScheduler::WaitsForItself(const Strand& self) const {
  const Strand* strand = &self;
  for (size_t hops = 0; hops < strands_.size(); ++hops) {
    if (strand->deadline != Instant::Never()) return false;
    strand = Blocker(*strand);
    if (strand == nullptr || strand == &self) break;
  }
  return strand == &self;
}

void BatonScheduler::ReportDeadlock(std::string_view what) {
  hung_steps_ = 0;
  failures_.Report(std::string(what) + DescribeTasks());
  if (cancel_deadlock_) cancel_deadlock_();
}

void BatonScheduler::HandOver(Strand& self, Strand& next) {
  // Read this first: once the baton has passed, the next task may free `self` if it has ended.
  const bool returns = !self.ended;
  trace_->SetRunning(now_, next.id, next.name);
  running_.store(&next, std::memory_order_release);
  steps_.store(steps_.load(std::memory_order_relaxed) + 1, std::memory_order_release);
  if (&next == &self) return;
  sem_post(&next.baton);
  if (returns) self.AwaitBaton();
}

std::string BatonScheduler::DescribeTasks() const {
  std::string text;
  for (const std::shared_ptr<Strand>& strand : strands_) {
    if (strand == test_ && strand->awaited == nullptr) continue;
    if (strand->awaited == nullptr) {
      absl::StrAppendFormat(&text, "\n  %s can run", strand->name);
      continue;
    }
    absl::StrAppendFormat(&text, "\n  %s waits for %s", strand->name, strand->awaited->name());
    if (const Strand* blocker = Blocker(*strand)) {
      absl::StrAppendFormat(&text, ", and so for %s", blocker->name);
    }
    if (strand->deadline != Instant::Never()) {
      absl::StrAppendFormat(&text, " (%s left)", absl::FormatDuration(strand->deadline - now_));
    }
  }
  return text;
}

}  // namespace inlog::internal
