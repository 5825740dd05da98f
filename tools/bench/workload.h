// What one run does, with every default filled in.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/time/time.h"
#include "inlog/admin.h"
#include "inlog/producer.h"

namespace inlog::load {

enum class Commits : uint8_t { kAutomatic, kEachPoll, kEachRecord };

struct Workload {
  // Writing ends when either of these limits is reached.
  absl::Duration duration = absl::InfiniteDuration();
  std::optional<int64_t> records{};
  // In records a second, over all producers.
  std::optional<int64_t> rate{};

  // Values are these in turn or, if there are none, `record_bytes` random bytes.
  std::vector<std::string> payloads{};
  int32_t record_bytes = 100;
  // 0: null keys.
  int32_t keys = 0;
  // The exponent of Zipf's law for the keys. 0 gives a uniform distribution.
  double skew = 0;
  int32_t headers = 0;

  // Each run gives the topic a new name.
  TopicSpec topic{};

  int32_t producers = 1;
  bool share_producer = false;
  ProducerOptions producer{};
  // The records in each AppendBatch. If unset, records go through Send.
  std::optional<int32_t> append_records{};
  std::optional<int32_t> transaction_records{};

  int32_t groups = 1;
  // In each group.
  int32_t consumers = 1;
  Commits commits = Commits::kAutomatic;
  int32_t poll_records = 500;
  // Producers wait while a group is further behind than this.
  std::optional<int64_t> max_lag{};
  bool spin = false;
  // Consumers begin once everything is written and synced.
  bool replay = false;
};

}  // namespace inlog::load
