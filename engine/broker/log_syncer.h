// A broker's commit path: small writes that wait at the same moment become durable with one sync.
//
// The writes are batches in any of the broker's logs, and changes to its copy of the metadata. They
// are synced in rounds, one round at a time. What arrives during a round waits for the next.
//
//   A round has                     It syncs
//   ------------------------------  ------------------------------------------
//   One log, and no metadata        That log
//   Anything more                   The journal, which gets a copy of each write
//
// A log that does not fit the journal, such as one with a large write, is synced on its own and
// outside the rounds. So a small write never waits for a large one.
#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <memory>
#include <string>

#include "base/lock.h"
#include "broker/disk_health.h"
#include "broker/shared_journal.h"
#include "common/worker.h"

namespace inlog::internal {

// Starts writing back all of `replicas`, so that the disk can work on them at once.
void StartSyncs(const Replicas& replicas);

// A thread that waits for a round runs that round itself if it can, which saves two switches
// between threads. The syncer's own thread runs the other rounds. Safe to call from any thread.
class LogSyncer {
 public:
  // Rounds are numbered from 1.
  using Round = uint64_t;

  LogSyncer(const Env& env, DiskHealth& health, SharedJournal& journal)
      : env_(env),
        health_(health),
        journal_(journal),
        worker_(env.scheduler),
        bulk_worker_(env.scheduler) {}

  absl::Status Start();
  // Waits for the running round and for the threads. No further round runs, and every wait ends.
  void Stop();

  // These two may be called under the partition's lock.
  //
  // Adds the replica to the next round, and returns that round. The replica tells its partition
  // when it has been synced. The caller must then call either RunInBackground or Await.
  Round Add(std::shared_ptr<Replica> replica);
  void RunInBackground();

  // Returns once `round` has ended, or will never run. The caller must check what the round has
  // achieved.
  absl::Status Await(Round round, Scheduler& caller, Instant deadline);
  // Makes `change` durable in the journal, in the next round. After an error that is not
  // MayBeWritten(), the journal does not have it. One call at a time. `on_durable` runs within
  // the round, so before Stop returns.
  absl::Status CommitMetadata(std::string change, std::function<void()> on_durable);

 private:
  using Lock = ScopedLock<RankedMutex<Rank::kLog>>;
  struct MetadataChange {
    std::string bytes;
    std::function<void()> on_durable;
    absl::Status outcome = SharedJournal::Refusal();
  };

  // Notified when that round has ended. At most two rounds have waiters.
  Signal& EndOf(Round round) { return round_ends_[round % 2]; }
  void PostRoundLocked() INLOG_REQUIRES(mutex_);
  void RunRoundLocked() INLOG_REQUIRES(mutex_);
  void SyncTogether(const Replicas& replicas, MetadataChange* metadata);
  void SyncEach(const Replicas& replicas);

  const Env& env_;
  DiskHealth& health_;
  SharedJournal& journal_;
  std::array<Signal, 2> round_ends_{Signal("a log to be synced"), Signal("a log to be synced")};

  RankedMutex<Rank::kLog> mutex_;
  Round started_ INLOG_GUARDED_BY(mutex_) = 0;
  Round ended_ INLOG_GUARDED_BY(mutex_) = 0;
  // These four describe the next round.
  Replicas replicas_ INLOG_GUARDED_BY(mutex_);
  std::shared_ptr<MetadataChange> metadata_ INLOG_GUARDED_BY(mutex_);
  // A waiter will run it. Only that waiter is woken for this, since waking costs more than writing.
  bool has_runner_ INLOG_GUARDED_BY(mutex_) = false;
  // It must run even if no waiter runs it.
  bool in_background_ INLOG_GUARDED_BY(mutex_) = false;
  bool posted_ INLOG_GUARDED_BY(mutex_) = false;
  bool stopped_ INLOG_GUARDED_BY(mutex_) = false;
  Worker worker_;
  // Syncs the logs that do not fit the journal.
  Worker bulk_worker_;
};

}  // namespace inlog::internal
