// What a client is authorized to do. There are no ACLs, so it is all that Kafka has for a resource.
#pragma once

#include <array>
#include <span>

#include "rdkafka/abi.h"

namespace inlog::internal::rdkafka {

// Without data if the application did not ask.
using Operations = std::span<const rd_kafka_AclOperation_t>;

inline constexpr std::array kGroupOperations{
    RD_KAFKA_ACL_OPERATION_READ, RD_KAFKA_ACL_OPERATION_DELETE, RD_KAFKA_ACL_OPERATION_DESCRIBE};
inline constexpr std::array kTopicOperations{RD_KAFKA_ACL_OPERATION_READ,
                                             RD_KAFKA_ACL_OPERATION_WRITE,
                                             RD_KAFKA_ACL_OPERATION_CREATE,
                                             RD_KAFKA_ACL_OPERATION_DELETE,
                                             RD_KAFKA_ACL_OPERATION_ALTER,
                                             RD_KAFKA_ACL_OPERATION_DESCRIBE,
                                             RD_KAFKA_ACL_OPERATION_DESCRIBE_CONFIGS,
                                             RD_KAFKA_ACL_OPERATION_ALTER_CONFIGS};
inline constexpr std::array kClusterOperations{
    RD_KAFKA_ACL_OPERATION_CREATE,           RD_KAFKA_ACL_OPERATION_ALTER,
    RD_KAFKA_ACL_OPERATION_DESCRIBE,         RD_KAFKA_ACL_OPERATION_CLUSTER_ACTION,
    RD_KAFKA_ACL_OPERATION_DESCRIBE_CONFIGS, RD_KAFKA_ACL_OPERATION_ALTER_CONFIGS,
    RD_KAFKA_ACL_OPERATION_IDEMPOTENT_WRITE};

inline const rd_kafka_AclOperation_t* ArrayOf(Operations operations, size_t* count) {
  *count = operations.size();
  return operations.data();
}

}  // namespace inlog::internal::rdkafka
