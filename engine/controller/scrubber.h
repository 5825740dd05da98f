// Reads a broker's logs in the background, slowly, so that damage is found while it can be healed.
#pragma once

#include "controller/cluster_state.h"

namespace inlog::internal {

// Scrubs until the broker stops. The broker must be running. Needs the cluster's lock.
void StartScrubbing(ClusterState& cluster, BrokerId broker);

}  // namespace inlog::internal
