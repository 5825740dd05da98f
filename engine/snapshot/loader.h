// Keeps a picture of a directory up to date from outside, without a lock or a write.
//
// While an engine holds the directory, the picture is the one in its live file. While none does, it
// is a rehearsal's: an engine is opened on a shadow of the disk, recovers there and is captured. So
// the picture never has a record that the directory's owner would not serve.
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

// One thread at a time.
class SnapshotLoader {
 public:
  struct Update {
    // False while an owner is opening the directory, and the picture is the last that there was.
    bool current = false;
    // The keys of the rows that changed, in any order.
    std::vector<std::string> changed{};
  };

  SnapshotLoader(std::shared_ptr<Disk> disk, const std::string& directory, DryRun dry_run);

  // Has no disk until the first Look that is current.
  const ClusterSnapshot& snapshot() const { return snapshot_; }
  absl::StatusOr<Update> Look();

 private:
  const std::shared_ptr<Disk> disk_;
  const DryRun dry_run_;
  LiveReader live_file_;
  ClusterSnapshot snapshot_;
  // The directory's last owner as of the rehearsal that the picture is from.
  std::optional<int64_t> recovered_after_;
};

}  // namespace inlog::internal
