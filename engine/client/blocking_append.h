// The waiting that Append does, which lasts through a failover.
#pragma once

#include <optional>
#include <span>

#include "broker/partition.h"

namespace inlog::internal {

// Goes on from a first call of Partition::Append, which returned `first`, until the batch is
// acknowledged or has failed.
absl::StatusOr<Written> FinishAppend(Partition& partition, std::span<const Record> records,
                                     WriteRequest request,
                                     const absl::StatusOr<std::optional<Written>>& first,
                                     Scheduler& caller, absl::Duration timeout);

}  // namespace inlog::internal
