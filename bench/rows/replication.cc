// Failing over, and catching up.
#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>

#include "fixtures.h"
#include "row.h"

namespace inlog::bench {
namespace {

constexpr const char* kFailover = "failover, ms";
constexpr const char* kSpeed = "MB/s";

// From asking a broker to stop until all 1,000 partitions that it led have another leader.
void Failover(benchmark::State& state) {
  const Scratch scratch;
  const auto engine = Must(Engine::Open({.directory = scratch.path(), .brokers = 3}));
  std::vector<std::vector<BrokerId>> assignment(1000, {1, 2, 3});
  Must(engine->admin().CreateTopic({.name = kTopic, .replica_assignment = assignment}));
  const auto has_moved = [&] {
    const TopicDescription topic = Must(engine->admin().DescribeTopic(kTopic));
    return std::all_of(
        topic.partitions.begin(), topic.partitions.end(),
        [](const PartitionDescription& partition) { return partition.leader.value_or(1) != 1; });
  };
  for (auto _ : state) {
    const Clock::time_point start = Clock::now();
    const auto stopping =
        Must(engine->runtime().Spawn("stop", [&] { engine->StopBroker(1).IgnoreError(); }));
    while (!has_moved()) Must(engine->runtime().Sleep(absl::Microseconds(500)));
    state.counters[kFailover] = Microseconds(Clock::now() - start) / 1000;
  }
}

const Registration failover({
    .name = "replication/failover",
    .title = "Failover of 1,000 partitions",
    .contenders = {{"inlog", 1, Failover}},
    .comparisons = {{.figure = kFailover, .must = AtMost(50)}},
});

// Times `copy`, which gives the stopped broker 3 what broker 1 has.
Contender CatchingUp(const char* name, void (*copy)(Bed& bed)) {
  const auto run = [=](benchmark::State& state) {
    constexpr Workload kBatch{.records = 2300};
    constexpr size_t kBatches = 1000;
    Bed bed(Durability::kPowerLoss, 1, 3);
    Must(bed.engine().StopBroker(3));
    RecordSource source(kBatch);
    for (size_t i = 0; i < kBatches; ++i) Must(bed.producer().AppendBatch(source.Next()));
    const size_t bytes = kBatches * kBatch.StoredBytes();
    WarmMemory(bytes);
    for (auto _ : state)
      state.counters[kSpeed] = static_cast<double>(bytes) / TimeMicroseconds([&] { copy(bed); });
  };
  return {name, 1, run};
}

void Rejoin(Bed& bed) {
  Must(bed.engine().StartBroker(3));
  Must(bed.engine().AwaitInSync(absl::Minutes(5)));
}

void CopyAndSync(Bed& bed) {
  const std::string copy = bed.directory() + "/copy";
  std::filesystem::copy_file(bed.directory() + "/broker-1/bench-0/00000000000000000000.log", copy);
  const int descriptor = open(copy.c_str(), O_RDONLY | O_CLOEXEC);
  Require(fdatasync(descriptor) == 0 && close(descriptor) == 0, "the copy to be synced");
}

const Registration catch_up({
    .name = "replication/catch-up",
    .title = "A follower catching up on 250 MB, against copying and syncing the file",
    .contenders = {CatchingUp("inlog", Rejoin), CatchingUp("floor", CopyAndSync)},
    .comparisons = {{kSpeed, "inlog", "floor", AtLeast(0.5)}},
});

}  // namespace
}  // namespace inlog::bench
