// Making the rows of a picture from a running engine.
//
// The ends of the logs are taken while no write to the metadata can return. So the picture has
// every record that its metadata counts on, and none that counts on metadata which it lacks.
#pragma once

#include "core/core.h"
#include "snapshot/snapshot.h"

namespace inlog::internal {

// Adds the partition's rows to `rows`: all of them, or those that have changed since `before`,
// which is of the same generation. Never waits.
EndsRow CapturePartition(const Partition& partition, const EndsRow* before, StoreRows& rows);
void CaptureGroups(const GroupCoordinator& coordinator, StoreRows& rows);
void CaptureTransactions(const TransactionCoordinator& coordinator, StoreRows& rows);
void CaptureHealth(Core& core, StoreRows& rows);

absl::StatusOr<ClusterSnapshot> CaptureSnapshot(Core& core);

// Where the log of each partition's leader ends.
std::map<PartitionId, Offset> CaptureLeaderEnds(Core& core);

}  // namespace inlog::internal
