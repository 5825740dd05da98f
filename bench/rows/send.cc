// Send and then Flush, in both durability modes.
#include "fixtures.h"
#include "floors.h"
#include "jvm_peers.h"
#include "row.h"

namespace inlog::bench {
namespace {

// About what Send gathers into a batch.
constexpr Workload kFullBatch{.records = 2300};
constexpr int64_t kBatches = 1000;
constexpr size_t kRecords = kBatches * kFullBatch.records;

Contender Sending(Durability durability, int32_t replicas = 1, Access access = Access::kOwn) {
  const auto run = [=](benchmark::State& state) {
    Bed bed(durability, 1, replicas, access);
    RecordSource source({});
    WarmMemory(static_cast<size_t>(replicas) * kBatches * kFullBatch.StoredBytes());
    for (auto _ : state) {
      for (size_t i = 0; i < kRecords; ++i) Must(bed.producer().Send(source.Next().front()));
      Must(bed.producer().Flush());
    }
    bed.RequireRecords(kRecords);
    SetRate(state, kRecords);
  };
  return {"inlog", 1, run};
}

// Syncs as seldom as a producer may: once for each bufferful.
void DiskFloor(benchmark::State& state, size_t replicas) {
  const size_t size = kFullBatch.StoredBytes();
  const auto batches_per_sync = static_cast<int64_t>(ProducerOptions().buffer_bytes / size);
  BareLog log(size * kBatches * replicas);
  Payloads payloads;
  for (auto _ : state) {
    for (int64_t batch = 1; batch <= kBatches; ++batch) {
      for (size_t copy = 0; copy < replicas; ++copy) log.Write(payloads.Next(size));
      if (batch % batches_per_sync == 0 || batch == kBatches) log.Sync();
    }
  }
  SetRate(state, kRecords);
}

std::vector<Contender> WithSenders(std::vector<Contender> contenders, Durability durability) {
  return WithJvmPeers(std::move(contenders),
                      {.kind = JvmJob::Kind::kSend, .workload = {.durability = durability}},
                      {{kAeron, kRecords}, {kKafkaBroker, kRecords / 2}});
}

const Registration durable({
    .name = "durable/send",
    .title = "Send, 100 B, kPowerLoss",
    .contenders = WithSenders({Sending(Durability::kPowerLoss),
                               {"floor", 1, [](benchmark::State& state) { DiskFloor(state, 1); }}},
                              Durability::kPowerLoss),
    .comparisons = WithRatios({{kRate, "inlog", "floor", AtLeast(0.6), AtLeast(0.9)}},
                              {kAeron, kKafkaBroker}),
});

const Registration replicated({
    .name = "replication/send",
    .title = "Send, 100 B, kPowerLoss, three replicas on one disk",
    .contenders = {Sending(Durability::kPowerLoss, 3),
                   {"floor", 1, [](benchmark::State& state) { DiskFloor(state, 3); }}},
    .comparisons = {{kRate, "inlog", "floor", AtLeast(0.7), AtLeast(0.9)}},
});

constexpr int32_t kWidth = 256;

// Each iteration sends a record to every partition, and waits for them all.
Contender Spreading(const char* name, int64_t disk_budget_bytes, int64_t flushes) {
  const auto run = [=](benchmark::State& state) {
    const Scratch scratch;
    const auto engine =
        Must(Engine::Open({.directory = scratch.path(), .disk_budget_bytes = disk_budget_bytes}));
    Must(engine->admin().CreateTopic({.name = kTopic, .partitions = kWidth}));
    const auto producer = Must(engine->NewProducer());
    Payloads payloads;
    std::vector<double> times;
    for (auto _ : state) {
      times.push_back(TimeMicroseconds([&] {
        for (int32_t i = 0; i < kWidth; ++i)
          Must(producer->Send({.topic = kTopic, .partition = i, .value = payloads.Next(100)}));
        Must(producer->Flush());
      }));
    }
    state.counters[kMedianLatency] = Median(times);
    state.counters[kTailLatency] = Quantile(times, 0.99);
  };
  return {name, flushes, run};
}

const Registration spread({
    .name = "durable/partitions",
    .title = "Send to each of 256 partitions and Flush, 100 B, kPowerLoss",
    // An engine with a budget keeps no journal.
    .contenders = {Spreading("inlog", 0, 1000), Spreading("no journal", int64_t{1} << 40, 100)},
    .comparisons = {{.figure = kMedianLatency, .of = "no journal", .to = "inlog"}},
});

const Registration mapped({
    .name = "send/100B",
    .title = "Send, 100 B, kProcessCrash",
    .contenders = WithSenders({Sending(Durability::kProcessCrash),
                               {"floor", kBatches,
                                [](benchmark::State& state) { AppendFloor(state, kFullBatch); }}},
                              Durability::kProcessCrash),
    .comparisons = WithRatios({{kRate, "inlog", kAeron, AtLeast(1.5), AtLeast(2)}},
                              {"floor", kKafkaBroker}),
});

Row AttachedSend(const char* name, const char* title, Durability durability) {
  return {.name = name,
          .title = title,
          .contenders =
              WithJvmPeers({Sending(durability, 1, Access::kAttached)},
                           {.kind = JvmJob::Kind::kSend, .workload = {.durability = durability}},
                           {{kKafkaBroker, kRecords / 2}}),
          .comparisons = {{kRate, "inlog", kKafkaBroker, AtLeast(2), AtLeast(4)}}};
}

const Registration attached(AttachedSend("attached/send", "Send, attached, 100 B, kProcessCrash",
                                         Durability::kProcessCrash));
const Registration attached_durable(AttachedSend("attached/durable-send",
                                                 "Send, attached, 100 B, kPowerLoss",
                                                 Durability::kPowerLoss));

}  // namespace
}  // namespace inlog::bench
