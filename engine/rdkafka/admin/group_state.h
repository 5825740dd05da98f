// Consumer groups in Kafka's terms.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "inlog/cluster.h"
#include "rdkafka/abi.h"

namespace inlog::internal::rdkafka {

rd_kafka_consumer_group_state_t StateOf(const GroupDescription& group);

// Nothing if there is no such group.
absl::StatusOr<std::optional<GroupDescription>> FindGroup(Cluster& cluster,
                                                          const std::string& name);
// All groups, or only the one with this name if it exists.
absl::StatusOr<std::vector<GroupDescription>> FindGroups(Cluster& cluster,
                                                         const std::optional<std::string>& only);

}  // namespace inlog::internal::rdkafka
