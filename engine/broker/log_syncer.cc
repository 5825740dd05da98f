#include "broker/log_syncer.h"

#include <utility>

#include "base/check.h"

namespace inlog::internal {

void StartSyncs(const Replicas& replicas) {
  if (replicas.size() < 2) return;
  for (const std::shared_ptr<Replica>& replica : replicas) replica->StartSync();
}

absl::Status LogSyncer::Start() {
  bulk_worker_.StartOnDemand("inlog-bulk");
  INLOG_RETURN_IF_ERROR(env_.EnsureThread(bulk_worker_));
  return worker_.Start("inlog-sync");
}

void LogSyncer::Stop() {
  Lock lock(mutex_);
  stopped_ = true;
  const Round last = started_;
  // A replica owns its broker's services, so keeping a replica here would leak both.
  const Replicas dropped = std::exchange(replicas_, {});
  lock.unlock();
  worker_.Stop();
  const auto has_ended = [&] {
    const Lock held(mutex_);
    return ended_ == last;
  };
  health_.disk_watch().scheduler().Await(EndOf(last), Instant::Never(), has_ended).IgnoreError();
  bulk_worker_.Stop();
  for (Signal& end : round_ends_) end.Notify();
}

LogSyncer::Round LogSyncer::Add(std::shared_ptr<Replica> replica) {
  const Lock lock(mutex_);
  if (!stopped_) replicas_.push_back(std::move(replica));
  return started_ + 1;
}

void LogSyncer::RunInBackground() {
  const Lock lock(mutex_);
  in_background_ = true;
  PostRoundLocked();
}

void LogSyncer::PostRoundLocked() {
  if (!in_background_ || has_runner_ || started_ != ended_ || std::exchange(posted_, true)) return;
  worker_.Post([this] {
    const DirectDiskCalls direct(health_.disk_watch());
    const Lock lock(mutex_);
    posted_ = false;
    if (in_background_ && started_ == ended_ && !stopped_) RunRoundLocked();
  });
}

absl::Status LogSyncer::Await(Round round, Scheduler& caller, Instant deadline) {
  // With several brokers, most threads must not be stuck in a disk that hangs.
  const bool may_run = health_.disk_watch().IsDirect();
  bool is_runner = false;
  absl::Status waited;
  const Lock lock(mutex_);
  INLOG_DCHECK(round <= started_ + 1);
  while (ended_ < round && !(stopped_ && started_ < round)) {
    const bool is_next = started_ < round;
    if (is_next && (!may_run || !waited.ok())) {
      // The round must run without this thread, or the records would stay invisible.
      if (is_runner) has_runner_ = false;
      in_background_ = true;
      PostRoundLocked();
    }
    INLOG_RETURN_IF_ERROR(waited);
    if (may_run && started_ == ended_) {
      RunRoundLocked();
      continue;
    }
    is_runner = is_next && may_run && (is_runner || !std::exchange(has_runner_, true));
    Signal& end = EndOf(is_runner ? started_ : round);
    const Signal::Ticket ticket = end.ticket();
    waited = WithoutLock(mutex_,
                         [&] { return health_.disk_watch().Wait(caller, end, ticket, deadline); });
  }
  return absl::OkStatus();
}

absl::Status LogSyncer::CommitMetadata(std::string change, std::function<void()> on_durable) {
  const auto metadata =
      std::make_shared<MetadataChange>(MetadataChange{std::move(change), std::move(on_durable)});
  Lock lock(mutex_);
  metadata_ = metadata;
  const Round round = started_ + 1;
  lock.unlock();
  INLOG_RETURN_IF_ERROR(WithMayBeWritten(Await(round, *env_.scheduler, Instant::Never())));
  return metadata->outcome;
}

void LogSyncer::RunRoundLocked() {
  INLOG_DCHECK(started_ == ended_ && !stopped_);
  const Round round = ++started_;
  has_runner_ = in_background_ = false;
  Replicas replicas = std::exchange(replicas_, {});
  const std::shared_ptr<MetadataChange> metadata = std::exchange(metadata_, nullptr);
  // This can drop the last reference to a replica, which must not happen under the lock.
  WithoutLock(mutex_, [&] { SyncTogether(std::exchange(replicas, {}), metadata.get()); });
  ended_ = round;
  PostRoundLocked();
  WithoutLock(mutex_, [&] { EndOf(round).Notify(); });
}

void LogSyncer::SyncTogether(const Replicas& replicas, MetadataChange* metadata) {
  Replicas small;
  Replicas large;
  for (const std::shared_ptr<Replica>& replica : replicas) {
    if (const std::optional<bool> fits_journal = replica->LeaveQueue())
      (*fits_journal ? small : large).push_back(replica);
  }
  if (!large.empty()) {
    bulk_worker_.Post([this, large = std::move(large)] {
      const DirectDiskCalls direct(health_.disk_watch());
      SyncEach(large);
    });
  }
  if (small.size() > 1 || metadata != nullptr) {
    const absl::Status journaled =
        journal_.Write(small, metadata != nullptr ? metadata->bytes : std::string_view());
    if (metadata != nullptr) metadata->outcome = journaled;
    if (metadata != nullptr && journaled.ok()) metadata->on_durable();
  }
  SyncEach(small);
}

void LogSyncer::SyncEach(const Replicas& replicas) {
  StartSyncs(replicas);
  // The disk serves many syncs at once much faster than one after another.
  const size_t helpers = std::min<size_t>(replicas.size() / 32, 15);
  ShareOut(*env_.scheduler, helpers, replicas.size(), [&](size_t index) {
    const DirectDiskCalls direct(health_.disk_watch());
    const std::shared_ptr<Replica>& replica = replicas[index];
    // Retry only after a shortage of descriptors. The partition reports other failures to the
    // writers.
    if (ReasonOf(replica->Sync()) != Reason::kOutOfResources) return;
    worker_.PostAt(env_.scheduler->Now() + absl::Milliseconds(20),
                   [replica] { replica->RequestSync(); });
  });
}

}  // namespace inlog::internal
