// What one log needs around it, in memory and with no threads, and a way to read all of it.
#pragma once

#include <compare>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "inlog/record.h"
#include "log/log_contents.h"
#include "testing/memory_disk.h"

namespace inlog::test {

class LogWorld {
 public:
  explicit LogWorld(uint64_t seed);

  internal::MemoryDisk& disk() { return *disk_; }
  const internal::LogContext& context() const { return context_; }
  // A new process. The last one's files reach nothing.
  void Boot();

 private:
  const std::shared_ptr<internal::MemoryDisk> disk_;
  internal::Env env_;
  internal::Reporter reporter_{*env_.scheduler};
  const internal::LogContext context_{env_, reporter_, {"t", 0}, TopicId{{1}}, "/t-0"};
};

// A record that owns its bytes.
struct PlainRecord {
  using Bytes = std::optional<std::string>;

  int64_t timestamp_ms = 0;
  Bytes key{};
  Bytes value{};
  std::vector<std::pair<std::string, Bytes>> headers{};

  friend bool operator==(const PlainRecord&, const PlainRecord&) = default;
};

struct Reading {
  std::map<Offset, PlainRecord> records{};
  std::vector<OffsetRange> damaged{};

  bool IsDamaged(Offset offset) const;
  friend bool operator==(const Reading&, const Reading&) = default;
};

// Reads `range` as a consumer would, `step` records at a time, seeking past each damaged stretch.
// Requires offsets to rise, and every error to name the offsets that it costs.
Reading ReadLog(const std::shared_ptr<const internal::LogContents>& log, OffsetRange range,
                size_t step);

}  // namespace inlog::test
