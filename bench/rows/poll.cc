// One pass over a log that is in the page cache.
#include "fixtures.h"
#include "floors.h"
#include "peers.h"
#include "row.h"

namespace inlog::bench {
namespace {

std::vector<Contender> Readers(const Workload& workload, int64_t batches) {
  const auto poll = [=](benchmark::State& state) {
    Bed bed(workload.durability);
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
  return {{"inlog", 1, poll},
          {"floor", batches, [=](benchmark::State& state) { ReadFloor(state, workload); }},
          {"RocksDB", 200'000, ScanRocksDb},
          {"SQLite", 200'000, ScanSqlite}};
}

const Registration single({
    .name = "poll/single",
    .title = "Poll, 100 B, written singly",
    .contenders = Readers({}, 2'000'000),
    .quoted = {{"Chronicle", 21}, {"Kafka", 6.9}},
    .comparisons = {{.figure = kRate, .to = "Kafka", .must = AtLeast(3)},
                    {.figure = kRate, .to = "Chronicle", .goal = AtLeast(2)},
                    {.figure = kRate, .to = "floor"},
                    {.figure = kRate, .to = "RocksDB"},
                    {.figure = kRate, .to = "SQLite"}},
});

const Registration batched({
    .name = "poll/batch",
    .title = "Poll, 100 B, written in batches of 16 KB",
    .contenders = Readers({.records = kRecordsPerBatch}, 25'000),
    .quoted = {{"Kafka", 15}},
    .comparisons = {{.figure = kRate, .to = "Kafka", .must = AtLeast(3)},
                    {.figure = kRate, .to = "floor", .goal = AtLeast(0.8)},
                    {.figure = kRate, .to = "RocksDB"},
                    {.figure = kRate, .to = "SQLite"}},
});

}  // namespace
}  // namespace inlog::bench
