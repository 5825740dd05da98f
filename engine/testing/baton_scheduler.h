// The simulator's Scheduler. Tasks are real threads, but only the one that holds the "baton" runs.
// A seed decides the order in which they get the baton, and the clock is virtual.
#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "format/repeatable_gzip.h"
#include "inlog/runtime.h"
#include "testing/failure.h"
#include "testing/processor_pin.h"
#include "testing/rng.h"
#include "testing/trace.h"
#include "testing/watchdog.h"

namespace inlog::internal {

// The constructing thread is the first task, called "test". Since only one task runs at a time, the
// baton guards all state here. The baton passes to another task in Wait, Yield and Join. It never
// passes in Spawn or Wake, which are called under mutexes.
class BatonScheduler final : public Scheduler,
                             public std::enable_shared_from_this<BatonScheduler>,
                             private Signal::Waker {
 public:
  // A deadlock is reported if the test waits without a deadline while other tasks take
  // `hung_steps_max` steps in which the trace notes no change.
  BatonScheduler(uint64_t seed, std::shared_ptr<Trace> trace, Failures failures,
                 absl::Duration patience, int64_t hung_steps_max = 20'000'000);
  ~BatonScheduler() override;

  // `cancel` runs after a deadlock is reported, to cancel the waits. If no wait ends, the process
  // aborts.
  void OnDeadlock(std::function<void()> cancel) { cancel_deadlock_ = std::move(cancel); }
  // Call this once every task except the test has ended. Afterwards nothing waits, and any thread
  // may call the scheduler.
  void Shutdown();

  // For the test: returns once another task has run, or at `deadline`.
  void AwaitTurnOfOther(Instant deadline);
  // A counter that does not change while the simulation is idle.
  uint64_t activity() const { return trace_->changes() + wakes_; }
  // A line for each task. The test's own task is included only if it is waiting too.
  std::string DescribeTasks() const;

  int64_t WallTimeMs() override;
  Instant Now() override { return now_; }
  uint64_t Random() override { return application_rng_.Next(); }
  absl::StatusOr<std::shared_ptr<Task>> Spawn(std::string name,
                                              std::function<void()> body) override;
  absl::Status Wait(Signal& signal, Signal::Ticket ticket, Instant deadline) override;
  absl::Status Yield(std::string_view step) override;
  absl::Status status() override;

 private:
  struct Strand;
  class Handle;

  void Wake(Signal& signal) override;
  void Join(Strand& other);
  void Run(Strand& self, std::function<void()>& body);

  // The calling thread's task. Aborts if the thread is not a task.
  Strand& Self() const;
  Strand& test() const { return *test_; }
  void CountStep();
  void SpendTime(int64_t nanos);
  void GiveWay(Strand& self);
  void Park(Strand& self, Signal& signal, Instant deadline);
  Strand& PickNext(const Strand& self);
  Strand* PickRunnable();
  Instant NextDeadline() const;
  // The only task that can end the wait of `strand`, if that is known.
  const Strand* Blocker(const Strand& strand) const;
  bool WaitsForItself(const Strand& self) const;
  void ReportDeadlock(std::string_view what);
  void HandOver(Strand& self, Strand& next);
  void ReapEnded();

  const std::shared_ptr<Trace> trace_;
  const Failures failures_;
  const int64_t hung_steps_max_;
  Rng rng_;
  Rng application_rng_;
  // One Yield in this many chooses the next task at random. In the others, the caller continues.
  const uint64_t stickiness_;
  std::function<void()> cancel_deadlock_;

  ProcessorPin pin_;
  RepeatableGzip repeatable_gzip_;
  Instant now_;
  const std::shared_ptr<Strand> test_;
  std::vector<std::shared_ptr<Strand>> strands_;  // The tasks that have not ended, oldest first.
  std::vector<std::shared_ptr<Strand>> ended_;    // Their threads have yet to be joined.
  uint64_t spawned_ = 0;
  bool test_watches_ = false;
  bool shut_down_ = false;
  uint64_t wakes_ = 0;
  int64_t idle_steps_ = 0;  // Since activity() last moved.
  uint64_t activity_seen_ = 0;
  int64_t hung_steps_ = 0;
  uint64_t changes_seen_ = 0;

  // The watchdog reads these two.
  std::atomic<Strand*> running_;
  std::atomic<uint64_t> steps_{0};
  std::optional<Watchdog> watchdog_;
};

}  // namespace inlog::internal
