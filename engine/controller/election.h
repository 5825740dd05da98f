// Who leads a partition and who is in sync. A pure function.
#pragma once

#include "broker/replica_set.h"

namespace inlog::internal {

// Takes a partition clear of any epoch in which a lost or diverging copy of it can have written.
inline constexpr LeaderEpoch kEpochLeap = 10'000;

// What an operator or the occasion asks for, beyond keeping the partition going.
struct ElectionRequest {
  // Plans as if this broker had stopped.
  BrokerId leaving = kNoBroker;
  // These take effect only if the one asked for is in sync.
  BrokerId leader = kNoBroker;
  bool preferred_leader = false;
  bool unclean = false;
  // The engine is opening, so all that stopped uncleanly did so together and every log is at hand.
  bool opening = false;
  // The metadata may be older than the logs, so it says nothing about which are complete.
  bool metadata_stale = false;
};

struct PartitionPlan {
  PartitionRow state;
  // The new leader may lack acknowledged records.
  bool unclean = false;
};

PartitionPlan PlanPartition(const PartitionView& view, const ElectionRequest& request);

}  // namespace inlog::internal
