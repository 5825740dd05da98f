// Time, threads, waiting and randomness. Code that gets these from a Runtime runs unchanged, and
// repeats exactly, inside inlog::testing::Simulation.
#pragma once

#include <atomic>
#include <compare>
#include <cstdint>
#include <functional>
#include <limits>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "inlog/store.h"

namespace inlog {

// A reading of the monotonic clock.
struct Instant {
  int64_t nanos = 0;

  static constexpr Instant Never() { return {std::numeric_limits<int64_t>::max()}; }

  // Saturates, so that adding absl::InfiniteDuration() gives Never().
  friend Instant operator+(Instant instant, absl::Duration duration);
  friend absl::Duration operator-(Instant a, Instant b) {
    return absl::Nanoseconds(a.nanos - b.nanos);
  }
  friend auto operator<=>(const Instant&, const Instant&) = default;
};

// What a thread waits on, through Scheduler::Wait. Take a ticket, check the condition, then wait
// with the ticket. A Notify() at any time after the ticket was taken ends the wait, so no
// notification is lost.
//
// Safe to call from any thread. A signal must outlive every call that uses it.
class Signal {
 public:
  using Ticket = uint32_t;

  // For implementations of Scheduler: what wakes the threads that are parked on a signal.
  class Waker {
   public:
    virtual void Wake(Signal& signal) = 0;

   protected:
    ~Waker() = default;
  };

  // `name` is a string literal. A deadlock report says "waits for <name>".
  explicit Signal(const char* name) : name_(name) {}

  Ticket ticket() const { return word_.load(); }
  const char* name() const { return name_; }

  void Notify() {
    word_.fetch_add(1);
    if (waiters_.load() != 0) waker_.load()->Wake(*this);
  }

  // For implementations of Scheduler: call Enter, park while word() equals the ticket, call Leave.
  void Enter(Waker& waker) {
    waker_.store(&waker);
    waiters_.fetch_add(1);
  }
  void Leave() { waiters_.fetch_sub(1); }
  std::atomic<Ticket>& word() { return word_; }
  // The pthread_t of the only thread that can notify next, or zero. Used to report deadlocks.
  std::atomic<uintptr_t>& holder() { return holder_; }

 private:
  std::atomic<Ticket> word_{0};
  std::atomic<uint32_t> waiters_{0};
  std::atomic<Waker*> waker_{nullptr};
  std::atomic<uintptr_t> holder_{0};
  const char* name_;
};

// A function that runs on its own thread. Dropping the last reference joins the task, unless the
// task itself drops that reference.
class Task {
 public:
  virtual ~Task() = default;

  // Waits until the function has returned. Any thread except the task's own may call Join, any
  // number of times.
  virtual void Join() = 0;
};

// Clocks, threads, waits and random numbers. Safe to call from any thread. Once the engine is
// closed or its simulated process is killed, every wait ends with a Cancelled status, and the
// waiting task should return.
class Scheduler {
 public:
  virtual ~Scheduler() = default;

  // Milliseconds since the Unix epoch. The wall clock can jump, so measure durations with Now().
  virtual int64_t WallTimeMs() = 0;
  absl::Time WallTime() { return absl::FromUnixMillis(WallTimeMs()); }
  virtual Instant Now() = 0;
  // Now() >= deadline, but cheaper while the deadline is far away.
  virtual bool HasReached(Instant deadline) { return Now() >= deadline; }

  // Not for cryptography.
  virtual uint64_t Random() = 0;

  // Runs `body` on a thread of its own. `body` must not throw.
  virtual absl::StatusOr<std::shared_ptr<Task>> Spawn(std::string name,
                                                      std::function<void()> body) = 0;

  // Returns OK once `signal` has been notified after `ticket` was taken, or DeadlineExceeded at
  // `deadline`. The caller must not hold a std::mutex.
  virtual absl::Status Wait(Signal& signal, Signal::Ticket ticket, Instant deadline) = 0;

  // Waits until `done()` is true. Checks it first, and again whenever `signal` is notified.
  template <typename Predicate>
  absl::Status Await(Signal& signal, Instant deadline, Predicate done) {
    while (true) {
      const Signal::Ticket ticket = signal.ticket();
      if (done()) return absl::OkStatus();
      if (absl::Status waited = Wait(signal, ticket, deadline); !waited.ok()) return waited;
    }
  }

  absl::Status Sleep(absl::Duration duration);

  // Lets a simulation run another task or inject a fault here, under the name `step`. On real
  // threads it only returns status(). The caller must not hold a std::mutex.
  virtual absl::Status Yield(std::string_view step) = 0;

  // OK, or the Cancelled status with which waits now end.
  virtual absl::Status status() = 0;
};

// Real clocks and threads, for code that must also run while there is no cluster. Nothing cancels
// its waits, so its owner must end and join the tasks.
std::shared_ptr<Scheduler> NewSystemScheduler();

// What Cluster::runtime() returns. Closing the engine cancels the runtime's waits and joins its
// tasks. To use the runtime after the engine is destroyed, keep the result of shared_from_this().
class Runtime : public Scheduler, public std::enable_shared_from_this<Runtime> {
 public:
  // Opens the application's own store of this name, and creates it if it does not exist. Names
  // follow the rules for topics. A store cannot be opened again while it is open. It may outlive
  // the engine.
  virtual absl::StatusOr<std::unique_ptr<Store>> OpenStore(std::string_view name) = 0;
  // Like OpenStore, but first discards the store's contents, even if they are damaged.
  virtual absl::StatusOr<std::unique_ptr<Store>> OpenEmptyStore(std::string_view name) = 0;
};

// A mutex that, unlike std::mutex, may be held across a wait. `scheduler` must outlive it.
class Mutex {
  struct Unlock {
    void operator()(Mutex* mutex) const;
  };

 public:
  // Holds the mutex until the guard is destroyed or reset, which the locking thread must do.
  using Guard = std::unique_ptr<Mutex, Unlock>;

  // `name` is a string literal, for deadlock reports.
  explicit Mutex(Scheduler& scheduler, const char* name = "a mutex")
      : scheduler_(scheduler), released_(name) {}

  // Not recursive. Fails only as Scheduler::Wait does.
  absl::StatusOr<Guard> Lock(Instant deadline = Instant::Never());

 private:
  Scheduler& scheduler_;
  std::mutex state_mutex_;
  bool held_ = false;
  Signal released_;
};

// A condition variable for std::mutex or Mutex. A wait can end early, so check the condition in a
// loop. `scheduler` must outlive the Condition.
class Condition {
 public:
  explicit Condition(Scheduler& scheduler, const char* name = "a condition")
      : scheduler_(scheduler), signal_(name) {}

  // Holds `lock` again on return, whatever the status.
  absl::Status Wait(std::unique_lock<std::mutex>& lock, Instant deadline = Instant::Never());
  // Holds `guard` again on return, unless the status is Cancelled.
  absl::Status Wait(Mutex::Guard& guard, Instant deadline = Instant::Never());

  void NotifyAll() { signal_.Notify(); }

 private:
  Scheduler& scheduler_;
  Signal signal_;
};

}  // namespace inlog
