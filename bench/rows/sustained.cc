// Keyed Send for seconds on end, beside a burst of the same work. A burst goes into warm memory and
// an idle disk. A long run must also get fresh pages from the kernel, and keep the disk's pace.
#include "fixtures.h"
#include "keyed.h"
#include "row.h"

namespace inlog::bench {
namespace {

constexpr int32_t kPartitions = 64;
constexpr int64_t kBurstRecords = 2'000'000;
constexpr int64_t kRecordsMax = 64'000'000;
constexpr auto kLongRun = std::chrono::seconds(6);

void SendBurst(Producer& producer, KeyedSource& source) {
  for (int64_t i = 0; i < kBurstRecords; ++i) Must(producer.Send(source.Next().front()));
}

// Sends one burst after another for `length`, or until it has stored about 8 GB. Then it flushes.
Contender SendingFor(const char* name, Durability durability, Clock::duration length) {
  const auto run = [=](benchmark::State& state) {
    Bed bed(durability, kPartitions);
    WriteToEachPartition(bed, kPartitions);
    KeyedSource source({});
    WarmMemory(2 * kBurstRecords * Workload().StoredBytes());
    int64_t records = 0;
    for (auto _ : state) {
      const Clock::time_point end = Clock::now() + length;
      do {
        SendBurst(bed.producer(), source);
        records += kBurstRecords;
      } while (Clock::now() < end && records < kRecordsMax);
      Must(bed.producer().Flush());
    }
    RequireTotalRecords(bed, records + kPartitions);
    SetRate(state, static_cast<size_t>(records));
  };
  return {name, 1, run};
}

Row RowFor(const char* name, const char* title, Durability durability) {
  return {.name = name,
          .title = title,
          .big = true,
          .contenders = {SendingFor("burst", durability, {}),
                         SendingFor("sustained", durability, kLongRun)},
          .comparisons = {{.figure = kRate, .of = "sustained", .to = "burst"}}};
}

const Registration durable(RowFor("sustained/power-loss",
                                  "Keyed Send for 6 s or 8 GB, 100 B, kPowerLoss, 64 partitions",
                                  Durability::kPowerLoss));
const Registration mapped(RowFor("sustained/process-crash",
                                 "Keyed Send for 6 s or 8 GB, 100 B, kProcessCrash, 64 partitions",
                                 Durability::kProcessCrash));

}  // namespace
}  // namespace inlog::bench
