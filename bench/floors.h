// Bare loops that do only what no log can avoid, to as many bytes as inlog stores.
#pragma once

#include <benchmark/benchmark.h>

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <mutex>
#include <string_view>

#include "fixtures.h"

namespace inlog::bench {

// CRC-32C, by the library that inlog uses.
uint32_t Checksum(std::string_view bytes);

// A fresh file whose blocks are all reserved, mapped once for writing and once for reading.
class BareLog {
 public:
  explicit BareLog(size_t capacity);
  ~BareLog();

  // Takes a lock, copies into the mapping, checksums, and publishes the new end.
  void Append(std::string_view bytes) {
    const std::lock_guard lock(mutex_);
    const size_t position = end_.load(std::memory_order_relaxed);
    std::memcpy(writable_ + position, bytes.data(), bytes.size());
    benchmark::DoNotOptimize(Checksum(bytes));
    end_.store(position + bytes.size(), std::memory_order_release);
  }
  size_t end() const { return end_.load(std::memory_order_acquire); }
  void Read(size_t position, size_t size) const {
    benchmark::DoNotOptimize(Checksum({readable_ + position, size}));
  }

  // pwrite at the end, and fdatasync.
  void Write(std::string_view bytes);
  void Sync() const;
  // Writes and syncs zeros over the whole file, so that later writes only overwrite blocks.
  void Prewrite();

 private:
  Scratch scratch_;
  const size_t capacity_;
  int descriptor_;
  char* writable_ = nullptr;
  char* readable_ = nullptr;
  alignas(64) std::mutex mutex_;
  alignas(64) std::atomic<size_t> end_{0};
};

// Each iteration is one call of the workload: through the mapping for kProcessCrash, or a pwrite
// and an fdatasync for kPowerLoss.
void AppendFloor(benchmark::State& state, const Workload& workload);
// Each iteration checksums what one such call stored.
void ReadFloor(benchmark::State& state, const Workload& workload);

}  // namespace inlog::bench
