// Reads a broker's logs in the background, slowly, so that damage is found while it can be healed.
#pragma once

#include "controller/cluster_state.h"

namespace inlog::internal {

// Goes on until the broker, which is running, stops. Needs the turn.
void StartScrubbing(ClusterState& cluster, BrokerId broker);

}  // namespace inlog::internal
