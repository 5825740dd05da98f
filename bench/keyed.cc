#include "keyed.h"

#include <future>
#include <string>

#include "absl/strings/str_format.h"
#include "row.h"

namespace inlog::bench {

KeyedSource::KeyedSource(const Workload& workload, size_t number)
    : value_bytes_(workload.value_bytes),
      position_(number * 1009 % kKeys * kKeyBytes),
      records_(workload.records, {.topic = kTopic}) {
  static const std::string keys = [] {
    std::string text;
    for (size_t key = 0; key < kKeys; ++key) absl::StrAppendFormat(&text, "customer-%05d", key);
    return text;
  }();
  keys_ = keys;
}

void RunOnThreads(size_t threads, const std::function<void(size_t)>& body) {
  std::vector<std::future<void>> running;
  running.reserve(threads);
  for (size_t i = 0; i < threads; ++i) running.push_back(std::async(std::launch::async, body, i));
  for (std::future<void>& thread : running) thread.get();
}

void TimeKeyedCalls(benchmark::State& state, const Workload& workload, size_t threads,
                    const std::function<void(std::span<const Record>)>& append) {
  const auto calls = static_cast<size_t>(state.max_iterations);
  std::vector<KeyedSource> sources;
  sources.reserve(threads);
  for (size_t i = 0; i < threads; ++i) sources.emplace_back(workload, i);
  while (state.KeepRunningBatch(state.max_iterations)) {
    RunOnThreads(threads, [&](size_t number) {
      KeyedSource source = std::move(sources[number]);
      for (size_t call = number; call < calls; call += threads) append(source.Next());
    });
  }
  SetRate(state, workload.records);
}

void WriteToEachPartition(Bed& bed, int32_t partitions) {
  for (int32_t partition = 0; partition < partitions; ++partition) {
    Must(bed.producer().Send({.topic = kTopic, .partition = partition, .value = ""}));
  }
  Must(bed.producer().Flush());
}

void RequireTotalRecords(Bed& bed, int64_t count) {
  const TopicDescription topic = Must(bed.engine().admin().DescribeTopic(kTopic));
  for (const auto& partition : topic.partitions) count -= partition.offsets.end;
  Require(count == 0, "every record to be in a log");
}

}  // namespace inlog::bench
