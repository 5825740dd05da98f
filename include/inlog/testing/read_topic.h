#pragma once

#include <string_view>

#include "absl/status/statusor.h"
#include "inlog/cluster.h"

namespace inlog::testing {

// All that consumers can see of `topic` now, partition by partition. It joins no group.
absl::StatusOr<Records> ReadTopic(Cluster& cluster, std::string_view topic);

}  // namespace inlog::testing
