// Verify's check of the key-value stores.
#pragma once

#include <string>
#include <vector>

#include "inlog/operations.h"
#include "ops/operation_context.h"

namespace inlog::internal {

// The directories of the application's stores within the engine's `directory`.
absl::StatusOr<std::vector<std::string>> ListStores(Disk& disk, const std::string& directory);

// Reads every row. OK if there is no store, and kCorruption if it is damaged.
absl::Status CheckStore(Disk& disk, const std::string& directory);

// Checks the application's stores and, if an engine is running, the copies of the metadata. If no
// engine is running, those copies were already read to make the snapshot.
absl::Status CheckStores(OperationContext& operation, const ClusterSnapshot& snapshot,
                         VerifyReport& report);

}  // namespace inlog::internal
