// Keeps a snapshot of a directory up to date from outside, without locking or writing it.
//
// While an engine holds the directory, the snapshot comes from that engine's live file. Otherwise
// it comes from a dry run of recovery: an engine is opened on an overlay disk, recovers there, and
// is captured. So a snapshot never has a record that the directory's owner would not serve.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "snapshot/live_file.h"
#include "snapshot/snapshot.h"

namespace inlog::internal {

// Opens an engine on `overlay`, and captures it.
using DryRun = std::function<absl::StatusOr<ClusterSnapshot>(std::shared_ptr<Disk> overlay)>;

// Relies on a LiveReader and on `dry_run` for the two cases above. One thread at a time.
class SnapshotLoader {
 public:
  struct Update {
    // False while an owner is opening the directory. The snapshot is then the last one that was
    // loaded.
    bool current = false;
    // The keys of the rows that changed, in any order.
    std::vector<std::string> changed{};
  };

  SnapshotLoader(std::shared_ptr<Disk> disk, const std::string& directory, DryRun dry_run);

  // The snapshot has no disk until Look has returned a current update.
  const ClusterSnapshot& snapshot() const { return snapshot_; }
  absl::StatusOr<Update> Look();

 private:
  const std::shared_ptr<Disk> disk_;
  const DryRun dry_run_;
  LiveReader live_file_;
  ClusterSnapshot snapshot_;
  // The token of the directory's last owner at the time of the dry run that made the snapshot.
  std::optional<int64_t> recovered_after_;
};

}  // namespace inlog::internal
