// The engine's only controller. It decides where replicas are and which ones lead, stores each
// decision, and tells the brokers.
#pragma once

#include "controller/broker_manager.h"
#include "controller/replica_manager.h"
#include "controller/topic_manager.h"

namespace inlog::internal {

// Owns the controller's parts. They share one ClusterState, and rely on its lock.
struct Controller {
  Controller(const Env& env, Reporter& reporter, const EngineOptions& options, MirroredStore& store)
      : cluster(env, reporter, options, store) {}

  ClusterState cluster;
  PartitionStateManager states{cluster};
  TopicManager topics{cluster, states};
  ReplicaManager replicas{cluster, states};
  BrokerManager brokers{cluster, states};
};

}  // namespace inlog::internal
