// Real threads, real clocks and a futex.
#include <linux/futex.h>
#include <pthread.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <climits>
#include <csignal>
#include <ctime>
#include <mutex>
#include <random>
#include <system_error>
#include <thread>

#include "absl/cleanup/cleanup.h"
#include "base/errors.h"
#include "base/ranked_mutex.h"
#include "env/env.h"

namespace inlog::internal {
namespace {

constexpr int64_t kNanosPerMs = 1'000'000;
constexpr int64_t kNanosPerSecond = 1'000'000'000;

class ThreadTask final : public Task {
 public:
  explicit ThreadTask(std::thread thread) : thread_(std::move(thread)), id_(thread_.get_id()) {}
  ~ThreadTask() override {
    if (thread_.joinable() && id_ == std::this_thread::get_id()) {
      thread_.detach();
    } else {
      Join();
    }
  }

  void Join() override {
    const ScopedLock lock(mutex_);
    if (thread_.joinable()) thread_.join();
  }

 private:
  std::mutex mutex_;
  std::thread thread_ INLOG_GUARDED_BY(mutex_);
  const std::thread::id id_;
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
  int64_t WallTimeMs() override { return wall_clock.NowMs(); }

  Instant Now() override {
    timespec now{};
    clock_gettime(CLOCK_MONOTONIC, &now);
    return {(now.tv_sec * kNanosPerSecond) + now.tv_nsec};
  }

  uint64_t Random() override {
    const ScopedLock lock(random_mutex_);
    return random_();
  }

  absl::StatusOr<std::shared_ptr<Task>> Spawn(std::string name,
                                              std::function<void()> body) override {
    // A new thread inherits the mask, and the application's signals are not ours to receive.
    sigset_t blocked;
    sigset_t before;
    sigfillset(&blocked);
    for (const int fault : {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGPROF}) sigdelset(&blocked, fault);
    pthread_sigmask(SIG_BLOCK, &blocked, &before);
    const absl::Cleanup restore = [&] { pthread_sigmask(SIG_SETMASK, &before, nullptr); };
    try {
      return std::make_shared<ThreadTask>(std::thread([name, body = std::move(body)] {
        pthread_setname_np(pthread_self(), name.substr(0, 15).c_str());
        body();
      }));
    } catch (const std::system_error& error) {
      return Error(Reason::kOutOfResources, "cannot start the thread %s: %s", name, error.what());
    }
  }

  absl::Status Wait(Signal& signal, Signal::Ticket ticket, Instant deadline) override {
    CheckNoLockHeld();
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

  absl::Status Yield(std::string_view /*step*/) override { return absl::OkStatus(); }
  absl::Status status() override { return absl::OkStatus(); }

 private:
  std::mutex random_mutex_;
  std::mt19937_64 random_ INLOG_GUARDED_BY(random_mutex_) = SeededGenerator();
};

}  // namespace

std::shared_ptr<Scheduler> NewPosixScheduler() { return std::make_shared<PosixScheduler>(); }

}  // namespace inlog::internal
