// A broker's background work, on a fixed set of threads however many replicas it has: syncing at
// once for those who await it, checkpoints on a timer, and whether the disk has failed.
#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <vector>

#include "broker/broker_writer.h"
#include "broker/replica.h"
#include "broker/shared_journal.h"
#include "common/worker.h"
#include "log/recovery_point_file.h"

namespace inlog::internal {

// The disk can then work on all of them at once.
void StartSyncs(const Replicas& replicas);

// Safe to call from any thread and, but for those that wait, under a replica's lock.
class Flusher {
 public:
  struct Options {
    absl::Duration sync_interval;
    // Hears of the first failure, under a lock. It must only hand the news to another thread.
    std::function<void(const absl::Status& cause)> on_failure;
  };

  Flusher(const Env& env, Reporter& reporter, std::string directory,
          std::shared_ptr<DiskWatch> disk_watch, std::unique_ptr<RecoveryPointFile> recovery_points,
          Options options);

  absl::Status Start();
  void Stop();

  RecoveryPointFile& recovery_points() { return *recovery_points_; }
  SharedJournal& journal() { return journal_; }
  DiskWatch& disk_watch() const { return *disk_watch_; }
  BrokerWriter& writer() { return writer_; }
  // For copying from leaders.
  Worker& copier() { return copier_; }
  // For long work on the files: healing and scrubbing.
  Worker& maintenance() { return maintenance_; }

  // Asks for a checkpoint within the sync interval.
  void NoteWritten(std::shared_ptr<Replica> replica);
  void RequestSync(std::shared_ptr<Replica> replica);
  // Syncs `replicas` and stores their marks. Waits.
  absl::Status Checkpoint(const Replicas& replicas);
  // Keeps checkpoints away while a replica's files are being closed or replaced. Waits.
  absl::StatusOr<Mutex::Guard> PauseCheckpoints() { return checkpointing_.Lock(); }

  // A failed write or sync is final for the whole directory.
  void Fail(const absl::Status& cause);
  // Passes on the outcome of a step that includes a sync. Only a shortage is not final.
  absl::Status FailUnlessFull(absl::Status status);
  // The same for a sync alone, which is tried again only if its file could not be opened.
  absl::Status NoteSync(absl::Status status);
  // Any other error of the disk is final too, once there are other brokers to take over.
  void NoteError(const absl::Status& status);
  void SetHasPeers() { has_peers_ = true; }
  bool has_peers() const { return has_peers_; }
  const std::atomic<bool>& failed() const { return failed_; }
  absl::Status failure() const {
    return failed_.load(std::memory_order_acquire) ? failure_ : absl::OkStatus();
  }

 private:
  void SyncRequested();
  void CheckpointWritten();
  // Returns whether it has put a mark, which is yet to be synced.
  absl::StatusOr<bool> CheckpointOne(Replica& replica);

  const Env& env_;
  Reporter& reporter_;
  const std::shared_ptr<DiskWatch> disk_watch_;
  const std::unique_ptr<RecoveryPointFile> recovery_points_;
  SharedJournal journal_;
  const Options options_;
  Mutex checkpointing_;
  std::atomic<bool> has_peers_{false};
  // From Start until Stop is called.
  std::atomic<bool> serving_{false};

  RankedMutex<Rank::kLog> mutex_;
  Replicas requested_;
  Replicas written_;
  bool stopped_ = false;
  absl::Status failure_;  // Constant once failed_ is set.
  std::atomic<bool> failed_{false};

  // The last checkpoint failed, so even an idle replica may have a mark to store.
  bool checkpoint_owed_ = false;
  BrokerWriter writer_;
  Worker syncer_;
  Worker checkpointer_;
  Worker copier_;
  Worker maintenance_;
};

}  // namespace inlog::internal
