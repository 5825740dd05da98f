#include "broker/log_syncer.h"

namespace inlog::internal {

void StartSyncs(const Replicas& replicas) {
  if (replicas.size() < 2) return;
  for (const std::shared_ptr<Replica>& replica : replicas) replica->StartSync();
}

void LogSyncer::Stop() {
  worker_.Stop();
  // A replica owns its broker's services, so keeping a replica here would leak both.
  const ScopedLock lock(mutex_);
  stopped_ = true;
  requested_.clear();
}

void LogSyncer::RequestSync(std::shared_ptr<Replica> replica) {
  const ScopedLock lock(mutex_);
  if (stopped_) return;
  requested_.push_back(std::move(replica));
  if (requested_.size() == 1) worker_.Post([this] { SyncRequested(); });
}

void LogSyncer::SyncRequested() {
  const DirectDiskCalls direct(health_.disk_watch());
  Replicas replicas;
  {
    const ScopedLock lock(mutex_);
    replicas.swap(requested_);
  }
  std::erase_if(replicas, [](const auto& replica) { return !replica->TakeRequest(); });
  replicas = journal_.Cover(std::move(replicas));
  StartSyncs(replicas);
  for (const std::shared_ptr<Replica>& replica : replicas) {
    // Retry only after a shortage of descriptors. The partition reports other failures to the
    // writers.
    if (ReasonOf(replica->Sync()) != Reason::kOutOfResources) continue;
    worker_.PostAt(env_.scheduler->Now() + absl::Milliseconds(20),
                   [replica] { replica->RequestSync(); });
  }
}

}  // namespace inlog::internal
