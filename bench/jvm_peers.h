// The peers that run on a JVM, each in a process of its own that lasts from round to round. Their
// drivers are in jvm/. They take part only under tools/race, which fetches and compiles them.
#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "fixtures.h"
#include "keyed.h"
#include "row.h"

namespace inlog::bench {

inline constexpr const char* kAeron = "Aeron";
inline constexpr const char* kChronicle = "Chronicle";
// Its storage layer, in process.
inline constexpr const char* kKafka = "Kafka";
inline constexpr const char* kKafkaBroker = "Kafka broker";

inline constexpr const char* kMedianLatency = "median, us";
inline constexpr const char* kTailLatency = "p99, us";

struct JvmJob {
  enum class Kind : uint8_t {
    kAppend,   // Waits after each call.
    kSend,     // Waits after the last.
    kPoll,     // Reads what the calls appended.
    kLatency,  // From each call to a reader on another thread.
  };

  Kind kind = Kind::kAppend;
  Workload workload{};
  // If set, the records have keys. Only kKafkaBroker takes such a job.
  std::optional<Spread> keyed{};
  // For kLatency: the time between calls, and whether the two threads get a processor each.
  std::chrono::nanoseconds pause{};
  bool pinned = false;
};

struct JvmEntry {
  const char* peer;
  int64_t calls;
};

// Adds those of the peers that are available. They set kRate, or kMedianLatency and kTailLatency.
std::vector<Contender> WithJvmPeers(std::vector<Contender> contenders, const JvmJob& job,
                                    const std::vector<JvmEntry>& entries);

// Adds inlog's ratio to each of `peers`, with no target.
std::vector<Comparison> WithRatios(std::vector<Comparison> comparisons,
                                   const std::vector<const char*>& peers,
                                   const char* figure = kRate);

}  // namespace inlog::bench
