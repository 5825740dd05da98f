// Which brokers get a partition's replicas. Pure functions.
#pragma once

#include <cstddef>
#include <map>

#include "metadata/tables.h"

namespace inlog::internal {

// For the `guard`th partition of the cluster. Leaders go round `running`; and each round pairs them
// with other followers, so that a broker's partitions fail over to all of the rest. `stopped` are
// used only if there are too few.
BrokerIds PlaceReplicas(size_t guard, size_t count, const BrokerIds& running,
                        const BrokerIds& stopped);

// `replicas` with members added or dropped until there are `count`. It drops first those out of
// sync, and last the preferred leader. It keeps `loads`, the number of replicas on each broker that
// may be used, even and up to date.
BrokerIds ResizeReplicas(BrokerIds replicas, size_t count, const BrokerIds& in_sync,
                         std::map<BrokerId, size_t>& loads);

}  // namespace inlog::internal
