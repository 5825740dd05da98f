#pragma once

#include "broker/readable_partition.h"
#include "inlog/key_query.h"
#include "inlog/record.h"

namespace inlog::internal {

// Implements Cluster::ReadKey for the key's partition. Waits through `caller`.
absl::StatusOr<Records> ReadKey(ReadablePartition& partition, const KeyQuery& query,
                                Scheduler& caller);

// As PartitionDescription::key_index_lag, for a topic that has the index.
int64_t KeyIndexLag(ReadablePartition& partition);

}  // namespace inlog::internal
