#include "broker/flusher.h"

#include <algorithm>
#include <span>

namespace inlog::internal {

void StartSyncs(const Replicas& replicas) {
  if (replicas.size() < 2) return;
  for (const std::shared_ptr<Replica>& replica : replicas) replica->StartSync();
}

Flusher::Flusher(const Env& env, Reporter& reporter, std::string directory,
                 std::shared_ptr<DiskWatch> disk_watch,
                 std::unique_ptr<RecoveryPointFile> recovery_points, Options options)
    : env_(env),
      reporter_(reporter),
      disk_watch_(std::move(disk_watch)),
      recovery_points_(std::move(recovery_points)),
      journal_(env, *this, std::move(directory)),
      options_(std::move(options)),
      checkpointing_(disk_watch_->scheduler(), "a checkpoint to end"),
      writer_(env.scheduler, *disk_watch_),
      syncer_(env.scheduler),
      checkpointer_(env.scheduler),
      copier_(env.scheduler),
      maintenance_(env.scheduler) {}

absl::Status Flusher::Start() {
  serving_ = true;
  copier_.StartOnDemand("inlog-copy");
  if (!env_.dry_run) maintenance_.StartOnDemand("inlog-janitor");
  INLOG_RETURN_IF_ERROR(syncer_.Start("inlog-sync"));
  return checkpointer_.Start("inlog-mark");
}

void Flusher::Stop() {
  serving_ = false;
  writer_.Stop();
  for (Worker* worker : {&maintenance_, &copier_, &syncer_, &checkpointer_}) worker->Stop();
  // Replicas hold this in turn.
  const std::lock_guard lock(mutex_);
  stopped_ = true;
  requested_.clear();
  written_.clear();
}

void Flusher::NoteWritten(std::shared_ptr<Replica> replica) {
  const std::lock_guard lock(mutex_);
  if (stopped_) return;
  written_.push_back(std::move(replica));
  if (written_.size() > 1) return;
  checkpointer_.PostAt(env_.scheduler->Now() + options_.sync_interval,
                       [this] { CheckpointWritten(); });
}

void Flusher::RequestSync(std::shared_ptr<Replica> replica) {
  const std::lock_guard lock(mutex_);
  if (stopped_) return;
  requested_.push_back(std::move(replica));
  if (requested_.size() == 1) syncer_.Post([this] { SyncRequested(); });
}

void Flusher::Fail(const absl::Status& cause) {
  const std::lock_guard lock(mutex_);
  if (failed_) return;
  const char* outcome = has_peers_ ? "a broker's disk has failed"
                                   : "writes are refused until the engine is opened again";
  failure_ = WithMayBeWritten(WithContext(cause, outcome), false);
  failed_.store(true, std::memory_order_release);
  reporter_.ReportFailure(Event::Kind::kDiskFailed, {}, failure_);
  options_.on_failure(failure_);
}

absl::Status Flusher::FailUnlessFull(absl::Status status) {
  if (!status.ok() && !IsShortage(status)) Fail(status);
  return status;
}

absl::Status Flusher::NoteSync(absl::Status status) {
  if (!status.ok() && ReasonOf(status) != Reason::kOutOfResources) Fail(status);
  return status;
}

void Flusher::NoteError(const absl::Status& status) {
  const Reason reason = ReasonOf(status);
  if (has_peers_ &&
      (reason == Reason::kIoError || reason == Reason::kReadOnly || reason == Reason::kNotFound)) {
    Fail(status);
  }
}

void Flusher::SyncRequested() {
  const DirectDiskCalls direct(*disk_watch_);
  Replicas replicas;
  {
    const std::lock_guard lock(mutex_);
    replicas.swap(requested_);
  }
  std::erase_if(replicas, [](const auto& replica) { return !replica->TakeRequest(); });
  replicas = journal_.Cover(std::move(replicas));
  StartSyncs(replicas);
  for (const std::shared_ptr<Replica>& replica : replicas) {
    // Whoever asked hears of any other failure from the partition.
    if (ReasonOf(replica->Sync()) != Reason::kOutOfResources) continue;
    syncer_.PostAt(env_.scheduler->Now() + absl::Milliseconds(20),
                   [replica] { replica->RequestSync(); });
  }
}

void Flusher::CheckpointWritten() {
  const DirectDiskCalls direct(*disk_watch_);
  Replicas replicas;
  {
    const std::lock_guard lock(mutex_);
    replicas.swap(written_);
  }
  if (!checkpoint_owed_)
    std::erase_if(replicas, [](const auto& replica) { return replica->RestIfIdle(); });
  // In slices, so that neither a close nor the first marks wait for thousands of others.
  constexpr size_t kSliceMax = 128;
  absl::Status stored = journal_.Empty();
  for (size_t at = 0; at < replicas.size() && serving_; at += kSliceMax) {
    const auto slice = std::span(replicas).subspan(at, std::min(kSliceMax, replicas.size() - at));
    stored.Update(Checkpoint({slice.begin(), slice.end()}));
  }
  if (!failure().ok()) return;
  checkpoint_owed_ = !stored.ok();
  if (!stored.ok()) reporter_.ReportRetry(stored);
  for (std::shared_ptr<Replica>& replica : replicas) NoteWritten(std::move(replica));
}

absl::StatusOr<bool> Flusher::CheckpointOne(Replica& replica) {
  INLOG_RETURN_IF_ERROR(failure());
  const absl::StatusOr<bool> written = replica.Checkpoint();
  INLOG_RETURN_IF_ERROR(FailUnlessFull(written.status()));
  return *written;
}

absl::Status Flusher::Checkpoint(const Replicas& replicas) {
  if (replicas.empty()) return absl::OkStatus();
  INLOG_ASSIGN_OR_RETURN(const Mutex::Guard guard, checkpointing_.Lock());
  StartSyncs(replicas);
  // A replica takes up to seven syncs, each after the last. While the broker opens or closes there
  // is no writer to disturb, so those of many replicas overlap.
  const size_t helpers = serving_ ? 0 : std::min<size_t>(replicas.size() / 4, 15);
  std::vector<absl::StatusOr<bool>> outcomes(replicas.size());
  ShareOut(*env_.scheduler, helpers, replicas.size(),
           [&](size_t index) { outcomes[index] = CheckpointOne(*replicas[index]); });
  absl::Status result;
  bool changed = false;
  for (const absl::StatusOr<bool>& outcome : outcomes) {
    result.Update(outcome.status());
    changed |= outcome.value_or(false);
  }
  INLOG_RETURN_IF_ERROR(failure());
  // Otherwise the broker may have closed, and its marks with it.
  if (changed) result.Update(NoteSync(recovery_points_->Sync()));
  return result;
}

}  // namespace inlog::internal
