// What a longer log and more partitions cost.
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <filesystem>
#include <random>

#include "absl/cleanup/cleanup.h"
#include "fixtures.h"
#include "row.h"

namespace inlog::bench {
namespace {

double ThreadCount() {
  return static_cast<double>(
      std::ranges::distance(std::filesystem::directory_iterator("/proc/self/task")));
}

std::unique_ptr<Engine> Open(const Scratch& scratch) {
  return Must(Engine::Open({.directory = scratch.path()}));
}

template <typename Body>
double MedianMicroseconds(size_t times, Body body) {
  std::vector<double> taken(times);
  for (double& one : taken) one = TimeMicroseconds(body);
  return Median(taken);
}

// Each batch is a millisecond later than the one before.
void AppendBatches(Engine& engine, int64_t first, int64_t count) {
  const std::unique_ptr<Producer> producer = Must(engine.NewProducer());
  Payloads payloads;
  std::vector<Record> records(kRecordsPerBatch, {.topic = kTopic});
  for (int64_t batch = first; batch < first + count; ++batch) {
    for (Record& record : records) {
      record.value = payloads.Next(100);
      record.timestamp_ms = batch;
    }
    Must(producer->AppendBatch(records));
  }
}

// In a child process, which dies with a megabyte written past the synced mark.
void AppendAndCrash(const Scratch& scratch, int64_t first) {
  const pid_t child = fork();
  if (child == 0) {
    [&]() noexcept {
      const std::unique_ptr<Engine> engine = Open(scratch);
      AppendBatches(*engine, first, 64);
      _exit(0);
    }();
  }
  int status = 0;
  Require(child > 0 && waitpid(child, &status, 0) == child && status == 0, "the child to write");
}

void MeasureSeeks(benchmark::State& state, Engine& engine, int64_t batches) {
  const TopicPartition partition{kTopic, 0};
  const std::unique_ptr<Consumer> consumer = Must(engine.NewConsumer({.max_poll_records = 1}));
  Must(consumer->Assign({partition}));
  std::mt19937_64 random(1);  // NOLINT(bugprone-random-generator-seed): the same in every run.
  const auto seek_and_read = [&](auto seek) {
    return MedianMicroseconds(1000, [&] {
      const int64_t batch = std::uniform_int_distribution<int64_t>(0, batches - 1)(random);
      const Offset offset = batch * int64_t{kRecordsPerBatch};
      Must(seek(offset, absl::FromUnixMillis(batch)));
      const Records records = Must(consumer->Poll(absl::ZeroDuration()));
      Require(!records.empty() && records.front().offset == offset, "the record that was sought");
    });
  };
  state.counters["seek by offset, us"] =
      seek_and_read([&](Offset offset, absl::Time) { return consumer->Seek(partition, offset); });
  state.counters["seek by time, us"] =
      seek_and_read([&](Offset, absl::Time time) { return consumer->SeekToTime(partition, time); });
}

Contender LogOf(size_t gigabytes) {
  const auto run = [=](benchmark::State& state) {
    const auto batches = static_cast<int64_t>(gigabytes * 1'000'000'000 /
                                              Workload{.records = kRecordsPerBatch}.StoredBytes());
    const Scratch scratch;
    const Payloads allocated_beforehand;
    const double heap_before = HeapKib();
    std::unique_ptr<Engine> engine = Open(scratch);
    Must(engine->admin().CreateTopic({.name = kTopic, .durability = Durability::kProcessCrash}));
    for (auto _ : state) AppendBatches(*engine, 0, batches);
    state.counters["heap, KiB"] = HeapKib() - heap_before;

    const auto reopen_ms = [&](auto while_closed) {
      std::vector<double> taken(5);
      for (double& one : taken) {
        Must(engine->Close());
        engine.reset();
        while_closed();
        one = TimeMicroseconds([&] { engine = Open(scratch); }) / 1000;
      }
      return Median(taken);
    };
    state.counters["clean open, ms"] = reopen_ms([] {});
    // Only now are both logs at rest, with their indexes in their files.
    MeasureSeeks(state, *engine, batches);
    state.counters["unclean open, ms"] = reopen_ms([&] { AppendAndCrash(scratch, batches); });
  };
  return {std::to_string(gigabytes) + " GB", 1, run};
}

const Registration log_size({
    .name = "growth/log",
    .title = "A log of 1 GB, then 10 GB",
    .big = true,
    .contenders = {LogOf(1), LogOf(10)},
    .comparisons = {{"seek by offset, us", "10 GB", "1 GB", AtMost(2)},
                    {"seek by time, us", "10 GB", "1 GB", AtMost(2)},
                    {"clean open, ms", "10 GB", "1 GB", AtMost(2)},
                    {"unclean open, ms", "10 GB", "1 GB", AtMost(2)},
                    {"heap, KiB", "10 GB", "1 GB", AtMost(1.25)}},
});

// Each partition gets one record and is then idle, but for the first.
Contender TopicOf(int32_t partitions) {
  const auto run = [=](benchmark::State& state) {
    rlimit usual{};
    getrlimit(RLIMIT_NOFILE, &usual);
    const rlimit low{1024, usual.rlim_max};
    Require(setrlimit(RLIMIT_NOFILE, &low) == 0, "to be allowed 1,024 open files");
    const absl::Cleanup restore = [&] { setrlimit(RLIMIT_NOFILE, &usual); };

    const Scratch scratch;
    std::unique_ptr<Engine> engine = Open(scratch);
    const double heap_before = HeapKib();
    const auto time = [&](const char* figure, auto body) {
      state.counters[figure] = TimeMicroseconds(body) / 1000;
    };
    const TopicSpec spec{
        .name = kTopic, .partitions = partitions, .durability = Durability::kProcessCrash};
    for (auto _ : state) time("create, ms", [&] { Must(engine->admin().CreateTopic(spec)); });

    const std::unique_ptr<Producer> producer = Must(engine->NewProducer());
    const std::unique_ptr<Consumer> consumer = NewReader(*engine, partitions);
    Payloads payloads;
    const auto append_and_poll = [&](int32_t partition) {
      Must(
          producer->Append({.topic = kTopic, .partition = partition, .value = payloads.Next(100)}));
      Require(Must(consumer->Poll(absl::ZeroDuration())).size() == 1, "the record");
    };
    for (int32_t partition = 0; partition < partitions; ++partition) append_and_poll(partition);
    state.counters["disk each, KiB"] = DiskBytes(scratch.path()) / 1024 / partitions;
    state.counters["heap each, KiB"] = (HeapKib() - heap_before) / partitions;
    state.counters["threads"] = ThreadCount();
    state.counters["append and poll, us"] = MedianMicroseconds(1000, [&] { append_and_poll(0); });

    time("close, ms", [&] { Must(engine->Close()); });
    time("open, ms", [&] { engine = Open(scratch); });
  };
  return {std::to_string(partitions), 1, run};
}

// Linear would be 10.
const Registration partition_count({
    .name = "growth/partitions",
    .title = "1,000 partitions, then 10,000, with at most 1,024 open files",
    .big = true,
    .contenders = {TopicOf(1000), TopicOf(10'000)},
    .comparisons = {{"create, ms", "10000", "1000", AtMost(15)},
                    {"open, ms", "10000", "1000", AtMost(15)},
                    {"close, ms", "10000", "1000", AtMost(15)},
                    {"append and poll, us", "10000", "1000", AtMost(2)},
                    {"threads", "10000", "1000", AtMost(1)},
                    {.figure = "disk each, KiB", .of = "10000", .must = AtMost(64)},
                    {.figure = "heap each, KiB", .of = "10000", .must = AtMost(16)}},
});

}  // namespace
}  // namespace inlog::bench
