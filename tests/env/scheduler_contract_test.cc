#include <gmock/gmock.h>

#include <chrono>

#include "env/backends.h"
#include "env/scoped_runtime.h"
#include "inlog/status.h"
#include "support/status.h"

namespace inlog::test {
namespace {

using SchedulerContract = BackendTest;
INLOG_ON_EVERY_BACKEND(SchedulerContract);

TEST_P(SchedulerContract, WaitEndsAtItsDeadline) {
  Signal signal("nothing");
  const Instant deadline = scheduler().Now() + absl::Milliseconds(2);
  EXPECT_EQ(ReasonOf(scheduler().Wait(signal, signal.ticket(), deadline)), Reason::kTimedOut);
  EXPECT_GE(scheduler().Now(), deadline);
}

TEST_P(SchedulerContract, ANotifyAfterTheTicketBeatsAnExpiredDeadline) {
  Signal signal("a notify");
  const Signal::Ticket ticket = signal.ticket();
  signal.Notify();
  EXPECT_OK(scheduler().Wait(signal, ticket, Instant{}));
  EXPECT_EQ(ReasonOf(scheduler().Wait(signal, signal.ticket(), Instant{})), Reason::kTimedOut);
}

TEST_P(SchedulerContract, NotifyWakesEveryWaiter) {
  Signal signal("go");
  const Signal::Ticket ticket = signal.ticket();
  std::atomic<int> woken = 0;
  std::vector<std::shared_ptr<Task>> tasks;
  for (int i = 0; i < 4; ++i) {
    ASSERT_OK_AND_ASSIGN(tasks.emplace_back(), scheduler().Spawn("waiter", [&] {
      woken += scheduler().Wait(signal, ticket, Instant::Never()).ok();
    }));
  }
  ASSERT_OK(scheduler().Yield("let them park"));
  signal.Notify();
  tasks.clear();  // Joins.
  EXPECT_EQ(woken, 4);
}

TEST_P(SchedulerContract, JoinCanBeRepeatedAndShared) {
  std::atomic<bool> done = false;
  ASSERT_OK_AND_ASSIGN(const auto task, scheduler().Spawn("sleeper", [&] {
    EXPECT_OK(scheduler().Sleep(absl::Milliseconds(1)));
    done = true;
  }));
  ASSERT_OK_AND_ASSIGN(const auto joiner, scheduler().Spawn("joiner", [&] {
    task->Join();
    EXPECT_TRUE(done);
  }));
  task->Join();
  EXPECT_TRUE(done);
  task->Join();
}

TEST_P(SchedulerContract, ASpinningTaskLetsOthersRunAndTimePass) {
  std::atomic<bool> done = false;
  ASSERT_OK_AND_ASSIGN(const auto task, scheduler().Spawn("sleeper", [&] {
    EXPECT_OK(scheduler().Sleep(absl::Milliseconds(2)));
    done = true;
  }));
  Signal signal("nothing");
  while (!done) EXPECT_FALSE(scheduler().Wait(signal, signal.ticket(), scheduler().Now()).ok());
  const Instant until = scheduler().Now() + absl::Milliseconds(1);
  while (scheduler().Now() < until) ASSERT_OK(scheduler().Yield("spin"));
}

TEST_P(SchedulerContract, AMutexExcludesAcrossWaits) {
  Mutex mutex(scheduler());
  int count = 0;
  std::vector<std::shared_ptr<Task>> tasks;
  for (int i = 0; i < 4; ++i) {
    ASSERT_OK_AND_ASSIGN(tasks.emplace_back(), scheduler().Spawn("adder", [&] {
      for (int round = 0; round < 10; ++round) {
        ASSERT_OK_AND_ASSIGN(const Mutex::Guard guard, mutex.Lock());
        const int seen = count;
        ASSERT_OK(scheduler().Sleep(absl::Microseconds(10)));
        count = seen + 1;
      }
    }));
  }
  tasks.clear();
  EXPECT_EQ(count, 40);
}

TEST_P(SchedulerContract, AConditionPassesTurnsUnderEitherKindOfMutex) {
  const auto take_turns = [&](const auto& lock) {
    constexpr int kTasks = 3;
    Condition changed(scheduler());
    int turn = 0;
    std::vector<std::shared_ptr<Task>> tasks;
    for (int mine = 0; mine < kTasks; ++mine) {
      ASSERT_OK_AND_ASSIGN(tasks.emplace_back(), scheduler().Spawn("player", [&, mine] {
        for (int round = 0; round < 10; ++round) {
          auto held = lock();
          while (turn % kTasks != mine) ASSERT_OK(changed.Wait(held));
          ++turn;
          changed.NotifyAll();
        }
      }));
    }
    tasks.clear();
    EXPECT_EQ(turn, 10 * kTasks);
  };
  std::mutex plain;
  take_turns([&] { return std::unique_lock(plain); });
  Mutex mutex(scheduler());
  take_turns([&] { return *mutex.Lock(); });
}

TEST_P(SchedulerContract, AConditionHoldsItsMutexAgainAfterAFailedWait) {
  internal::ScopedRuntime scope(scheduler_, disk_, Path("stores"));
  Condition never(scope);
  Mutex mutex(scope);
  ASSERT_OK_AND_ASSIGN(Mutex::Guard guard, mutex.Lock());
  EXPECT_EQ(ReasonOf(never.Wait(guard, scope.Now() + absl::Milliseconds(1))), Reason::kTimedOut);
  EXPECT_EQ(guard.get(), &mutex);

  std::mutex plain;
  std::unique_lock lock(plain);
  EXPECT_EQ(ReasonOf(never.Wait(lock, scope.Now())), Reason::kTimedOut);
  EXPECT_TRUE(lock.owns_lock());
  scope.Cancel(MakeError(Reason::kKilled, "killed"));
  EXPECT_EQ(ReasonOf(never.Wait(lock)), Reason::kKilled);
  EXPECT_TRUE(lock.owns_lock());
  lock.unlock();
  EXPECT_EQ(ReasonOf(never.Wait(guard)), Reason::kKilled);
}

TEST_P(SchedulerContract, CancellingAScopeEndsItsWaitsAndNoOthers) {
  internal::ScopedRuntime scope(scheduler_, disk_, Path("stores"));
  ASSERT_OK_AND_ASSIGN(const auto task, scope.Spawn("sleeper", [&] {
    EXPECT_EQ(ReasonOf(scope.Sleep(absl::InfiniteDuration())), Reason::kKilled);
  }));
  ASSERT_OK(scheduler().Yield("let it park"));
  scope.Cancel(MakeError(Reason::kKilled, "killed"));
  scope.JoinTasks();
  EXPECT_EQ(ReasonOf(scope.Yield("step")), Reason::kKilled);
  EXPECT_EQ(ReasonOf(scope.Spawn("late", [] {}).status()), Reason::kKilled);
  EXPECT_OK(scheduler().status());
}

TEST_P(SchedulerContract, TheWallClockIsRecentAndRandomNumbersDiffer) {
  EXPECT_GE(scheduler().WallTime(), absl::FromUnixSeconds(1'700'000'000));
  EXPECT_NE(scheduler().Random(), scheduler().Random());
}

TEST(PosixScheduler, TheWallClockIsNeverBehindOrAheadOfTheSystems) {
  const std::shared_ptr<Scheduler> scheduler = internal::NewPosixScheduler();
  const auto system_ms = [] {
    return absl::ToUnixMillis(absl::FromChrono(std::chrono::system_clock::now()));
  };
  for (int reading = 0; reading < 50'000; ++reading) {
    const int64_t before = system_ms();
    const int64_t read = scheduler->WallTimeMs();
    ASSERT_LE(before, read);
    ASSERT_LE(read, system_ms());
  }
}

}  // namespace
}  // namespace inlog::test
