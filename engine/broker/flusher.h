// A broker's background syncing: at once for Sends that await it, and on a timer for checkpoints.
#pragma once

#include <atomic>
#include <memory>
#include <vector>

#include "broker/partition.h"
#include "env/worker.h"
#include "log/mark_file.h"

namespace inlog::internal {

using Partitions = std::vector<std::shared_ptr<Partition>>;

// Two threads, however many partitions there are. Safe to call from any thread.
class Flusher final : public PartitionHost {
 public:
  Flusher(const Env& env, Reporter& reporter, MarkFile& marks, absl::Duration interval);
  ~Flusher() { Stop(); }

  absl::Status Start();
  void Stop();

  void NoteWritten(std::shared_ptr<Partition> partition) override;
  void RequestSync(std::shared_ptr<Partition> partition) override;
  void Fail(const absl::Status& cause) override;
  absl::Status failure() override {
    return failed_.load(std::memory_order_acquire) ? failure_ : absl::OkStatus();
  }

  // Syncs `partitions` and stores their marks.
  absl::Status Checkpoint(const Partitions& partitions);
  // Keeps checkpoints away from a partition while it is being closed.
  absl::StatusOr<Mutex::Guard> PauseCheckpoints() { return checkpointing_.Lock(); }
  // Passes on the outcome of a write or a sync, and makes an error final unless the disk is full.
  absl::Status FailUnlessFull(absl::Status status);

 private:
  void SyncRequested();
  void CheckpointWritten();

  const Env& env_;
  Reporter& reporter_;
  MarkFile& marks_;
  const absl::Duration interval_;
  Mutex checkpointing_;

  RankedMutex<Rank::kLog> mutex_;
  Partitions requested_;
  Partitions written_;
  absl::Status failure_;  // Constant once failed_ is set.
  std::atomic<bool> failed_{false};

  // The last checkpoint failed, so even an idle partition may have a mark to store.
  bool checkpoint_owed_ = false;
  Worker syncer_;
  Worker checkpointer_;
};

}  // namespace inlog::internal
