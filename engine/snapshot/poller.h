// What runs inside a read-only engine in place of brokers: a thread that looks at the directory,
// and shows the engine's parts what it sees.
#pragma once

#include <memory>

#include "snapshot/loader.h"
#include "snapshot/snapshot_cluster.h"

namespace inlog::internal {

// Safe to call from any thread.
class SnapshotPoller {
 public:
  SnapshotPoller(ReadOnlyCore& core, DryRun dry_run);

  // Returns once there is a picture.
  absl::Status Start();
  // The engine's runtime has been cancelled, and its tasks joined.
  void Close(const absl::Status& why);

  // With all that the owner had acknowledged by the time of the call, unless it is stalled.
  absl::StatusOr<ClusterSnapshot> TakeSnapshot();
  // As last seen.
  std::vector<BrokerDescription> Brokers() const;
  absl::Status Health() const;

 private:
  // Returns whether the picture is current. Sets `changed` if it is another than before.
  absl::StatusOr<bool> Look(bool& changed);
  // Looks until the picture is current, and `lag` after the call.
  absl::Status CatchUp(absl::Duration lag);
  void Run();

  ReadOnlyCore& core_;
  Mutex looking_;
  std::optional<SnapshotLoader> loader_;
  std::shared_ptr<Task> task_;

  mutable std::mutex mutex_;
  std::vector<BrokerDescription> brokers_;
  absl::Status health_;
  // Why the last look failed.
  absl::Status poll_failure_;
};

}  // namespace inlog::internal
