// An engine's metrics at one moment. Counters start at zero when the engine is opened.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/time/time.h"
#include "inlog/share_group.h"
#include "inlog/types.h"

namespace inlog {

struct PartitionMetrics {
  TopicPartition partition{};
  // The first offset, and the end of what consumers can see.
  OffsetRange offsets{};
  // What producers wrote. The bytes are those of the batches as stored.
  uint64_t records_in = 0;
  uint64_t bytes_in = 0;
  // What consumers read. The bytes are those of the uncompressed records.
  uint64_t records_out = 0;
  uint64_t bytes_out = 0;
  // The size of the leader's segments.
  uint64_t size_bytes = 0;
  int32_t replicas = 0;
  int32_t in_sync = 0;
  // If true, `offsets` and `size_bytes` have no meaning.
  bool offline = false;
};

// A consumer group's lag in a partition that it holds or has committed in, or a share group's lag.
// Offline partitions are left out.
struct GroupLag {
  std::string group{};
  TopicPartition partition{};
  // Without a commit, all of the partition's records.
  int64_t records = 0;
  // These two are as in GroupPartition.
  std::optional<absl::Duration> time_lag{};
  std::optional<absl::Time> commit_time{};
  // Whether a member has reported a StuckRecord there.
  bool stuck = false;
};

struct SharePartitionMetrics {
  std::string group{};
  SharePartitionDescription state{};
};

struct BrokerMetrics {
  BrokerId id = 0;
  bool running = false;
  // The size of the segments of the broker's open replicas.
  uint64_t disk_bytes = 0;
};

struct LatencyHistogram {
  struct Bucket {
    absl::Duration at_most{};
    // Includes the buckets before it.
    uint64_t count = 0;
  };

  std::vector<Bucket> buckets{};
  uint64_t count = 0;
  absl::Duration sum{};
};

struct EngineMetrics {
  // In Prometheus's text format, version 0.0.4. docs/operations.md lists the names.
  std::string ToPrometheus() const;

  bool healthy = true;
  // The sums over `partitions`, so deleting a topic lowers them.
  uint64_t records_in = 0;
  uint64_t bytes_in = 0;
  uint64_t records_out = 0;
  uint64_t bytes_out = 0;
  int64_t under_replicated_partitions = 0;
  int64_t offline_partitions = 0;
  // The sum over `brokers`.
  uint64_t disk_bytes = 0;
  // Batches that were damaged or missing in one replica, and were copied from another.
  uint64_t healed_batches = 0;
  // How long it takes to sync one replica's log.
  LatencyHistogram sync_latency{};
  // How long a successful Append or AppendBatch takes. For kProcessCrash topics, a producer times
  // its first call and then one in 256, which counts 256 times. So their count is approximate.
  LatencyHistogram append_latency{};
  // For each batch that Send wrote, the time from its first record to its acknowledgement.
  LatencyHistogram send_latency{};
  // How long a successful commit of offsets takes, and a successful commit of a transaction.
  LatencyHistogram commit_latency{};
  LatencyHistogram transaction_latency{};
  // Sums over the producers: what their buffers hold, and their ProducerOptions::buffer_bytes.
  uint64_t producer_buffer_bytes = 0;
  uint64_t producer_buffer_limit_bytes = 0;
  // The transactions that can block readers, and the age of the oldest one.
  int64_t open_transactions = 0;
  absl::Duration oldest_transaction_age{};

  // All sorted.
  std::vector<PartitionMetrics> partitions{};
  std::vector<GroupLag> lags{};
  std::vector<BrokerMetrics> brokers{};
  std::vector<SharePartitionMetrics> share_partitions{};
};

}  // namespace inlog
