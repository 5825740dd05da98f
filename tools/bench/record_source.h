// The records that one producer writes.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "bench/tally.h"
#include "bench/workload.h"
#include "inlog/record.h"

namespace inlog::load {

// SplitMix64, a fast generator of random numbers.
class Random {
 public:
  explicit Random(uint64_t seed) : state_(Scramble(seed)) {}
  uint64_t Next() { return Scramble(state_ += 0x9E3779B97F4A7C15); }

 private:
  uint64_t state_;
};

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
  // `workload` and `noise` must outlive the source.
  RecordSource(const Workload& workload, std::string_view noise, uint64_t seed);
  RecordSource(const RecordSource&) = delete;
  RecordSource& operator=(const RecordSource&) = delete;

  // Returns the records for at most one call of the producer. They share a key, and are valid until
  // the next call of Next. The first record carries the stamp.
  std::span<const Record> Next(size_t count, const Stamp* stamp);

 private:
  std::string_view NextKey();
  std::string_view NextValue();

  const Workload& workload_;
  const std::string_view noise_;
  Random random_;
  size_t position_ = 0;
  std::array<char, 10> key_{};
  std::array<char, 8> stamp_{};
  std::vector<std::string> header_keys_;
  std::vector<Record> records_;
  // The first record's other set of headers: with a stamp while the record has none, and without a
  // stamp while it has one.
  std::vector<Header> other_headers_;
};

}  // namespace inlog::load
