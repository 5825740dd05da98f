#include "testing/baton_scheduler.h"

#include <gmock/gmock.h>
#include <sched.h>

#include "env/backends.h"
#include "support/status.h"

namespace inlog::test {
namespace {

// The order in which three tasks take three steps each.
std::string Interleaving(uint64_t seed) {
  const std::shared_ptr<Scheduler> baton = NewBaton(seed);
  std::string order;
  std::vector<std::shared_ptr<Task>> tasks;
  for (const char name : {'a', 'b', 'c'}) {
    const auto body = [&, name] {
      for (int i = 0; i < 3 && baton->Yield("step").ok(); ++i) order += name;
    };
    tasks.push_back(baton->Spawn("task", body).value());
  }
  tasks.clear();
  return order;
}

TEST(BatonScheduler, TheSeedDecidesTheOrder) {
  std::set<std::string> orders;
  for (uint64_t seed = 0; seed < 50; ++seed) {
    EXPECT_EQ(Interleaving(seed), Interleaving(seed));
    orders.insert(Interleaving(seed));
  }
  EXPECT_GT(orders.size(), 20U);
}

TEST(BatonScheduler, SpawnAndNotifyNeverSwitch) {
  for (uint64_t seed = 0; seed < 20; ++seed) {
    const std::shared_ptr<Scheduler> baton = NewBaton(seed);
    Signal signal("go");
    int stage = 0;
    ASSERT_OK_AND_ASSIGN(const auto task, baton->Spawn("waiter", [&] {
      stage = 1;
      EXPECT_OK(baton->Wait(signal, signal.ticket(), Instant::Never()));
      stage = 2;
    }));
    EXPECT_EQ(stage, 0);
    ASSERT_OK(baton->Sleep(absl::Seconds(1)));
    signal.Notify();
    EXPECT_EQ(stage, 1);
    task->Join();
    EXPECT_EQ(stage, 2);
  }
}

TEST(BatonScheduler, BothClocksJumpExactlyToADeadline) {
  const std::shared_ptr<Scheduler> baton = NewBaton(1);
  const Instant start = baton->Now();
  const absl::Time wall_start = baton->WallTime();
  ASSERT_OK(baton->Sleep(absl::Hours(1000)));
  EXPECT_EQ(baton->Now() - start, absl::Hours(1000));
  EXPECT_EQ(baton->WallTime() - wall_start, absl::Hours(1000));
}

TEST(BatonScheduler, SpinningGetsThroughAnHourInFewSteps) {
  const std::shared_ptr<Scheduler> baton = NewBaton(1);
  int steps = 0;
  for (; baton->Now() < Instant{} + absl::Hours(1); ++steps) baton->Yield("spin").IgnoreError();
  EXPECT_LT(steps, 500'000);
}

TEST(BatonScheduler, ATestThatWaitsForEverBesideTickingTasksIsADeadlock) {
  std::string report;
  const auto baton = std::make_shared<internal::BatonScheduler>(
      1, std::make_shared<internal::Trace>(),
      internal::Failures(1, [&](const std::string& message) { report = message; }),
      absl::Minutes(1), /*hung_steps_max=*/1000);
  Signal tick("a tick");
  Signal letter("a letter");
  baton->OnDeadlock([&] { letter.Notify(); });
  const auto body = [&] {
    while (report.empty()) {
      if (!baton->Wait(tick, tick.ticket(), baton->Now() + absl::Seconds(1)).ok()) tick.Notify();
    }
  };
  ASSERT_OK_AND_ASSIGN(const auto one, baton->Spawn("ticker", body));
  ASSERT_OK_AND_ASSIGN(const auto two, baton->Spawn("ticker", body));
  ASSERT_OK(baton->Sleep(absl::Hours(1)));
  EXPECT_EQ(report, "");
  EXPECT_OK(baton->Wait(letter, letter.ticket(), Instant::Never()));
  EXPECT_THAT(report, ::testing::HasSubstr("test waits for a letter"));
}

int ProcessorsAllowed() {
  cpu_set_t set;
  EXPECT_EQ(sched_getaffinity(0, sizeof set, &set), 0);
  return CPU_COUNT(&set);
}

TEST(BatonScheduler, TheTestGetsItsProcessorsBackWhicheverBatonEndsFirst) {
  const int before = ProcessorsAllowed();
  std::shared_ptr<Scheduler> first = NewBaton(1);
  std::shared_ptr<Scheduler> second = NewBaton(2);
  EXPECT_EQ(ProcessorsAllowed(), 1);
  first.reset();
  second.reset();
  EXPECT_EQ(ProcessorsAllowed(), before);
}

TEST(BatonScheduler, ATaskMayDropItsOwnHandle) {
  const std::shared_ptr<Scheduler> baton = NewBaton(1);
  std::shared_ptr<Task> task;
  ASSERT_OK_AND_ASSIGN(task, baton->Spawn("orphan", [&] { task.reset(); }));
  ASSERT_OK(baton->Sleep(absl::Seconds(1)));
  EXPECT_EQ(task, nullptr);
}

}  // namespace
}  // namespace inlog::test
