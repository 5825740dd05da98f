// From just before an append until another thread holds the record.
#include <linux/futex.h>
#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <future>

#include "absl/cleanup/cleanup.h"
#include "fixtures.h"
#include "floors.h"
#include "jvm_peers.h"
#include "row.h"

namespace inlog::bench {
namespace {

enum class Reader : uint8_t { kSpinning, kSleeping };

// Long enough for the reader to be spinning, or asleep, again.
std::chrono::microseconds PauseFor(Reader reader) {
  return std::chrono::microseconds(reader == Reader::kSpinning ? 5 : 100);
}

// Keeps this thread on one of its processors for a while. Left alone, the kernel may put the writer
// and the reader on the same one, where they would take turns. Changes nothing unless `wanted`.
auto PinToProcessor(size_t nth, bool wanted) {
  cpu_set_t allowed;
  Require(sched_getaffinity(0, sizeof allowed, &allowed) == 0 && CPU_COUNT(&allowed) >= 2,
          "two processors");
  size_t processor = 0;
  while (!CPU_ISSET(processor, &allowed) || nth-- > 0) ++processor;
  cpu_set_t only{};
  CPU_SET(processor, &only);
  Require(sched_setaffinity(0, sizeof only, wanted ? &only : &allowed) == 0,
          "to be allowed to choose a processor");
  return absl::Cleanup([=] { sched_setaffinity(0, sizeof allowed, &allowed); });
}

// Each iteration calls `append` once. `receive` returns how many more records have arrived.
template <typename Append, typename Receive>
void MeasureLatency(benchmark::State& state, Reader reader, bool pins, Append append,
                    Receive receive) {
  const std::chrono::microseconds pause = PauseFor(reader);
  const auto count = static_cast<size_t>(state.max_iterations);
  std::vector<Clock::time_point> sent(count);
  std::vector<Clock::time_point> received(count);
  std::atomic<bool> reading{false};
  std::atomic<bool> failed{false};
  std::future<void> reader_thread = std::async(std::launch::async, [&] {
    reading = true;
    const auto pinned = PinToProcessor(1, pins);
    for (size_t done = 0; done < count && !failed;) {
      const size_t arrived = receive();
      if (arrived == 0) continue;
      std::fill_n(&received[done], arrived, Clock::now());
      done += arrived;
    }
  });
  const absl::Cleanup stop_reader = [&] { failed = true; };
  while (!reading) std::this_thread::yield();
  const auto pinned = PinToProcessor(0, pins);

  size_t next = 0;
  for (auto _ : state) {
    const Clock::time_point due = Clock::now() + pause;
    Clock::time_point now = Clock::now();
    while (now < due) now = Clock::now();
    append();
    sent[next++] = now;
  }
  reader_thread.get();

  std::vector<double> latencies(count);
  for (size_t i = 0; i < count; ++i) latencies[i] = Microseconds(received[i] - sent[i]);
  state.counters[kMedianLatency] = Median(latencies);
  state.counters[kTailLatency] = Quantile(latencies, 0.99);
}

void InlogLatency(benchmark::State& state, Reader reader, Access access = Access::kOwn) {
  Bed bed(Durability::kProcessCrash, 1, 1, access);
  RecordSource source({});
  const std::unique_ptr<Consumer> consumer = NewReader(bed.engine());
  const absl::Duration timeout = absl::Seconds(reader == Reader::kSpinning ? 0 : 1);
  // A holder and its guest have more threads than could be pinned, as a broker and its clients do.
  MeasureLatency(
      state, reader, /*pins=*/access != Access::kAttached,
      [&] { Must(bed.producer().AppendBatch(source.Next())); },
      [&] { return Must(consumer->Poll(timeout)).size(); });
}

void FloorLatency(benchmark::State& state, Reader reader) {
  const size_t size = Workload().StoredBytes();
  BareLog log(size * static_cast<size_t>(state.max_iterations));
  Payloads payloads;
  alignas(64) std::atomic<uint32_t> appends{0};
  alignas(64) size_t position = 0;
  const auto append = [&] {
    log.Append(payloads.Next(size));
    if (reader == Reader::kSpinning) return;
    ++appends;
    syscall(SYS_futex, &appends, FUTEX_WAKE_PRIVATE, 1);
  };
  const auto receive = [&]() -> size_t {
    if (reader == Reader::kSleeping) {
      const timespec timeout{1, 0};
      syscall(SYS_futex, &appends, FUTEX_WAIT_PRIVATE, position / size, &timeout);
    }
    if (log.end() == position) return 0;
    log.Read(position, size);
    position += size;
    return 1;
  };
  MeasureLatency(state, reader, /*pins=*/true, append, receive);
}

std::vector<Contender> Pairs(Reader reader, int64_t records, const char* jvm_peer) {
  // A broker and its clients have more threads than could be pinned.
  const JvmJob job{.kind = JvmJob::Kind::kLatency,
                   .pause = PauseFor(reader),
                   .pinned = reader == Reader::kSpinning};
  return WithJvmPeers(
      {{"inlog", records, [=](benchmark::State& state) { InlogLatency(state, reader); }},
       {"floor", records, [=](benchmark::State& state) { FloorLatency(state, reader); }}},
      job, {{jvm_peer, records}});
}

const Registration spinning({
    .name = "latency/spinning",
    .title = "Append to a spinning consumer, 100 B, kProcessCrash",
    .contenders = Pairs(Reader::kSpinning, 30'000, kChronicle),
    .quoted = {{kChronicle, 0.72}},
    .comparisons = {{kMedianLatency, "inlog", kChronicle, AtMost(1), AtMost(0.5)},
                    {.figure = kMedianLatency, .to = "floor"}},
});

const Registration sleeping({
    .name = "latency/sleeping",
    .title = "Append to a sleeping consumer, 100 B, kProcessCrash",
    .contenders = Pairs(Reader::kSleeping, 2000, kKafkaBroker),
    .comparisons = {{kMedianLatency, "inlog", "floor", AtMost(2), AtMost(1.3)},
                    {.figure = kMedianLatency, .to = kKafkaBroker}},
});

void AttachedLatency(benchmark::State& state) {
  InlogLatency(state, Reader::kSleeping, Access::kAttached);
}

const Registration attached({
    .name = "attached/latency",
    .title = "Append to a sleeping consumer, both attached, 100 B, kProcessCrash",
    .contenders = WithJvmPeers({{"inlog", 2000, AttachedLatency}},
                               {.kind = JvmJob::Kind::kLatency,
                                .pause = PauseFor(Reader::kSleeping)},
                               {{kKafkaBroker, 2000}}),
    .comparisons = {{kMedianLatency, "inlog", kKafkaBroker, AtMost(0.25)}},
});

}  // namespace
}  // namespace inlog::bench
