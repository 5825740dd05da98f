// Compaction's speed and what it costs appends, and a soak under a disk budget.

#include <algorithm>
#include <atomic>
#include <filesystem>
#include <fstream>

#include "fixtures.h"
#include "row.h"

namespace inlog::bench {
namespace {

namespace fs = std::filesystem;

// Writes each of `keys` twice, in 100-byte records, to a topic that is then made a compacted one.
void FillForCompaction(Bed& bed, size_t keys) {
  Payloads payloads;
  for (size_t i = 0; i < 2 * keys; ++i) {
    const std::string key = "key-" + std::to_string(100'000'000 + (i * 7919 % keys));
    Must(bed.producer().Send(
        {.topic = kTopic, .key = key, .value = payloads.Next(100 - key.size())}));
  }
  Must(bed.producer().Flush());
}

void Compact(Bed& bed) {
  Must(bed.engine().admin().AlterTopic(kTopic, {{"cleanup.policy", "compact"}}));
  Must(bed.engine().Clean(kTopic));
}

Contender Compacting(const char* name, size_t keys) {
  const auto run = [=](benchmark::State& state) {
    Bed bed(Durability::kPowerLoss);
    FillForCompaction(bed, keys);
    const auto size = [&] {
      return Must(bed.engine().admin().DescribeTopic(kTopic)).partitions[0].size_bytes;
    };
    const uint64_t before = size();
    WarmMemory(before / 2);
    for (auto _ : state) Compact(bed);
    Require(size() < before * 51 / 100, "half of the log to be gone");
    SetRate(state, 2 * keys);
  };
  return {name, 1, run};
}

const Registration compaction({
    .name = "cleaning/compaction",
    .title = "Compaction of 100-byte records, two to a key",
    .big = true,
    .contenders = {Compacting("1 M keys", 1'000'000), Compacting("10 M keys", 10'000'000)},
    .comparisons = {{.figure = kRate, .of = "1 M keys", .must = AtLeast(3)},
                    {.figure = kRate, .of = "10 M keys", .must = AtLeast(3)},
                    {.figure = kRate, .of = "10 M keys", .to = "1 M keys"}},
});

// Appends to two other topics, in turn, for as long as a compaction takes or would.
Contender AppendingBeside(const char* name, bool compacting) {
  const auto run = [=](benchmark::State& state) {
    Bed bed(Durability::kPowerLoss);
    FillForCompaction(bed, 1'000'000);
    Must(bed.engine().admin().CreateTopic({.name = "power-loss"}));
    Must(bed.engine().admin().CreateTopic(
        {.name = "process-crash", .durability = Durability::kProcessCrash}));
    Payloads payloads;
    std::map<std::string, std::vector<double>> times{{"power-loss", {}}, {"process-crash", {}}};
    for (auto _ : state) {
      std::atomic<bool> done{false};
      const auto other = Must(bed.engine().runtime().Spawn("other", [&] {
        compacting ? Compact(bed) : Must(bed.engine().runtime().Sleep(absl::Milliseconds(400)));
        done = true;
      }));
      while (!done) {
        for (auto& [topic, its] : times) {
          const Record record{.topic = topic, .value = payloads.Next(100)};
          its.push_back(TimeMicroseconds([&] { Must(bed.producer().Append(record)); }));
        }
      }
    }
    for (const auto& [topic, its] : times) state.counters[topic + " p99, us"] = Quantile(its, 0.99);
  };
  return {name, 1, run};
}

const Registration beside({
    .name = "cleaning/append-p99",
    .title = "Append beside a compaction",
    .contenders = {AppendingBeside("compacting", true), AppendingBeside("quiet", false)},
    .comparisons = {{.figure = "power-loss p99, us", .of = "compacting", .to = "quiet"},
                    {.figure = "process-crash p99, us", .of = "compacting", .to = "quiet"}},
});

std::map<std::string, double> Footprint(const std::string& directory) {
  std::map<std::string, double> used;
  used["disk, MB"] = DiskBytes(directory) / 1e6;
  used["descriptors"] =
      static_cast<double>(std::distance(fs::directory_iterator("/proc/self/fd"), {}));
  std::ifstream maps("/proc/self/maps");
  for (std::string line; std::getline(maps, line);) ++used["mappings"];
  used["anonymous memory, MB"] = AnonymousBytes() / 1e6;
  return used;
}

// Reports the most that was seen in the second and third gigabytes, and in all that follow.
void Soak(benchmark::State& state) {
  constexpr Workload kBatch{.value_bytes = 1000, .records = 100};
  constexpr size_t kBatchesPerGigabyte = 10'000;
  const Scratch scratch;
  const auto engine =
      Must(Engine::Open({.directory = scratch.path(), .disk_budget_bytes = 1'000'000'000}));
  Must(engine->admin().CreateTopic({.name = kTopic,
                                    .partitions = 4,
                                    .durability = Durability::kProcessCrash,
                                    .settings = {{"disk.budget.policy", "drop-oldest"}}}));
  const auto producer = Must(engine->NewProducer());
  const auto consumer = NewReader(*engine, 4);
  RecordSource source(kBatch);
  for (auto _ : state) {
    for (size_t batch = 1; batch <= 20 * kBatchesPerGigabyte; ++batch) {
      Must(producer->AppendBatch(source.Next()));
      Require(Must(consumer->Poll(absl::Seconds(1))).size() == kBatch.records, "the batch");
      if (batch % 500 != 0 || batch <= kBatchesPerGigabyte) continue;
      for (const auto& [what, amount] : Footprint(scratch.path())) {
        benchmark::Counter& peak =
            state.counters[(batch <= 3 * kBatchesPerGigabyte ? "early " : "late ") + what];
        peak = std::max(peak.value, amount);
      }
    }
  }
  SetRate(state, 20 * kBatchesPerGigabyte * kBatch.records);
}

const Registration soak({
    .name = "cleaning/soak",
    .title = "20 GB through a budget of 1 GB",
    .big = true,
    .contenders = {{"inlog", 1, Soak}},
    .comparisons = {{.figure = "late disk, MB", .must = AtMost(1000)}},
});

}  // namespace
}  // namespace inlog::bench
