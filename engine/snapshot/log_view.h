// A replica's log as a picture shows it, for cursors to read. Its files are opened when they are
// first read, and only ever read by copying: their owner may remove or replace them at any time.
#pragma once

#include <memory>

#include "log/log_contents.h"
#include "snapshot/snapshot.h"

namespace inlog::internal {

// One thread at a time, but for the contents.
class LogView {
 public:
  // `env` and `reporter` outlive the contents.
  LogView(const Env& env, Reporter& reporter, std::shared_ptr<Disk> disk,
          const PartitionSnapshot& partition, ReplicaSnapshot replica);

  const std::shared_ptr<LogContents>& contents() const { return contents_; }
  const ReplicaSnapshot& snapshot() const { return snapshot_; }

  // Moves on to a later picture. False, and does nothing, unless only the last segment has grown.
  bool Extend(const ReplicaSnapshot& later);
  // For the leader's view, after it was made or extended.
  void ShowTransactions(const ClusterSnapshot& snapshot, const PartitionSnapshot& partition);

 private:
  // Publishes the segments from the `first` on, and the epochs.
  void Show(size_t first);

  std::shared_ptr<Disk> disk_;
  ReplicaSnapshot snapshot_;
  std::shared_ptr<LogContents> contents_;
  // Past the last marker that the contents know of.
  std::optional<Offset> aborted_end_;
};

}  // namespace inlog::internal
