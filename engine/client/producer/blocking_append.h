// Waits for an Append to be acknowledged, even across a failover.
#pragma once

#include <optional>

#include "broker/partition.h"

namespace inlog::internal {

// Calls one of the Partition::Append methods.
using TryAppend = absl::FunctionRef<absl::StatusOr<std::optional<AppendInfo>>(
    const WriteRequest&, const std::shared_ptr<Watcher>&)>;

// Continues after a first call of `try_append`, which returned `first`. Waits, and tries again if
// needed, until the batch is acknowledged or has failed.
absl::StatusOr<AppendInfo> FinishAppend(Partition& partition, TryAppend try_append,
                                        WriteRequest request,
                                        const absl::StatusOr<std::optional<AppendInfo>>& first,
                                        Scheduler& caller, absl::Duration timeout);

// Waits until every in-sync replica has synced `written`. Returns false if the batch was lost.
absl::StatusOr<bool> AwaitSynced(Partition& partition, const AppendInfo& written, Scheduler& caller,
                                 absl::Duration timeout);

}  // namespace inlog::internal
