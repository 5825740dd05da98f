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

// The one thing that a thread can wait for. Take a ticket, check the condition, then wait with the
// ticket: a Notify() at any time after the ticket was taken ends the wait.
//
// Safe to call from any thread. It must outlive the calls on it.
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
  // The pthread_t of the one thread that can notify next, or zero. It lets a cycle be reported.
  std::atomic<uintptr_t>& holder() { return holder_; }

 private:
  std::atomic<Ticket> word_{0};
  std::atomic<uint32_t> waiters_{0};
  std::atomic<Waker*> waker_{nullptr};
  std::atomic<uintptr_t> holder_{0};
  const char* name_;
};

// A running function. Dropping the last reference joins it, unless the task itself does that.
class Task {
 public:
  virtual ~Task() = default;

  // Returns once the function has returned. Any thread but the task's own may call it, repeatedly.
  virtual void Join() = 0;
};

// Safe to call from any thread. Once the engine is closed or its simulated process is killed, every
// wait ends with a Cancelled status, and the caller is expected to return.
class Scheduler {
 public:
  virtual ~Scheduler() = default;

  // Milliseconds since the Unix epoch. The wall clock can jump: measure with Now().
  virtual int64_t WallTimeMs() = 0;
  absl::Time WallTime() { return absl::FromUnixMillis(WallTimeMs()); }
  virtual Instant Now() = 0;

  // Not for cryptography.
  virtual uint64_t Random() = 0;

  // Runs `body` on a thread of its own. `body` must not throw.
  virtual absl::StatusOr<std::shared_ptr<Task>> Spawn(std::string name,
                                                      std::function<void()> body) = 0;

  // OK once `signal` was notified after `ticket` was taken; DeadlineExceeded at `deadline`. No
  // std::mutex may be held across it.
  virtual absl::Status Wait(Signal& signal, Signal::Ticket ticket, Instant deadline) = 0;

  // Waits until `done()`, which is checked at first and whenever `signal` is notified.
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
  // threads it only returns status(). No std::mutex may be held across it.
  virtual absl::Status Yield(std::string_view step) = 0;

  // OK, or the Cancelled status with which waits now end.
  virtual absl::Status status() = 0;
};

// What Cluster::runtime() returns. Closing the engine cancels its waits and joins its tasks. To
// use it past that, hold shared_from_this().
class Runtime : public Scheduler, public std::enable_shared_from_this<Runtime> {
 public:
  // Opens the application's own store of this name, creating it if need be. Names follow the rules
  // for topics. A store can be open once at a time, and may outlive the engine.
  virtual absl::StatusOr<std::unique_ptr<Store>> OpenStore(std::string_view name) = 0;
  // The same, but first discards all that the store held, even if it is damaged.
  virtual absl::StatusOr<std::unique_ptr<Store>> OpenEmptyStore(std::string_view name) = 0;
};

// A mutex that, unlike std::mutex, may be held across a wait. `scheduler` must outlive it.
class Mutex {
  struct Unlock {
    void operator()(Mutex* mutex) const;
  };

 public:
  // Holds the mutex until it is destroyed or reset, by the thread that locked it.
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

// A condition variable for either kind of mutex. Waits can end early, so check in a loop.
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
