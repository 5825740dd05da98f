#include "broker/checkpointer.h"

#include <algorithm>
#include <span>

#include "broker/log_syncer.h"

namespace inlog::internal {

Checkpointer::Checkpointer(const Env& env, Reporter& reporter, DiskHealth& health,
                           SharedJournal& journal, RecoveryPointFile& recovery_points,
                           absl::Duration interval)
    : env_(env),
      reporter_(reporter),
      health_(health),
      journal_(journal),
      recovery_points_(recovery_points),
      interval_(interval),
      checkpointing_(health.disk_watch().scheduler(), "a checkpoint to end"),
      worker_(env.scheduler) {}

absl::Status Checkpointer::Start() {
  serving_ = true;
  return worker_.Start("inlog-ckpt");
}

void Checkpointer::Stop() {
  worker_.Stop();
  // A replica owns its broker's services, so keeping a replica here would leak both.
  const ScopedLock lock(mutex_);
  stopped_ = true;
  written_.clear();
}

void Checkpointer::NoteWritten(std::shared_ptr<Replica> replica) {
  const ScopedLock lock(mutex_);
  if (stopped_) return;
  written_.push_back(std::move(replica));
  SetTimerLocked();
}

void Checkpointer::NoteJournaled() {
  const ScopedLock lock(mutex_);
  SetTimerLocked();
}

void Checkpointer::SetTimerLocked() {
  if (std::exchange(timer_set_, true)) return;
  worker_.PostAt(env_.scheduler->Now() + interval_, [this] { CheckpointWritten(); });
}

void Checkpointer::CheckpointWritten() {
  const DirectDiskCalls direct(health_.disk_watch());
  Replicas replicas;
  {
    const ScopedLock lock(mutex_);
    replicas.swap(written_);
    timer_set_ = false;
  }
  if (!checkpoint_owed_)
    std::erase_if(replicas, [](const auto& replica) { return replica->RestIfIdle(); });
  // Work in slices, so that a close, or the recovery points of the first replicas, need not wait
  // for thousands of other replicas.
  constexpr size_t kSliceMax = 128;
  absl::Status stored = journal_.Empty();
  for (size_t at = 0; at < replicas.size() && serving_; at += kSliceMax) {
    const auto slice = std::span(replicas).subspan(at, std::min(kSliceMax, replicas.size() - at));
    stored.Update(Checkpoint({slice.begin(), slice.end()}));
  }
  if (!health_.failure().ok()) return;
  checkpoint_owed_ = !stored.ok();
  if (!stored.ok()) {
    reporter_.ReportRetry(stored);
    NoteJournaled();
  }
  for (std::shared_ptr<Replica>& replica : replicas) NoteWritten(std::move(replica));
}

absl::StatusOr<bool> Checkpointer::CheckpointOne(Replica& replica) {
  INLOG_RETURN_IF_ERROR(health_.failure());
  const absl::StatusOr<bool> written = replica.Checkpoint();
  INLOG_RETURN_IF_ERROR(health_.FailUnlessFull(written.status()));
  return *written;
}

absl::Status Checkpointer::Checkpoint(const Replicas& replicas) {
  if (replicas.empty()) return absl::OkStatus();
  INLOG_ASSIGN_OR_RETURN(const Mutex::Guard guard, checkpointing_.Lock());
  StartSyncs(replicas);
  // One replica needs up to seven syncs in sequence. While the broker opens or closes there is no
  // writer to slow down, so helper threads checkpoint many replicas in parallel.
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
  INLOG_RETURN_IF_ERROR(health_.failure());
  // If nothing was written, the broker may already have closed the file of recovery points.
  if (changed) result.Update(health_.NoteSync(recovery_points_.Sync()));
  return result;
}

}  // namespace inlog::internal
