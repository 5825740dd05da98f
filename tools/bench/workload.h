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

// Writing ends when either of these is reached.
struct Limit {
  absl::Duration duration = absl::InfiniteDuration();
  std::optional<int64_t> records{};
};

struct RecordSize {
  int32_t bytes = 0;
  // How often the size comes up, relative to the others.
  int32_t weight = 1;
};

struct Workload {
  int32_t topics() const { return static_cast<int32_t>(topic_names.size()); }
  int32_t all_partitions() const { return topics() * topic.partitions; }
  bool transactional() const { return transaction_records || transaction_duration; }

  Limit limit{};
  // Comes before the limit starts to count, and is left out of the figures.
  std::optional<Limit> warmup{};
  // In records a second, over all producers.
  std::optional<int64_t> rate{};
  // The last records may be acknowledged this long after the limit's duration, and the rate still
  // counts as kept up.
  absl::Duration latency_allowed = absl::ZeroDuration();

  // Values are these in turn or, if there are none, random bytes of one of the sizes.
  std::vector<std::string> payloads{};
  std::vector<RecordSize> sizes{{.bytes = 100}};
  // 0: null keys.
  int32_t keys = 0;
  // The exponent of Zipf's law for the keys. 0 gives a uniform distribution.
  double skew = 0;
  int32_t headers = 0;

  // What each topic is like. Each run makes new `topic_names` that start with this one's name.
  TopicSpec topic{.name = "inlog-bench"};
  std::vector<std::string> topic_names{""};

  int32_t producers = 1;
  bool share_producer = false;
  ProducerOptions producer{};
  // The records in each AppendBatch. If unset, records go through Send.
  std::optional<int32_t> append_records{};
  // Each AppendBatch names the offset that it expects its key to have.
  bool conditional = false;
  // A transaction is committed when either of these is reached.
  std::optional<int32_t> transaction_records{};
  std::optional<absl::Duration> transaction_duration{};

  int32_t groups = 1;
  // In each group.
  int32_t consumers = 1;
  bool share_groups = false;
  bool order_by_key = false;
  Commits commits = Commits::kAutomatic;
  int32_t poll_records = 500;
  std::optional<int64_t> poll_bytes{};
  // Producers wait while a group is further behind than this.
  std::optional<int64_t> max_lag{};
  bool spin = false;
  // Consumers begin once everything is written and synced.
  bool replay = false;
  // So many records are unread when the measurement begins.
  std::optional<int64_t> backlog{};

  // Threads that read by key while the producers write, and the most records that a read returns.
  int32_t key_readers = 0;
  int32_t lookup_records = 1;
};

}  // namespace inlog::load
