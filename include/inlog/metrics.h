// An engine's figures at one moment. Counts run from when the engine was opened.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "absl/time/time.h"
#include "inlog/types.h"

namespace inlog {

struct PartitionMetrics {
  TopicPartition partition{};
  // The first offset, and the end of what consumers can see.
  OffsetRange offsets{};
  // Written by producers, with the bytes of their batches as stored.
  uint64_t records_in = 0;
  uint64_t bytes_in = 0;
  // Given to consumers, with the bytes of the records uncompressed.
  uint64_t records_out = 0;
  uint64_t bytes_out = 0;
  // Of the leader's segments.
  uint64_t size_bytes = 0;
  int32_t replicas = 0;
  int32_t in_sync = 0;
  // Then `offsets` and `size_bytes` mean nothing.
  bool offline = false;
};

// For each partition in which a group has committed, unless it is offline.
struct GroupLag {
  std::string group{};
  TopicPartition partition{};
  int64_t records = 0;
};

struct BrokerMetrics {
  BrokerId id = 0;
  bool running = false;
  // Of the segments of its replicas that are open.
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
  // Damaged or missing in one replica, and copied from another.
  uint64_t healed_batches = 0;
  // Of syncing one replica's log.
  LatencyHistogram sync_latency{};

  // All sorted.
  std::vector<PartitionMetrics> partitions{};
  std::vector<GroupLag> lags{};
  std::vector<BrokerMetrics> brokers{};
};

}  // namespace inlog
