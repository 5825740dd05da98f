// Whether a broker's disk has failed. A failed write or sync is final for the whole directory,
// because a second try can succeed after the kernel has dropped the data.
#pragma once

#include <atomic>
#include <functional>
#include <memory>

#include "base/ranked_mutex.h"
#include "common/reporter.h"
#include "env/disk_watch.h"

namespace inlog::internal {

// Decides which errors fail the disk, and remembers the first one. It relies on the broker's other
// parts to pass it their errors. Safe to call from any thread, also under a partition's lock. No
// call waits.
class DiskHealth {
 public:
  // Called once, with a lock held. It must only hand the failure to another thread.
  using OnFailure = std::function<void(const absl::Status& cause)>;

  DiskHealth(Reporter& reporter, std::shared_ptr<DiskWatch> disk_watch, OnFailure on_failure)
      : reporter_(reporter),
        disk_watch_(std::move(disk_watch)),
        on_failure_(std::move(on_failure)) {}

  // OK until the disk has failed.
  absl::Status failure() const {
    return failed_.load(std::memory_order_acquire) ? failure_ : absl::OkStatus();
  }
  const std::atomic<bool>& failed() const { return failed_; }
  DiskWatch& disk_watch() const { return *disk_watch_; }
  // Whether the engine has other brokers, which can take over from this one.
  bool has_peers() const { return has_peers_; }
  void SetHasPeers() { has_peers_ = true; }

  // Only the first cause is kept.
  void Fail(const absl::Status& cause);
  // For the outcome of a step that includes a sync. Any error fails the disk, except a shortage of
  // space or descriptors. Returns `status`.
  absl::Status FailUnlessFull(absl::Status status);
  // For the outcome of a sync alone. Any error fails the disk, unless the file could not be opened
  // for lack of descriptors. Returns `status`.
  absl::Status NoteSync(absl::Status status);
  // For the outcome of any other call. An error from the disk fails the disk only if the broker has
  // peers.
  void NoteError(const absl::Status& status);

 private:
  Reporter& reporter_;
  const std::shared_ptr<DiskWatch> disk_watch_;
  const OnFailure on_failure_;
  std::atomic<bool> has_peers_{false};

  RankedMutex<Rank::kLog> mutex_;
  // Constant once failed_ is set.
  absl::Status failure_;
  std::atomic<bool> failed_{false};
};

}  // namespace inlog::internal
