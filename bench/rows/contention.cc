// Append to kProcessCrash topics beside other work: replicas, a consumer, or another writer.
#include <array>
#include <future>

#include "fixtures.h"
#include "floors.h"
#include "row.h"

namespace inlog::bench {
namespace {

void AppendMany(Producer& producer, int32_t partition, size_t count) {
  Payloads payloads;
  Record record{.topic = kTopic, .partition = partition};
  for (size_t i = 0; i < count; ++i) {
    record.value = payloads.Next(Workload().value_bytes);
    Must(producer.Append(record).status());
  }
}

constexpr size_t kReplicatedAppends = 200'000;

void ToThreeReplicas(benchmark::State& state) {
  Bed bed(Durability::kProcessCrash, 1, 3);
  WarmMemory(3 * kReplicatedAppends * Workload().StoredBytes());
  for (auto _ : state) AppendMany(bed.producer(), 0, kReplicatedAppends);
  bed.RequireRecords(kReplicatedAppends);
  SetRate(state, kReplicatedAppends);
}

void ToThreeFiles(benchmark::State& state) {
  const size_t size = Workload().StoredBytes();
  const size_t bytes = size * kReplicatedAppends;
  std::array<BareLog, 3> logs{BareLog(bytes), BareLog(bytes), BareLog(bytes)};
  Payloads payloads;
  for (auto _ : state) {
    for (size_t i = 0; i < kReplicatedAppends; ++i) {
      const std::string_view payload = payloads.Next(size);
      for (BareLog& log : logs) log.Write(payload);
    }
  }
  SetRate(state, kReplicatedAppends);
}

const Registration replicas({
    .name = "contention/replicas",
    .title = "Append to three replicas, 100 B, kProcessCrash, against three pwrites",
    .contenders = {{"inlog", 1, ToThreeReplicas}, {"floor", 1, ToThreeFiles}},
    .comparisons = {{kRate, "inlog", "floor", AtLeast(0.35), AtLeast(0.7)}},
});

constexpr size_t kAppends = 3'000'000;

Contender BesideConsumers(const char* name, bool has_consumer) {
  const auto run = [=](benchmark::State& state) {
    Bed bed(Durability::kProcessCrash);
    WarmMemory(kAppends * Workload().StoredBytes());
    const std::unique_ptr<Consumer> consumer = NewReader(bed.engine());
    std::future<void> reading = std::async(std::launch::async, [&] {
      if (has_consumer) PollRecords(*consumer, kAppends, absl::Minutes(1));
    });
    for (auto _ : state) {
      AppendMany(bed.producer(), 0, kAppends);
      reading.get();
    }
    SetRate(state, kAppends);
  };
  return {name, 1, run};
}

const Registration consumer({
    .name = "contention/consumer",
    .title = "Append beside one live consumer, 100 B, kProcessCrash",
    .contenders = {BesideConsumers("inlog", true), BesideConsumers("alone", false)},
    .comparisons = {{kRate, "inlog", "alone", AtLeast(0.7), AtLeast(0.9)}},
});

Contender OnThreads(const char* name, int32_t threads, bool share_producer) {
  const auto run = [=](benchmark::State& state) {
    Bed bed(Durability::kProcessCrash, threads);
    WarmMemory(kAppends * Workload().StoredBytes());
    const size_t each = kAppends / static_cast<size_t>(threads);
    const auto append = [&](int32_t partition) {
      const std::unique_ptr<Producer> own = Must(bed.engine().NewProducer());
      AppendMany(share_producer ? bed.producer() : *own, partition, each);
    };
    for (auto _ : state) {
      std::vector<std::future<void>> running(static_cast<size_t>(threads));
      int32_t partition = 0;
      for (std::future<void>& thread : running)
        thread = std::async(std::launch::async, append, partition++);
      for (std::future<void>& thread : running) thread.get();
    }
    bed.RequireRecords(static_cast<int64_t>(each));
    SetRate(state, kAppends);
  };
  return {name, 1, run};
}

const Registration writers({
    .name = "contention/writers",
    .title = "Two threads in Append, a partition each, 100 B, kProcessCrash",
    .contenders = {OnThreads("one producer", 2, true), OnThreads("a producer each", 2, false),
                   OnThreads("1 thread", 1, true)},
    .comparisons = {{kRate, "one producer", "1 thread", AtLeast(1.1), AtLeast(1.7)},
                    {kRate, "a producer each", "1 thread", AtLeast(1.1), AtLeast(1.7)}},
});

}  // namespace
}  // namespace inlog::bench
