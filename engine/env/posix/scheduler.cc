// Real threads, real clocks and a futex.
#include <linux/futex.h>
#include <pthread.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <climits>
#include <ctime>
#include <mutex>
#include <optional>
#include <random>
#include <system_error>

#include "base/errors.h"
#include "base/ranked_mutex.h"
#include "env/env.h"
#include "env/posix/process.h"

namespace inlog::internal {
namespace {

constexpr int64_t kNanosPerMs = 1'000'000;
constexpr int64_t kNanosPerSecond = 1'000'000'000;

// The id of the ThreadTask that this thread runs. A pthread_t would not do, because it is reused.
constinit thread_local uint64_t running_task = 0;
constinit std::atomic<uint64_t> tasks_made{0};

class ThreadTask final : public Task {
 public:
  ~ThreadTask() override {
    // A child process does not have the thread.
    if (creator_.is_parent() || !thread_) return;
    if (IsOwnThread()) {
      pthread_detach(*thread_);
    } else {
      Join();
    }
  }

  // Returns an errno, or 0. std::thread is not used, because in a child process its destructor
  // would end the process.
  int Start(std::function<void()> body) {
    using Body = std::function<void()>;
    auto owned = std::make_unique<Body>([id = id_, body = std::move(body)] {
      running_task = id;
      body();
    });
    const auto run = [](void* given) -> void* {
      (*std::unique_ptr<Body>(static_cast<Body*>(given)))();
      return nullptr;
    };
    const SignalsBlocked blocked;
    pthread_t thread{};
    if (const int error = pthread_create(&thread, nullptr, run, owned.get())) return error;
    std::ignore = owned.release();
    thread_ = thread;
    return 0;
  }

  void Join() override {
    if (creator_.is_parent()) return;
    if (IsOwnThread()) StopProcess("a task cannot join itself");
    const ScopedLock lock(mutex_);
    if (!std::exchange(joined_, true)) pthread_join(*thread_, nullptr);
  }

 private:
  bool IsOwnThread() const { return running_task == id_; }

  const CreatingProcess creator_{};
  const uint64_t id_ = ++tasks_made;
  std::optional<pthread_t> thread_;
  std::mutex mutex_;
  bool joined_ INLOG_GUARDED_BY(mutex_) = false;
};

class FutexWaker final : public Signal::Waker {
 public:
  void Wake(Signal& signal) override {
    syscall(SYS_futex, &signal.word(), FUTEX_WAKE_PRIVATE, INT_MAX);
  }
};

// Stateless, and never destroyed, so a notifier may reach it while its scheduler goes away.
constinit FutexWaker futex_waker;

std::mt19937_64 SeededGenerator() {
  std::random_device device;
  std::seed_seq seed{device(), device(), device(), device()};
  return std::mt19937_64(seed);
}

// Reading the clock would take a quarter of an append's time. The processor's cycle counter is
// cheaper, and can show that the last millisecond that was read has not ended yet. (The coarse
// clock would give a record a time from before the call.)
class WallClock {
 public:
  int64_t NowMs() {
#ifdef __x86_64__
    // No cycle counter is slower than this. A faster counter only makes the clock be read more
    // often.
    constexpr uint64_t kNanosPerTickMax = 2;
    const uint64_t ticks = __builtin_ia32_rdtsc();
    if (ticks - read_at_ticks_ < nanos_left_ / kNanosPerTickMax) return ms_;
    read_at_ticks_ = ticks;
#endif
    timespec now{};
    clock_gettime(CLOCK_REALTIME, &now);
    nanos_left_ = static_cast<uint64_t>(kNanosPerMs - (now.tv_nsec % kNanosPerMs));
    return ms_ = (now.tv_sec * 1000) + (now.tv_nsec / kNanosPerMs);
  }

 private:
  int64_t ms_ = 0;
  uint64_t nanos_left_ = 0;
  [[maybe_unused]] uint64_t read_at_ticks_ = 0;
};

constinit thread_local WallClock wall_clock;

class PosixScheduler final : public Scheduler {
 public:
  explicit PosixScheduler(std::shared_ptr<OutOfMemoryStop> stop) : stop_(std::move(stop)) {}

  int64_t WallTimeMs() override { return wall_clock.NowMs(); }

  Instant Now() override { return Read(CLOCK_MONOTONIC); }

  bool HasReached(Instant deadline) override {
    // The coarse clock takes a quarter of the time to read, and is up to a tick of the kernel
    // behind.
    constexpr int64_t kTickNanosMax = 10'000'000;
    return Read(CLOCK_MONOTONIC_COARSE, kTickNanosMax) >= deadline && Now() >= deadline;
  }

  static Instant Read(clockid_t clock, int64_t plus_nanos = 0) {
    timespec now{};
    clock_gettime(clock, &now);
    return {(now.tv_sec * kNanosPerSecond) + now.tv_nsec + plus_nanos};
  }

  uint64_t Random() override {
    // A child must not repeat its parent's numbers, and another thread may have held the lock.
    if (creator_.is_parent()) return SeededGenerator()();
    const ScopedLock lock(random_mutex_);
    return random_();
  }

  absl::StatusOr<std::shared_ptr<Task>> Spawn(std::string name,
                                              std::function<void()> body) override {
    INLOG_RETURN_IF_ERROR(status());
    auto task = std::make_shared<ThreadTask>();
    const int error =
        task->Start([name = name.substr(0, 15), body = std::move(body), stop = stop_] {
          pthread_setname_np(pthread_self(), name.c_str());
          stop == nullptr ? body() : void(stop->Survive(body));
        });
    if (error == 0) return task;
    return Error(Reason::kOutOfResources, "cannot start the thread %s: %s", name,
                 std::generic_category().message(error));
  }

  absl::Status Wait(Signal& signal, Signal::Ticket ticket, Instant deadline) override {
    CheckNoLockHeld();
    INLOG_RETURN_IF_ERROR(creator_.Check());
    const auto park = [&] { return Park(signal, ticket, deadline); };
    return stop_ == nullptr ? park() : stop_->waits().Wait(signal, park);
  }

  absl::Status Yield(std::string_view /*step*/) override { return status(); }
  absl::Status status() override {
    return stop_ != nullptr && stop_->happened() ? stop_->status() : creator_.Check();
  }

 private:
  absl::Status Park(Signal& signal, Signal::Ticket ticket, Instant deadline) {
    const bool timed = deadline != Instant::Never();
    const timespec until{deadline.nanos / kNanosPerSecond, deadline.nanos % kNanosPerSecond};
    while (signal.ticket() == ticket) {
      if (timed && Now() >= deadline) return absl::DeadlineExceededError("");
      signal.Enter(futex_waker);
      syscall(SYS_futex, &signal.word(), FUTEX_WAIT_BITSET_PRIVATE, ticket,
              timed ? &until : nullptr, nullptr, FUTEX_BITSET_MATCH_ANY);
      signal.Leave();
    }
    return absl::OkStatus();
  }

  const std::shared_ptr<OutOfMemoryStop> stop_;
  const CreatingProcess creator_;
  std::mutex random_mutex_;
  std::mt19937_64 random_ INLOG_GUARDED_BY(random_mutex_) = SeededGenerator();
};

}  // namespace

std::shared_ptr<Scheduler> NewPosixScheduler(std::shared_ptr<OutOfMemoryStop> stop) {
  return std::make_shared<PosixScheduler>(std::move(stop));
}

}  // namespace inlog::internal

std::shared_ptr<inlog::Scheduler> inlog::NewSystemScheduler() {
  return internal::NewPosixScheduler();
}
