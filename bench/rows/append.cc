// Append and AppendBatch, in both durability modes.
#include <algorithm>
#include <future>

#include "fixtures.h"
#include "floors.h"
#include "jvm_peers.h"
#include "peers.h"
#include "row.h"

namespace inlog::bench {
namespace {

void AppendToInlog(benchmark::State& state, const Workload& workload) {
  Bed bed(workload.durability);
  RecordSource source(workload);
  WarmMemory(workload.StoredBytes() * static_cast<size_t>(state.max_iterations));
  for (auto _ : state) Must(bed.producer().AppendBatch(source.Next()).status());
  bed.RequireRecords(state.iterations() * static_cast<int64_t>(workload.records));
  SetRate(state, workload.records);
}

// The slower a peer, the fewer calls it gets.
std::vector<Contender> Appenders(const Workload& workload, int64_t calls, int64_t peer_calls,
                                 const std::vector<JvmEntry>& jvm_peers) {
  const auto with_workload = [&](auto append) {
    return [=](benchmark::State& state) { append(state, workload); };
  };
  return WithJvmPeers({{"inlog", calls, with_workload(AppendToInlog)},
                       {"floor", calls, with_workload(AppendFloor)},
                       {"RocksDB", peer_calls, with_workload(AppendToRocksDb)},
                       {"SQLite", peer_calls, with_workload(AppendToSqlite)}},
                      {.workload = workload}, jvm_peers);
}

std::vector<Comparison> MappedTargets(double share_of_floor, std::optional<Bound> must,
                                      Bound goal) {
  return WithRatios({{.figure = kRate, .to = "floor", .must = AtLeast(share_of_floor)},
                     {.figure = kRate, .to = kChronicle, .must = must, .goal = goal}},
                    {kAeron, kKafka, kKafkaBroker, "RocksDB", "SQLite"});
}

const Registration small({
    .name = "append/100B",
    .title = "Append, 100 B, kProcessCrash",
    .contenders = Appenders(
        {}, 3'000'000, 20'000,
        {{kChronicle, 3'000'000}, {kAeron, 100'000}, {kKafka, 200'000}, {kKafkaBroker, 3000}}),
    .quoted = {{kChronicle, 6.4}},
    .comparisons = MappedTargets(0.6, AtLeast(2), AtLeast(3)),
});

const Registration large({
    .name = "append/1KiB",
    .title = "Append, 1 KiB, kProcessCrash",
    .contenders = Appenders(
        {.value_bytes = 1024}, 500'000, 10'000,
        {{kChronicle, 500'000}, {kAeron, 100'000}, {kKafka, 100'000}, {kKafkaBroker, 3000}}),
    .quoted = {{kChronicle, 1.3}},
    .comparisons = MappedTargets(0.7, std::nullopt, AtLeast(2)),
});

const Registration batch({
    .name = "append/batch",
    .title = "AppendBatch, 16 KB of 100 B records, kProcessCrash",
    .contenders =
        Appenders({.records = kRecordsPerBatch}, 30'000, 1000,
                  {{kChronicle, 30'000}, {kAeron, 20'000}, {kKafka, 10'000}, {kKafkaBroker, 2000}}),
    .quoted = {{kChronicle, 25}},
    .comparisons = MappedTargets(0.65, AtLeast(1.3), AtLeast(2)),
});

const Registration tiny({
    .name = "append/tiny",
    .title = "Append, 37 B, kProcessCrash",
    .contenders = Appenders({.value_bytes = 37}, 3'000'000, 20'000, {}),
    .comparisons = {{.figure = kRate, .to = "floor", .goal = AtLeast(0.6)}},
});

const Registration durable({
    .name = "durable/append",
    .title = "Append, 100 B, kPowerLoss",
    .contenders = Appenders({.durability = Durability::kPowerLoss}, 2000, 500,
                            {{kAeron, 1000}, {kKafka, 1000}, {kKafkaBroker, 1000}}),
    // The time that an append takes, as a multiple of the floor's.
    .comparisons = WithRatios({{kRate, "floor", "inlog", AtMost(1.25), AtMost(1.05)}},
                              {kAeron, kKafka, kKafkaBroker, "RocksDB", "SQLite"}),
});

Row DurableBatches(size_t kib) {
  const Workload workload{.records = kib * kRecordsPerBatch / 16,
                          .durability = Durability::kPowerLoss};
  constexpr int64_t kCalls = 2000;
  const auto overwrite = [=](benchmark::State& state) {
    const size_t size = workload.StoredBytes();
    BareLog log(size * kCalls);
    log.Prewrite();
    Payloads payloads;
    for (auto _ : state) {
      log.Write(payloads.Next(size));
      log.Sync();
    }
    SetRate(state, workload.records);
  };
  return {.name = "durable/batch-" + std::to_string(kib),
          .title = "AppendBatch of " + std::to_string(kib) +
                   " KB, kPowerLoss, against overwriting blocks",
          .contenders = {{"inlog", kCalls,
                          [=](benchmark::State& state) { AppendToInlog(state, workload); }},
                         {"floor", kCalls, overwrite}},
          .comparisons = {{kRate, "inlog", "floor", AtLeast(0.5), AtLeast(0.9)}}};
}

const Registration durable_small_batches(DurableBatches(2));
const Registration durable_batches(DurableBatches(16));

// Enough to fill a segment, so that a roll is among them.
constexpr int64_t kTimedAppends = 7'000'000;

template <typename Append>
void TimeEach(benchmark::State& state, Append append) {
  std::vector<double> times(kTimedAppends);
  size_t next = 0;
  for (auto _ : state) times[next++] = TimeMicroseconds(append);
  state.counters[kTailLatency] = Quantile(times, 0.99);
  state.counters["p99.99, us"] = Quantile(times, 0.9999);
  state.counters["worst, us"] = std::ranges::max(times);
}

void InlogTail(benchmark::State& state) {
  Bed bed(Durability::kProcessCrash);
  RecordSource source({});
  WarmMemory(Workload().StoredBytes() * kTimedAppends);
  TimeEach(state, [&] { Must(bed.producer().AppendBatch(source.Next()).status()); });
}

void FloorTail(benchmark::State& state) {
  const size_t size = Workload().StoredBytes();
  BareLog log(size * kTimedAppends);
  Payloads payloads;
  TimeEach(state, [&] { log.Append(payloads.Next(size)); });
}

const Registration tail({
    .name = "tail/append",
    .title = "The slowest calls of Append, 100 B, kProcessCrash",
    .contenders = {{"inlog", kTimedAppends, InlogTail}, {"floor", kTimedAppends, FloorTail}},
    .comparisons = {{.figure = "p99.99, us", .to = "floor"}},
});

Contender SharingOneProducer(std::string name, size_t threads, size_t appends_each) {
  const auto run = [=](benchmark::State& state) {
    Bed bed(Durability::kPowerLoss);
    const auto append = [&] {
      RecordSource source({});
      for (size_t i = 0; i < appends_each; ++i) Must(bed.producer().AppendBatch(source.Next()));
    };
    for (auto _ : state) {
      std::vector<std::future<void>> running(threads);
      for (std::future<void>& thread : running) thread = std::async(std::launch::async, append);
      for (std::future<void>& thread : running) thread.get();
    }
    bed.RequireRecords(static_cast<int64_t>(threads * appends_each));
    SetRate(state, threads * appends_each);
  };
  return {std::move(name), 1, run};
}

const Registration threads({
    .name = "durable/threads",
    .title = "64 threads in Append on one partition, 100 B, kPowerLoss",
    .contenders = {SharingOneProducer("64 threads", 64, 600),
                   SharingOneProducer("1 thread", 1, 2000)},
    .comparisons = {{kRate, "64 threads", "1 thread", AtLeast(10), AtLeast(25)}},
});

}  // namespace
}  // namespace inlog::bench
