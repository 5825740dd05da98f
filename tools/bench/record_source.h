// The records that one producer writes.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "bench/key_source.h"
#include "bench/random.h"
#include "bench/workload.h"
#include "inlog/record.h"

namespace inlog::load {

// What a timed record carries, in a header before the workload's own.
struct Stamp {
  static constexpr int64_t kWeightMax = 511;

  static Stamp Of(const RecordView& record);

  // When the record should have been written, since the start of the run.
  int64_t due_ns = 0;
  // How many calls this sample represents.
  int64_t weight = 1;
};

// The bytes that random values and headers are cut from.
std::string MakeNoise(const Workload& workload);

class RecordSource {
 public:
  // `workload` and `noise` must outlive the source. `producer` counts from 0.
  RecordSource(const Workload& workload, std::string_view noise, int32_t producer);
  RecordSource(const RecordSource&) = delete;
  RecordSource& operator=(const RecordSource&) = delete;

  // Returns the records for at most one call of the producer. They share a topic and a key, and are
  // valid until the next call of Next. The first record carries the stamp.
  std::span<const Record> Next(size_t count, const Stamp* stamp);
  // The number of the key that Next gave last.
  int32_t key_number() const { return key_number_; }

 private:
  std::string_view NextTopic();
  size_t NextSize();
  std::string_view NextValue();

  const Workload& workload_;
  const std::string_view noise_;
  Random random_;
  size_t position_ = 0;
  KeySource keys_;
  int32_t key_number_ = 0;
  size_t next_topic_;
  // For each size, the sum of its weight and the weights before it.
  std::vector<uint64_t> weight_sums_;
  std::array<char, 8> stamp_{};
  std::vector<std::string> header_keys_;
  std::vector<Record> records_;
  // The first record's other set of headers: with a stamp while the record has none, and without a
  // stamp while it has one.
  std::vector<Header> other_headers_;
};

}  // namespace inlog::load
