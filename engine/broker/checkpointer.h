// Makes a broker's checkpoints. A checkpoint syncs a replica's log and indexes, and then stores its
// recovery point, so that the next recovery reads only what was written later.
#pragma once

#include <atomic>
#include <memory>

#include "broker/disk_health.h"
#include "broker/shared_journal.h"
#include "common/worker.h"
#include "log/recovery_point_file.h"

namespace inlog::internal {

// Has one thread, which wakes only while replicas are being written. Safe to call from any thread.
class Checkpointer {
 public:
  Checkpointer(const Env& env, Reporter& reporter, DiskHealth& health, SharedJournal& journal,
               RecoveryPointFile& recovery_points, absl::Duration interval);

  absl::Status Start();
  // Makes the thread end its present work early. Does not wait.
  void BeginStop() { serving_ = false; }
  // Waits for the thread. Checkpoint can still be called.
  void Stop();

  // Asks for a checkpoint of `replica` within the interval. May be called under its lock.
  void NoteWritten(std::shared_ptr<Replica> replica);
  // Makes a checkpoint of `replicas` now. Waits.
  absl::Status Checkpoint(const Replicas& replicas);
  // No checkpoint runs while the guard is held, so a replica's files can be closed or replaced.
  // Waits.
  absl::StatusOr<Mutex::Guard> Pause() { return checkpointing_.Lock(); }

 private:
  void CheckpointWritten();
  // Returns whether it has written a recovery point, which is yet to be synced.
  absl::StatusOr<bool> CheckpointOne(Replica& replica);

  const Env& env_;
  Reporter& reporter_;
  DiskHealth& health_;
  SharedJournal& journal_;
  RecoveryPointFile& recovery_points_;
  const absl::Duration interval_;
  Mutex checkpointing_;
  // From Start until BeginStop.
  std::atomic<bool> serving_{false};

  RankedMutex<Rank::kLog> mutex_;
  Replicas written_;
  bool stopped_ = false;

  // The last checkpoint failed, so even an idle replica may have a recovery point to store.
  bool checkpoint_owed_ = false;
  Worker worker_;
};

}  // namespace inlog::internal
