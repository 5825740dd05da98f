// One pass over a log that is in the page cache.
#include "fixtures.h"
#include "floors.h"
#include "jvm_peers.h"
#include "peers.h"
#include "row.h"

namespace inlog::bench {
namespace {

Contender Polling(const Workload& workload, int64_t batches, Access access) {
  const auto poll = [=](benchmark::State& state) {
    Bed bed(workload.durability, 1, 1, access);
    RecordSource source(workload);
    WarmMemory(workload.StoredBytes() * static_cast<size_t>(batches));
    for (int64_t i = 0; i < batches; ++i) Must(bed.producer().AppendBatch(source.Next()));
    const size_t total = static_cast<size_t>(batches) * workload.records;
    const std::unique_ptr<Consumer> consumer = NewReader(bed.engine());
    for (auto _ : state) {
      for (size_t bytes = 0; bytes != total * workload.value_bytes;) {
        const Records records = Must(consumer->Poll(absl::ZeroDuration()));
        Require(!records.empty(), "every value to be read");
        for (const RecordView& record : records) bytes += record.value->size();
      }
    }
    SetRate(state, total);
  };
  return {"inlog", 1, poll};
}

std::vector<Contender> Readers(const Workload& workload, int64_t batches,
                               const std::vector<JvmEntry>& jvm_peers) {
  return WithJvmPeers(
      {Polling(workload, batches, Access::kOwn),
       {"floor", batches, [=](benchmark::State& state) { ReadFloor(state, workload); }},
       {"RocksDB", 200'000, ScanRocksDb},
       {"SQLite", 200'000, ScanSqlite}},
      {.kind = JvmJob::Kind::kPoll, .workload = workload}, jvm_peers);
}

const Registration single({
    .name = "poll/single",
    .title = "Poll, 100 B, written singly",
    .contenders = Readers({}, 2'000'000,
                          {{kChronicle, 2'000'000}, {kAeron, 500'000}, {kKafka, 500'000}}),
    .quoted = {{kChronicle, 21}, {kKafka, 6.9}},
    .comparisons =
        WithRatios({{.figure = kRate, .to = kKafka, .must = AtLeast(3)},
                    {.figure = kRate, .to = kChronicle, .must = AtLeast(1.4), .goal = AtLeast(2)}},
                   {"floor", kAeron, "RocksDB", "SQLite"}),
});

const Registration batched({
    .name = "poll/batch",
    .title = "Poll, 100 B, written in batches of 16 KB",
    .contenders =
        Readers({.records = kRecordsPerBatch}, 25'000,
                {{kChronicle, 25'000}, {kAeron, 25'000}, {kKafka, 15'000}, {kKafkaBroker, 5000}}),
    .quoted = {{kChronicle, 46}, {kKafka, 15}},
    .comparisons = WithRatios({{.figure = kRate, .to = kKafka, .must = AtLeast(3)},
                               {kRate, "inlog", kChronicle, AtLeast(0.7), AtLeast(1)},
                               {.figure = kRate, .to = "floor", .goal = AtLeast(0.8)}},
                              {kAeron, kKafkaBroker, "RocksDB", "SQLite"}),
});

constexpr Workload kBatched{.records = kRecordsPerBatch};

const Registration attached({
    .name = "attached/poll",
    .title = "Poll, attached, 100 B, written in batches of 16 KB",
    .contenders = WithJvmPeers({Polling(kBatched, 25'000, Access::kAttached)},
                               {.kind = JvmJob::Kind::kPoll, .workload = kBatched},
                               {{kKafkaBroker, 5000}}),
    .comparisons = {{kRate, "inlog", kKafkaBroker, AtLeast(2), AtLeast(4)}},
});

}  // namespace
}  // namespace inlog::bench
