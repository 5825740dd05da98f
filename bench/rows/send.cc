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

Contender Sending(Durability durability, int32_t replicas = 1) {
  const auto run = [=](benchmark::State& state) {
    Bed bed(durability, 1, replicas);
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

const Registration mapped({
    .name = "send/100B",
    .title = "Send, 100 B, kProcessCrash",
    .contenders = WithSenders({Sending(Durability::kProcessCrash),
                               {"floor", kBatches,
                                [](benchmark::State& state) { AppendFloor(state, kFullBatch); }}},
                              Durability::kProcessCrash),
    .comparisons = WithRatios({}, {"floor", kAeron, kKafkaBroker}),
});

}  // namespace
}  // namespace inlog::bench
