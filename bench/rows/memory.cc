// Memory and time at a usual size, and at ten times that size.
#include <algorithm>

#include "fixtures.h"
#include "row.h"

namespace inlog::bench {
namespace {

constexpr const char* kHeap = "heap, MiB";

// The heap that was allocated since this object was made.
class HeapMeter {
 public:
  double Mib() const { return (HeapKib() - before_kib_) / 1024; }

 private:
  const double before_kib_ = HeapKib();
};

Contender Sized(int32_t size, void (*run)(benchmark::State&, int32_t)) {
  return {std::to_string(size), 1, [=](benchmark::State& state) {
            for (auto _ : state) run(state, size);
          }};
}

// Each partition has one zstd batch of 60 MB.
void ReadLargeBatches(benchmark::State& state, int32_t partitions) {
  constexpr size_t kRecords = 60'000;
  Bed bed(Durability::kProcessCrash, partitions);
  std::vector<TopicPartition> names;
  const std::string value(1000, 'v');
  for (int32_t partition = 0; partition < partitions; ++partition) {
    const std::vector<Record> records(kRecords,
                                      {.topic = kTopic, .partition = partition, .value = value});
    Must(Must(bed.engine().NewProducer({.compression = Compression::kZstd}))->AppendBatch(records));
    names.push_back({kTopic, partition});
  }

  const HeapMeter heap;
  const std::unique_ptr<Consumer> consumer =
      Must(bed.engine().NewConsumer({.max_poll_bytes = size_t{1} << 20}));
  Must(consumer->Assign(names));
  double peak_mib = 0;
  double microseconds = 0;
  for (size_t left = kRecords * names.size(); left > 0;) {
    Records records;
    microseconds += TimeMicroseconds([&] { records = Must(consumer->Poll(absl::ZeroDuration())); });
    Require(!records.empty(), "every record to be read");
    left -= records.size();
    peak_mib = std::max(peak_mib, heap.Mib());
  }
  state.counters[kHeap] = peak_mib;
  state.counters["poll all, ms"] = microseconds / 1000;
}

// In these rows, linear would be 10.
const Registration batches_row({
    .name = "memory/batches",
    .title = "5 partitions with a zstd batch of 60 MB, then 50, in polls of 1 MiB",
    .big = true,
    .contenders = {Sized(5, ReadLargeBatches), Sized(50, ReadLargeBatches)},
    .comparisons = {{kHeap, "50", "5", AtMost(1.25)}, {"poll all, ms", "50", "5", AtMost(15)}},
});

// With two brokers, a consumer reads into buffers. It takes one record from each partition.
void ReadManyPartitions(benchmark::State& state, int32_t partitions) {
  const HeapMeter engine_heap;
  Bed bed(Durability::kProcessCrash, partitions, /*brokers=*/2);
  std::vector<TopicPartition> names;
  const std::string value(1000, 'v');
  for (int32_t partition = 0; partition < partitions; ++partition) {
    const std::vector<Record> records(100,
                                      {.topic = kTopic, .partition = partition, .value = value});
    Must(bed.producer().AppendBatch(records));
    names.push_back({kTopic, partition});
  }
  state.counters[kHeap] = engine_heap.Mib();

  const HeapMeter consumer_heap;
  const std::unique_ptr<Consumer> consumer =
      Must(bed.engine().NewConsumer({.max_poll_records = 1, .max_poll_bytes = size_t{8} << 20}));
  Must(consumer->Assign(names));
  PollRecords(*consumer, names.size());
  state.counters["consumer, MiB"] = consumer_heap.Mib();
}

const Registration partitions_row({
    .name = "memory/partitions",
    .title = "100 partitions of 100 kB on two brokers, then 1,000",
    .big = true,
    .contenders = {Sized(100, ReadManyPartitions), Sized(1000, ReadManyPartitions)},
    .comparisons = {{kHeap, "1000", "100", AtMost(12)},
                    {"consumer, MiB", "1000", "100", AtMost(1.5)}},
});

void CreateTopics(benchmark::State& state, int32_t topics) {
  const Scratch scratch;
  const HeapMeter heap;
  const std::unique_ptr<Engine> engine =
      Must(Engine::Open({.directory = scratch.path(), .disk_budget_bytes = int64_t{10} << 30}));
  const auto create_all = [&] {
    for (int32_t topic = 0; topic < topics; ++topic) {
      Must(engine->admin().CreateTopic(
          {.name = std::to_string(topic), .settings = {{"retention.ms", "86400000"}}}));
    }
  };
  state.counters["create, ms"] = TimeMicroseconds(create_all) / 1000;
  state.counters[kHeap] = heap.Mib();
}

const Registration topics_row({
    .name = "memory/topics",
    .title = "1,000 topics with retention under a disk budget, then 10,000",
    .big = true,
    .contenders = {Sized(1000, CreateTopics), Sized(10'000, CreateTopics)},
    .comparisons = {{kHeap, "10000", "1000", AtMost(12)},
                    {"create, ms", "10000", "1000", AtMost(15)}},
});

constexpr const char* kJoin = "join and leave, us";

// With `on_ready`, the member then waits for records, as in an event loop.
std::unique_ptr<Consumer> Join(Bed& bed, std::string group) {
  std::unique_ptr<Consumer> member =
      Must(bed.engine().NewConsumer({.group = std::move(group), .on_ready = [] {}}));
  Must(member->Subscribe({kTopic}));
  Must(member->Poll(absl::ZeroDuration()));
  Require(member->assignment().size() == 1, "the partition to be assigned");
  return member;
}

// Half of the idle groups have only a committed offset, and half have a waiting member.
void JoinBesideIdleGroups(benchmark::State& state, int32_t groups) {
  const HeapMeter heap;
  Bed bed(Durability::kPowerLoss);
  std::vector<std::unique_ptr<Consumer>> waiting;
  for (int32_t group = 0; group < groups; group += 2) {
    Must(Join(bed, std::to_string(group))->Commit());
    waiting.push_back(Join(bed, std::to_string(group + 1)));
  }
  state.counters[kHeap] = heap.Mib();

  // The mean over a second, because the engine's other threads delay only some joins.
  double joins = 0;
  const Clock::time_point start = Clock::now();
  for (; Clock::now() - start < std::chrono::seconds(1); ++joins) Join(bed, "active");
  state.counters[kJoin] = Microseconds(Clock::now() - start) / joins;
}

const Registration groups_row({
    .name = "memory/groups",
    .title = "5,400 idle groups, then 54,000",
    .big = true,
    .contenders = {Sized(5400, JoinBesideIdleGroups), Sized(54'000, JoinBesideIdleGroups)},
    .comparisons = {{kHeap, "54000", "5400", AtMost(12)}, {kJoin, "54000", "5400", AtMost(2)}},
});

// Each record gets its own segment, and none is synced before Close.
void RollAndClose(benchmark::State& state, int32_t segments) {
  const Scratch scratch;
  const HeapMeter heap;
  const std::unique_ptr<Engine> engine =
      Must(Engine::Open({.directory = scratch.path(), .sync_interval = absl::Hours(1)}));
  Must(engine->admin().CreateTopic({.name = kTopic,
                                    .durability = Durability::kProcessCrash,
                                    .settings = {{"segment.bytes", "64"}}}));
  const std::unique_ptr<Producer> producer = Must(engine->NewProducer());
  for (int32_t i = 0; i < segments; ++i) Must(producer->Append({.topic = kTopic, .value = "v"}));
  state.counters[kHeap] = heap.Mib();
  state.counters["close, ms"] = TimeMicroseconds([&] { Must(engine->Close()); }) / 1000;
}

const Registration segments_row({
    .name = "memory/segments",
    .title = "1,000 quick rolls, then 10,000",
    .big = true,
    .contenders = {Sized(1000, RollAndClose), Sized(10'000, RollAndClose)},
    .comparisons = {{kHeap, "10000", "1000", AtMost(12)},
                    {"close, ms", "10000", "1000", AtMost(15)}},
});

}  // namespace
}  // namespace inlog::bench
