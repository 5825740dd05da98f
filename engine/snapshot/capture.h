// Builds the rows of a snapshot from a running engine.
//
// The ends of the logs are read while no write to the metadata can return. So a snapshot has every
// record that its metadata depends on, and no record that depends on metadata which the snapshot
// lacks.
#pragma once

#include "core/core.h"
#include "snapshot/snapshot.h"

namespace inlog::internal {

// Adds the partition's rows to `rows`: all of them if `before` is null, and otherwise those that
// changed since `before`. `before` must be from the partition's current generation. Never waits.
EndsRow CapturePartition(const Partition& partition, const EndsRow* before, StoreRows& rows);
// Returns false, and adds no row, if the group has no members.
bool CaptureGroup(const GroupCoordinator& coordinator, const std::string& name, StoreRows& rows);
void CaptureGroups(const GroupCoordinator& coordinator, StoreRows& rows);
void CaptureTransactions(const TransactionCoordinator& coordinator, StoreRows& rows);
void CaptureHealth(Core& core, StoreRows& rows);

absl::StatusOr<ClusterSnapshot> CaptureSnapshot(Core& core);

// Where the log of each partition's leader ends.
std::map<PartitionId, Offset> CaptureLeaderEnds(Core& core);

}  // namespace inlog::internal
