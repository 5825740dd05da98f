// Copies the application's stores into a backup.
#pragma once

#include "ops/backup_destination.h"
#include "ops/operation_context.h"

namespace inlog::internal {

// Copies each store within the engine's directory `source`, durably. If the earlier backup has a
// sound copy of a store, the new copy shares its tables, and only the changed rows are written.
absl::Status BackUpStores(OperationContext& operation, const std::string& source,
                          const BackupDestination& destination);

}  // namespace inlog::internal
