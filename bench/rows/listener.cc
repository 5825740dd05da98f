// What a listener costs on top of polling, with a handler that does next to nothing.
#include <semaphore>

#include "fixtures.h"
#include "row.h"

namespace inlog::bench {
namespace {

constexpr Workload kWorkload{.records = kRecordsPerBatch};
constexpr size_t kBatches = 25'000;
constexpr size_t kRecords = kBatches * kWorkload.records;
constexpr size_t kBytes = kRecords * kWorkload.value_bytes;

// `read` returns the microseconds from joining the group to having seen every value's size. The
// last commit is left out, since it would only time the disk.
Contender Reader(const char* name, double (*read)(Engine& engine)) {
  const auto run = [read](benchmark::State& state) {
    Bed bed(kWorkload.durability);
    RecordSource source(kWorkload);
    for (size_t i = 0; i < kBatches; ++i) Must(bed.producer().AppendBatch(source.Next()));
    for (auto _ : state) state.counters[kRate] = kRecords / read(bed.engine());
    Require(Must(bed.engine().admin().DescribeGroup("group")).partitions.at(0).lag == 0,
            "every record to be committed");
  };
  return {name, 1, run};
}

double Poll(Engine& engine) {
  const Clock::time_point start = Clock::now();
  const std::unique_ptr<Consumer> consumer = Must(engine.NewConsumer({.group = "group"}));
  Must(consumer->Subscribe({kTopic}));
  for (size_t bytes = 0; bytes != kBytes;) {
    const Records records = Must(consumer->Poll(absl::ZeroDuration()));
    Require(!records.empty(), "every value to be read");
    for (const RecordView& record : records) bytes += record.value->size();
  }
  const double elapsed = Microseconds(Clock::now() - start);
  Must(consumer->Commit());
  return elapsed;
}

template <bool kInBatches>
double Listen(Engine& engine) {
  const Clock::time_point start = Clock::now();
  size_t bytes = 0;
  std::binary_semaphore finished(0);
  const auto handle = [&](std::span<const RecordView> records) {
    for (const RecordView& record : records) bytes += record.value->size();
    if (bytes == kBytes) finished.release();
    return absl::OkStatus();
  };
  ListenerOptions options{.group = "group", .topics = {kTopic}};
  if (kInBatches) {
    options.on_batch = handle;
  } else {
    options.on_record = [handle](const RecordView& record) { return handle({&record, 1}); };
  }
  const std::unique_ptr<Listener> listener = Must(Listener::Start(engine, std::move(options)));
  Require(finished.try_acquire_for(std::chrono::minutes(1)), "every value to be handled");
  const double elapsed = Microseconds(Clock::now() - start);
  Must(listener->Stop(absl::Minutes(1)));
  return elapsed;
}

const Registration listener({
    .name = "group/listener",
    .title = "A listener against a bare poll loop, 100 B, written in batches of 16 KB",
    .contenders = {Reader("on_record", Listen<false>), Reader("on_batch", Listen<true>),
                   Reader("poll", Poll)},
    .comparisons = {{kRate, "on_record", "poll", AtLeast(0.7)},
                    {kRate, "on_batch", "poll", AtLeast(0.7)}},
});

}  // namespace
}  // namespace inlog::bench
