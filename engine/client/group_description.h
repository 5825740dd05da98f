// Describes a group with its offsets and lags, for Admin and for the metrics.
#pragma once

#include <string>

#include "core/cluster_reader.h"

namespace inlog::internal {

// An unknown group has no members and no partitions. Reads one record of each partition in which
// the group lags, to find that record's age at `now`.
GroupDescription DescribeGroup(const ClusterReader& cluster, const std::string& name,
                               absl::Time now);

// The age of the first record at or after `committed`. See GroupPartition::time_lag.
std::optional<absl::Duration> TimeLag(const std::shared_ptr<ReadablePartition>& partition,
                                      std::optional<Offset> committed, absl::Time now);

}  // namespace inlog::internal
