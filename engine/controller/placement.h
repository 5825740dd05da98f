// Which brokers get a partition's replicas. Pure functions.
#pragma once

#include <cstddef>
#include <map>

#include "metadata/tables.h"

namespace inlog::internal {

// Places the partition that is number `index` in the whole cluster. Leaders rotate through
// `running`. Each rotation pairs a leader with different followers, so that one broker's partitions
// fail over to all the other brokers. `stopped` is used only if too few brokers are running.
BrokerIds PlaceReplicas(size_t index, size_t count, const BrokerIds& running,
                        const BrokerIds& stopped);

// Returns `replicas` with brokers added or dropped until there are `count`. Replicas that are out
// of sync are dropped first, and the preferred leader last. `loads` has the number of replicas on
// each broker that may be used; the function keeps it balanced and up to date.
BrokerIds ResizeReplicas(BrokerIds replicas, size_t count, const BrokerIds& in_sync,
                         std::map<BrokerId, size_t>& loads);

}  // namespace inlog::internal
