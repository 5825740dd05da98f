// The waiting that Append does, which lasts through a failover.
#pragma once

#include <optional>

#include "broker/partition.h"

namespace inlog::internal {

// Calls one of the Partition::Append methods.
using TryAppend = absl::FunctionRef<absl::StatusOr<std::optional<AppendInfo>>(
    const WriteRequest&, const std::shared_ptr<Watcher>&)>;

// Goes on from a first call of `try_append`, which returned `first`, until the batch is
// acknowledged or has failed.
absl::StatusOr<AppendInfo> FinishAppend(Partition& partition, TryAppend try_append,
                                        WriteRequest request,
                                        const absl::StatusOr<std::optional<AppendInfo>>& first,
                                        Scheduler& caller, absl::Duration timeout);

// Waits until every in-sync replica has synced `written`. False if it was lost.
absl::StatusOr<bool> AwaitSynced(Partition& partition, const AppendInfo& written, Scheduler& caller,
                                 absl::Duration timeout);

}  // namespace inlog::internal
