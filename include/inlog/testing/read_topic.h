#pragma once

#include <string_view>

#include "absl/status/statusor.h"
#include "inlog/cluster.h"

namespace inlog::testing {

// Returns every record of `topic` that consumers can see now, partition by partition. Joins no
// group.
absl::StatusOr<Records> ReadTopic(Cluster& cluster, std::string_view topic);

}  // namespace inlog::testing
