// A replica's log as a snapshot describes it, for cursors to read. Its files are opened when they
// are first read. They are never mapped, because their owner may remove or replace them at any
// time.
#pragma once

#include <memory>

#include "log/log_contents.h"
#include "snapshot/snapshot.h"

namespace inlog::internal {

// One thread at a time, except that any thread may read contents().
class LogView {
 public:
  // `env` and `reporter` must outlive contents().
  LogView(const Env& env, Reporter& reporter, std::shared_ptr<Disk> disk,
          const PartitionSnapshot& partition, ReplicaSnapshot replica);

  const std::shared_ptr<LogContents>& contents() const { return contents_; }
  const ReplicaSnapshot& snapshot() const { return snapshot_; }

  // Advances to a later snapshot. Returns false, and does nothing, unless the only change is that
  // the last segment has grown.
  bool Extend(const ReplicaSnapshot& later);
  // Loads the partition's transactions. Call this on the leader's view after creating or extending
  // it.
  void ShowTransactions(const ClusterSnapshot& snapshot, const PartitionSnapshot& partition);

 private:
  // Publishes the segments from index `first` on, and the leader epochs.
  void Show(size_t first);

  std::shared_ptr<Disk> disk_;
  ReplicaSnapshot snapshot_;
  std::shared_ptr<LogContents> contents_;
  // The offset after the last abort marker that `contents_` knows.
  std::optional<Offset> aborted_end_;
};

}  // namespace inlog::internal
