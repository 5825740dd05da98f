#pragma once

#include "inlog/cluster.h"
#include "streams/plan.h"

namespace inlog::streams::internal {

// Refuses a plan that would misread the state which the application has, and then changes nothing.
// Otherwise creates the application's own topics, and records what its stores now hold.
absl::Status Install(Plan& plan, Cluster& cluster);

}  // namespace inlog::streams::internal
