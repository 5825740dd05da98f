// Makes a broker's checkpoints. A checkpoint syncs a replica's log and indexes, and then stores its
// recovery point, so that the next recovery reads only what was written later.
#pragma once

#include <atomic>
#include <memory>

#include "base/lock.h"
#include "broker/disk_health.h"
#include "broker/shared_journal.h"
#include "common/worker.h"
#include "log/recovery_point_file.h"

namespace inlog::internal {

// Has one thread, which wakes only while replicas are being written. It relies on each replica to
// call NoteWritten, and reports failures to DiskHealth. Safe to call from any thread.
class Checkpointer {
 public:
  Checkpointer(const Env& env, Reporter& reporter, DiskHealth& health, SharedJournal& journal,
               RecoveryPointFile& recovery_points, absl::Duration interval);

  absl::Status Start();
  // Makes the thread end its present work early. Does not wait.
  void BeginStop() { serving_ = false; }
  // Waits for the thread to end. Checkpoint can still be called afterwards.
  void Stop();

  // Asks for a checkpoint of `replica` within the interval. May be called under the partition's
  // lock.
  void NoteWritten(std::shared_ptr<Replica> replica);
  // Asks for the journal to be emptied within the interval.
  void NoteJournaled();
  // Makes a checkpoint of `replicas` now. Waits.
  absl::Status Checkpoint(const Replicas& replicas);
  // No checkpoint runs while the guard is held, so a replica's files can be closed or replaced.
  // Waits.
  absl::StatusOr<Mutex::Guard> Pause() { return checkpointing_.Lock(); }

 private:
  void SetTimerLocked() INLOG_REQUIRES(mutex_);
  void CheckpointWritten();
  // Returns whether it wrote a recovery point. The caller must then sync the file of recovery
  // points.
  absl::StatusOr<bool> CheckpointOne(Replica& replica);

  const Env& env_;
  Reporter& reporter_;
  DiskHealth& health_;
  SharedJournal& journal_;
  RecoveryPointFile& recovery_points_;
  const absl::Duration interval_;
  Mutex checkpointing_;
  // True from Start until BeginStop.
  std::atomic<bool> serving_{false};

  RankedMutex<Rank::kLog> mutex_;
  Replicas written_ INLOG_GUARDED_BY(mutex_);
  bool timer_set_ INLOG_GUARDED_BY(mutex_) = false;
  bool stopped_ INLOG_GUARDED_BY(mutex_) = false;

  // The last checkpoint failed, so even an idle replica may have a recovery point to store.
  bool checkpoint_owed_ = false;
  Worker worker_;
};

}  // namespace inlog::internal
