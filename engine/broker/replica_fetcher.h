// Keeps one replica up with its leader, for as long as that one leads.
#pragma once

#include <atomic>
#include <memory>

#include "broker/partition.h"
#include "log/cursor.h"

namespace inlog::internal {

// Copies on its broker's thread, by a function call that a simulation can delay or cut.
class ReplicaFetcher : public std::enable_shared_from_this<ReplicaFetcher> {
 public:
  // The replica's log is the same as the leader's as far as it goes.
  ReplicaFetcher(std::weak_ptr<Partition> partition, const Partition::Source& leader,
                 std::shared_ptr<Replica> replica, LeaderEpoch epoch);

  // Safe to call from any thread, and under the partition's lock.
  void RequestCopy() {
    if (!requested_.exchange(true)) Schedule(absl::ZeroDuration());
  }

 private:
  void Schedule(absl::Duration delay);
  void Run();
  absl::Status CopySome(Partition& partition);

  const std::weak_ptr<Partition> partition_;
  const std::shared_ptr<Replica> leader_;
  const std::shared_ptr<Replica> replica_;
  const LeaderEpoch epoch_;
  std::atomic<bool> requested_{false};

  // The copying thread's own.
  Cursor cursor_;
  bool link_crossed_ = false;
  absl::Duration back_off_;
};

}  // namespace inlog::internal
