// Copies a leader's batches to one follower, for one leader epoch.
#pragma once

#include <atomic>
#include <memory>

#include "broker/partition.h"
#include "log/cursor.h"

namespace inlog::internal {

// Copies on the fetch thread of the follower's broker. It reads the leader's log directly, over a
// link that a simulation can delay or cut. It relies on the partition to call RequestCopy after
// each append, and to drop the fetcher when the leader changes.
class ReplicaFetcher : public std::enable_shared_from_this<ReplicaFetcher> {
 public:
  // The log of `replica` must be a prefix of the leader's log.
  ReplicaFetcher(std::weak_ptr<Partition> partition, const Partition::Source& leader,
                 std::shared_ptr<Replica> replica, LeaderEpoch epoch);

  // Safe to call from any thread, and under the partition's lock.
  void RequestCopy() {
    if (!requested_.exchange(true)) Schedule(absl::ZeroDuration());
  }
  // Copies `batch` on this thread, if the follower is idle and lacks nothing before that batch.
  // Otherwise does nothing. Call it with no lock held. It waits for as long as the disk takes.
  void CopyIfIdle(std::string_view batch);

 private:
  absl::Duration LinkDelay() const;
  absl::Status Append(std::string_view batches);
  void Schedule(absl::Duration delay);
  void Run();
  absl::Status CopySome(Partition& partition);

  const std::weak_ptr<Partition> partition_;
  const std::shared_ptr<Replica> leader_;
  const std::shared_ptr<Replica> replica_;
  const LeaderEpoch epoch_;
  std::atomic<bool> requested_{false};

  // Only the fetch thread uses these.
  Cursor cursor_;
  bool link_crossed_ = false;
  absl::Duration back_off_;
};

}  // namespace inlog::internal
