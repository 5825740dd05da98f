// How brokers appear to a program. They have no address, because there is no network.
#pragma once

#include "inlog/admin.h"
#include "rdkafka/admin/object.h"

namespace inlog::internal::rdkafka {

// No name under .invalid can ever be resolved (RFC 6761), and no broker listens on this port.
inline std::string HostOf(BrokerId broker) { return Formatted("broker-%d.inlog.invalid", broker); }
inline constexpr uint16_t kBrokerPort = 1;
inline constexpr const char* kMemberHost = "/client.inlog.invalid";

// The broker that is shown as the controller, and as every group's coordinator.
inline BrokerId ControllerOf(const ClusterDescription& cluster) {
  return cluster.brokers.empty() ? -1 : cluster.brokers.front();
}

// Stands behind rd_kafka_Node_t. Its name is the host.
struct Node : AdminObject {
  explicit Node(BrokerId broker) : AdminObject(HostOf(broker)), id(broker) {}

  BrokerId id;
};

}  // namespace inlog::internal::rdkafka
