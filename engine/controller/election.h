// Decides which replica leads a partition and which replicas are in sync. A pure function.
#pragma once

#include "broker/replica_set.h"

namespace inlog::internal {

// Added to a partition's epoch, to move it past any epoch in which a lost or diverging copy of the
// partition may have written.
inline constexpr LeaderEpoch kEpochLeap = 10'000;

// Special conditions for one plan. By default, a plan only keeps the partition available.
struct ElectionRequest {
  // Plans as if this broker had stopped.
  BrokerId leaving = kNoBroker;
  // These two take effect only if the requested broker is in sync.
  BrokerId leader = kNoBroker;
  bool preferred_leader = false;
  bool unclean = false;
  // The engine is opening. All brokers that stopped uncleanly did so together, and their logs can
  // be compared.
  bool opening = false;
  // The metadata may be older than the logs, so it does not tell which logs are complete.
  bool metadata_stale = false;
};

struct PartitionPlan {
  PartitionRow state;
  // The new leader may lack acknowledged records.
  bool unclean = false;
};

PartitionPlan PlanPartition(const PartitionView& view, const ElectionRequest& request);

}  // namespace inlog::internal
