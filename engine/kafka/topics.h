// Admin's methods for topics, on Kafka. The contracts are those of Admin.
#pragma once

#include "kafka/connection.h"

namespace inlog::internal::kafka {

absl::Status CreateTopic(Connection& connection, const TopicSpec& spec);
absl::StatusOr<TopicDescription> DescribeTopic(Connection& connection, const std::string& topic);
absl::Status AlterTopic(Connection& connection, const std::string& topic, const Settings& set,
                        const std::vector<std::string>& unset);
absl::Status AddPartitions(Connection& connection, const std::string& topic, int32_t total);
absl::Status DeleteTopic(Connection& connection, const std::string& topic);
absl::Status DeleteRecords(Connection& connection, const TopicPartition& partition, Offset before);

}  // namespace inlog::internal::kafka
