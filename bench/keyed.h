// Work as services do it: records with keys, over many partitions, from many threads.
#pragma once

#include <benchmark/benchmark.h>

#include <cstddef>
#include <cstdint>
#include <functional>
#include <span>
#include <vector>

#include "fixtures.h"

namespace inlog::bench {

struct Spread {
  int32_t partitions = 1;
  size_t threads = 1;
};

// The records of one call, with new keys and values each time. There are 100,000 keys of 14 bytes.
class KeyedSource {
 public:
  // Sources with different numbers start at different keys.
  explicit KeyedSource(const Workload& workload, size_t number = 0);

  std::span<const Record> Next() {
    for (Record& record : records_) {
      if (position_ == keys_.size()) position_ = 0;
      record.key = keys_.substr(position_, kKeyBytes);
      record.value = payloads_.Next(value_bytes_);
      position_ += kKeyBytes;
    }
    return records_;
  }

 private:
  static constexpr size_t kKeyBytes = 14;
  static constexpr size_t kKeys = 100'000;

  const size_t value_bytes_;
  std::string_view keys_;
  size_t position_;
  Payloads payloads_;
  std::vector<Record> records_;
};

// Runs `body` on that many threads at once, and passes each its number.
void RunOnThreads(size_t threads, const std::function<void(size_t)>& body);

// The threads share the benchmark's iterations, each of which is a call of `append` with keyed
// records. Sets kRate.
void TimeKeyedCalls(benchmark::State& state, const Workload& workload, size_t threads,
                    const std::function<void(std::span<const Record>)>& append);

// Writes one record to each, so that a log's first write is not among those that are timed.
void WriteToEachPartition(Bed& bed, int32_t partitions);

// Throws unless kTopic's partitions hold that many records between them.
void RequireTotalRecords(Bed& bed, int64_t count);

}  // namespace inlog::bench
