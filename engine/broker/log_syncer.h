// Syncs a broker's replicas for callers that do not sync by themselves: Send, and the fetchers.
#pragma once

#include <memory>

#include "base/lock.h"
#include "broker/disk_health.h"
#include "broker/shared_journal.h"
#include "common/worker.h"

namespace inlog::internal {

// Starts writing back all of `replicas`, so that the disk can work on them at once.
void StartSyncs(const Replicas& replicas);

// Has one thread, however many replicas there are. It relies on the SharedJournal to make many
// replicas durable with one sync. Safe to call from any thread.
class LogSyncer {
 public:
  LogSyncer(const Env& env, DiskHealth& health, SharedJournal& journal)
      : env_(env), health_(health), journal_(journal), worker_(env.scheduler) {}

  absl::Status Start() { return worker_.Start("inlog-sync"); }
  // Waits for the thread to end. Remaining requests, and later ones, are dropped.
  void Stop();
  // May be called under the partition's lock. The replica tells its partition when the sync has
  // ended.
  void RequestSync(std::shared_ptr<Replica> replica);

 private:
  void SyncRequested();

  const Env& env_;
  DiskHealth& health_;
  SharedJournal& journal_;

  RankedMutex<Rank::kLog> mutex_;
  Replicas requested_ INLOG_GUARDED_BY(mutex_);
  bool stopped_ INLOG_GUARDED_BY(mutex_) = false;
  Worker worker_;
};

}  // namespace inlog::internal
