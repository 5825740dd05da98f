// Admin's methods for groups, on Kafka. The contracts are those of Admin.
#pragma once

#include "kafka/connection.h"

namespace inlog::internal::kafka {

absl::StatusOr<std::vector<std::string>> ListGroups(Connection& connection);
absl::StatusOr<GroupDescription> DescribeGroup(Connection& connection, const std::string& group);
absl::StatusOr<std::vector<CommittedOffset>> ResetOffsets(Connection& connection,
                                                          const std::string& group,
                                                          const OffsetReset& reset);
absl::Status DeleteGroup(Connection& connection, const std::string& group);
absl::Status DeleteOffsets(Connection& connection, const std::string& group,
                           const std::vector<TopicPartition>& partitions);

}  // namespace inlog::internal::kafka
