// What rows share: payloads, directories, an engine with a topic, and timing.
#pragma once

#include <chrono>
#include <cstddef>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "bench/holder_process.h"
#include "inlog/inlog.h"

namespace inlog::bench {

[[noreturn]] void Fail(const absl::Status& status);

// These throw on an error.
inline void Must(const absl::Status& status) {
  if (!status.ok()) Fail(status);
}
template <typename T>
T Must(absl::StatusOr<T> result) {
  Must(result.status());
  return *std::move(result);
}
void Require(bool condition, const char* what);

using Clock = std::chrono::steady_clock;

inline double Microseconds(Clock::duration duration) {
  return std::chrono::duration<double, std::micro>(duration).count();
}
template <typename Body>
double TimeMicroseconds(Body body) {
  const Clock::time_point start = Clock::now();
  body();
  return Microseconds(Clock::now() - start);
}
double Quantile(std::vector<double> values, double fraction);
inline double Median(std::vector<double> values) { return Quantile(std::move(values), 0.5); }

// Runs a peer's source file with its arguments, and returns the number that it prints. Needs the
// class path and the broker of tools/conformance.
double RunJava(const std::string& file_and_arguments);

// What one call writes.
struct Workload {
  size_t value_bytes = 100;
  size_t records = 1;
  Durability durability = Durability::kProcessCrash;

  // The size of the batch in a log.
  size_t StoredBytes() const;
};
// 16 KB of them.
inline constexpr size_t kRecordsPerBatch = 150;

// Slices of a megabyte of random bytes, one after another.
class Payloads {
 public:
  Payloads();

  std::string_view Next(size_t size) {
    if (position_ + size > pool_.size()) position_ = 0;
    position_ += size;
    return {pool_.data() + position_ - size, size};
  }

 private:
  std::string_view pool_;
  size_t position_ = 0;
};

// Touches this much memory and frees it, for the page cache to take next. A virtual machine may
// hand free pages back to its host, and whoever ran first would then pay several times over for
// each.
void WarmMemory(size_t bytes);

// What this process has allocated and not freed.
double HeapKib();
// This process's resident memory, without mapped files, which are the page cache's.
double AnonymousBytes();
// The blocks of all that is below `directory`.
double DiskBytes(const std::string& directory);

// A fresh directory under $TMPDIR, removed with its contents at the end.
class Scratch {
 public:
  Scratch();
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;
  ~Scratch();

  const std::string& path() const { return path_; }

 private:
  std::string path_;
};

inline constexpr const char* kTopic = "bench";

// The records of one call to kTopic, with new values each time.
class RecordSource {
 public:
  explicit RecordSource(const Workload& workload)
      : value_bytes_(workload.value_bytes), records_(workload.records, {.topic = kTopic}) {}

  std::span<const Record> Next() {
    for (Record& record : records_) record.value = payloads_.Next(value_bytes_);
    return records_;
  }

 private:
  const size_t value_bytes_;
  Payloads payloads_;
  std::vector<Record> records_;
};

// How a Bed reaches its directory.
enum class Access : uint8_t {
  kOwn,
  kOwnAndOpenToGuests,  // With allow_attaching.
  kAttached,            // A second process holds the directory.
};

// An engine with default options, the topic kTopic and a producer.
class Bed {
 public:
  // Each partition has a replica on every broker.
  explicit Bed(Durability durability, int32_t partitions = 1, int32_t brokers = 1,
               Access access = Access::kOwn);
  ~Bed();

  Engine& engine() { return *engine_; }
  Producer& producer() { return *producer_; }
  const std::string& directory() const { return scratch_.path(); }
  // Throws unless partition 0 holds that many.
  void RequireRecords(int64_t count);

 private:
  Scratch scratch_;
  std::unique_ptr<load::HolderProcess> holder_;
  std::unique_ptr<Engine> engine_;
  std::unique_ptr<Producer> producer_;
};

// A consumer of kTopic's first partitions, in no group.
std::unique_ptr<Consumer> NewReader(Cluster& cluster, int32_t partitions = 1);
// Polls until `count` records have come. Throws if a poll brings none.
void PollRecords(Consumer& consumer, size_t count, absl::Duration timeout = absl::ZeroDuration());

}  // namespace inlog::bench
