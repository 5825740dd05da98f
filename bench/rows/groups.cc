// A member joins a group and leaves it again.
#include <future>
#include <semaphore>

#include "absl/cleanup/cleanup.h"
#include "fixtures.h"
#include "row.h"

namespace inlog::bench {
namespace {

constexpr const char* kJoin = "join, us";
constexpr const char* kLeave = "leave, us";

std::unique_ptr<Consumer> Join(Bed& bed, RebalanceCallbacks callbacks = {}) {
  std::unique_ptr<Consumer> consumer = Must(bed.engine().NewConsumer({.group = "group"}));
  Must(consumer->Subscribe({kTopic}, std::move(callbacks)));
  return consumer;
}

// Three members are blocked in Poll on their own threads. A fourth takes a partition from each.
void RebalanceAmongThreads(benchmark::State& state) {
  constexpr int32_t kPartitions = 12;
  Bed bed(Durability::kPowerLoss, kPartitions);
  std::counting_semaphore<> assigned(0);
  const auto await_assigned = [&](int32_t partitions) {
    for (int32_t i = 0; i < partitions; ++i) {
      Require(assigned.try_acquire_for(std::chrono::seconds(10)), "a partition to be assigned");
    }
  };
  std::vector<std::unique_ptr<Consumer>> members(3);
  for (std::unique_ptr<Consumer>& member : members) {
    member =
        Join(bed, {.on_assigned = [&](const auto& got) { assigned.release(std::ssize(got)); }});
  }
  std::atomic<bool> stopped{false};
  std::vector<std::future<void>> threads;
  const absl::Cleanup stop = [&] {
    stopped = true;
    for (const std::unique_ptr<Consumer>& member : members) member->Wake();
  };
  for (const std::unique_ptr<Consumer>& member : members) {
    threads.push_back(std::async(std::launch::async, [&] {
      while (!stopped) Must(member->Poll(absl::InfiniteDuration()));
    }));
  }
  await_assigned(kPartitions);

  std::vector<double> joins;
  std::vector<double> leaves;
  for (auto _ : state) {
    std::unique_ptr<Consumer> newcomer;
    joins.push_back(TimeMicroseconds([&] {
      newcomer = Join(bed, {.on_assigned = [&](const auto&) { newcomer->Wake(); }});
      while (newcomer->assignment().size() < kPartitions / 4)
        Must(newcomer->Poll(absl::Seconds(1)));
    }));
    leaves.push_back(TimeMicroseconds([&] {
      Must(newcomer->Close());
      await_assigned(kPartitions / 4);
    }));
  }
  state.counters[kJoin] = Median(joins);
  state.counters[kLeave] = Median(leaves);
}

const Registration rebalance({
    .name = "group/rebalance",
    .title = "A fourth member joins and leaves three that are polling, on 12 partitions",
    .contenders = {{"inlog", 200, RebalanceAmongThreads}},
    .comparisons = {{.figure = kJoin, .must = AtMost(1000)},
                    {.figure = kLeave, .must = AtMost(1000)}},
});

// One thread polls the members in turn, so the time is all the work that the group does.
Contender GroupOf(int32_t size) {
  const auto run = [=](benchmark::State& state) {
    Bed bed(Durability::kPowerLoss, size);
    std::vector<std::unique_ptr<Consumer>> members(static_cast<size_t>(size - 1));
    for (std::unique_ptr<Consumer>& member : members) member = Join(bed);
    const auto settle = [&] {
      for (int pass = 0;; ++pass) {
        Require(pass < 10, "the group to settle");
        size_t held = 0;
        bool all_hold = true;
        for (const std::unique_ptr<Consumer>& member : members) {
          Must(member->Poll(absl::ZeroDuration()));
          const size_t count = member->assignment().size();
          held += count;
          all_hold &= count > 0;
        }
        if (all_hold && std::cmp_equal(held, size)) return;
      }
    };
    settle();

    std::vector<double> joins;
    std::vector<double> leaves;
    for (auto _ : state) {
      joins.push_back(TimeMicroseconds([&] {
        members.push_back(Join(bed));
        settle();
      }));
      leaves.push_back(TimeMicroseconds([&] {
        Must(members.back()->Close());
        members.pop_back();
        settle();
      }));
    }
    state.counters[kJoin] = Median(joins);
    state.counters[kLeave] = Median(leaves);
  };
  return {std::to_string(size), 21, run};
}

// Linear would be 100. The rest allows for sorting, and for falling out of the caches.
const Registration members({
    .name = "growth/members",
    .title = "A group of 10 members and partitions, then 1,000",
    .big = true,
    .contenders = {GroupOf(10), GroupOf(1000)},
    .comparisons = {{kJoin, "1000", "10", AtMost(200)}, {kLeave, "1000", "10", AtMost(200)}},
});

}  // namespace
}  // namespace inlog::bench
