// One pass over a log that is not in the page cache, as most of one larger than memory is not.
#include <fcntl.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>
#include <thread>

#include "fixtures.h"
#include "row.h"

namespace inlog::bench {
namespace {

constexpr Workload kColdBatch{.records = kRecordsPerBatch, .durability = Durability::kProcessCrash};
constexpr size_t kColdBatches = 60'000;
constexpr size_t kColdRecords = kColdBatches * kRecordsPerBatch;

// Leaves a closed engine in `directory`, and returns the path of its one segment.
std::string WriteAndEvict(const std::string& directory) {
  {
    const auto engine = Must(Engine::Open({.directory = directory}));
    for (const char* topic : {kTopic, "hot"})
      Must(engine->admin().CreateTopic({.name = topic, .durability = kColdBatch.durability}));
    const auto producer = Must(engine->NewProducer());
    RecordSource source(kColdBatch);
    for (size_t i = 0; i < kColdBatches; ++i) Must(producer->AppendBatch(source.Next()));
  }
  std::string path = directory + "/broker-1/" + kTopic + "-0/00000000000000000000.log";
  const int descriptor = open(path.c_str(), O_RDONLY | O_CLOEXEC);
  Require(posix_fadvise(descriptor, 0, 0, POSIX_FADV_DONTNEED) == 0, "the log to be evicted");
  close(descriptor);
  WarmMemory(std::filesystem::file_size(path));
  return path;
}

// Appends a million records a second, and notes how long each call took.
void KeepAppending(Engine& engine, const std::stop_token& stop, std::vector<double>& times) {
  const auto producer = Must(engine.NewProducer());
  Payloads payloads;
  for (Clock::time_point due = Clock::now(); !stop.stop_requested();) {
    if (Clock::now() < due) continue;
    due += std::chrono::microseconds(1);
    const Record record{.topic = "hot", .value = payloads.Next(100)};
    times.push_back(TimeMicroseconds([&] { Must(producer->Append(record)); }));
  }
}

void PollCold(benchmark::State& state, bool beside_writer) {
  const Scratch scratch;
  WriteAndEvict(scratch.path());
  const auto engine = Must(Engine::Open({.directory = scratch.path()}));
  const std::unique_ptr<Consumer> consumer = NewReader(*engine);
  std::vector<double> times;
  {
    const std::jthread writer([&](const std::stop_token& stop) {
      if (beside_writer) KeepAppending(*engine, stop, times);
    });
    for (auto _ : state) PollRecords(*consumer, kColdRecords);
  }
  SetRate(state, kColdRecords);
  if (beside_writer) state.counters["the writer's p99.9, us"] = Quantile(times, 0.999);
}

void ReadCold(benchmark::State& state) {
  const Scratch scratch;
  std::ifstream file(WriteAndEvict(scratch.path()), std::ios::binary);
  std::vector<char> buffer(size_t{1} << 20);
  for (auto _ : state) {
    while (file.read(buffer.data(), std::ssize(buffer))) benchmark::ClobberMemory();
  }
  SetRate(state, kColdRecords);
}

const Registration cold({
    .name = "cold/poll",
    .title = "Poll of 1 GB from the disk, 100 B, written in batches of 16 KB",
    .contenders = {{"inlog", 1, [](benchmark::State& state) { PollCold(state, false); }},
                   {"beside a writer", 1, [](benchmark::State& state) { PollCold(state, true); }},
                   {"floor", 1, ReadCold}},
    .comparisons = {{.figure = kRate, .to = "floor"},
                    {.figure = kRate, .of = "beside a writer", .to = "inlog"}},
});

}  // namespace
}  // namespace inlog::bench
