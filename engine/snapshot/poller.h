// The thread that runs in a read-only engine in place of brokers. It polls the directory for
// changes.
#pragma once

#include <memory>

#include "base/lock.h"
#include "snapshot/loader.h"
#include "snapshot/snapshot_cluster.h"

namespace inlog::internal {

// Gets snapshots from a SnapshotLoader, and applies them to the core's SnapshotCluster. Safe to
// call from any thread.
class SnapshotPoller {
 public:
  SnapshotPoller(ReadOnlyCore& core, DryRun dry_run);

  // Returns once there is a snapshot.
  absl::Status Start();
  // The engine's runtime must have been cancelled, and its tasks joined.
  void Close(const absl::Status& why);

  // The snapshot has everything that the owner had acknowledged before the call, unless the owner
  // is stalled.
  absl::StatusOr<ClusterSnapshot> TakeSnapshot();
  // These two return the state as of the last poll.
  std::vector<BrokerDescription> Brokers() const;
  absl::Status Health() const;

 private:
  // Returns whether the snapshot is current. Sets `changed` if it differs from the previous one.
  absl::StatusOr<bool> Look(bool& changed);
  // Polls until the snapshot is current. If the directory has an owner, first waits for `lag`.
  absl::Status CatchUp(absl::Duration lag);
  void Run();

  ReadOnlyCore& core_;
  Mutex looking_;
  std::optional<SnapshotLoader> loader_;
  std::shared_ptr<Task> task_;

  mutable std::mutex mutex_;
  std::vector<BrokerDescription> brokers_ INLOG_GUARDED_BY(mutex_);
  absl::Status health_ INLOG_GUARDED_BY(mutex_);
  // Why the last poll failed.
  absl::Status poll_failure_ INLOG_GUARDED_BY(mutex_);
};

}  // namespace inlog::internal
