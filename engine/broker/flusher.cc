#include "broker/flusher.h"

namespace inlog::internal {
namespace {

// The disk can then work on all of them at once.
void StartSyncs(const Partitions& partitions) {
  if (partitions.size() < 2) return;
  for (const std::shared_ptr<Partition>& partition : partitions) partition->StartSync();
}

}  // namespace

Flusher::Flusher(const Env& env, Reporter& reporter, MarkFile& marks, absl::Duration interval)
    : env_(env),
      reporter_(reporter),
      marks_(marks),
      interval_(interval),
      checkpointing_(*env.scheduler, "a checkpoint to end"),
      syncer_(env.scheduler),
      checkpointer_(env.scheduler) {}

absl::Status Flusher::Start() {
  INLOG_RETURN_IF_ERROR(syncer_.Start("inlog-sync"));
  return checkpointer_.Start("inlog-mark");
}

void Flusher::Stop() {
  syncer_.Stop();
  checkpointer_.Stop();
}

void Flusher::NoteWritten(std::shared_ptr<Partition> partition) {
  const std::lock_guard lock(mutex_);
  written_.push_back(std::move(partition));
  if (written_.size() > 1) return;
  checkpointer_.PostAt(env_.scheduler->Now() + interval_, [this] { CheckpointWritten(); });
}

void Flusher::RequestSync(std::shared_ptr<Partition> partition) {
  const std::lock_guard lock(mutex_);
  requested_.push_back(std::move(partition));
  if (requested_.size() == 1) syncer_.Post([this] { SyncRequested(); });
}

void Flusher::Fail(const absl::Status& cause) {
  const std::lock_guard lock(mutex_);
  if (failed_) return;
  failure_ = WithMayBeWritten(
      WithContext(cause, "writes are refused until the engine is opened again"), false);
  failed_.store(true, std::memory_order_release);
  reporter_.ReportFailure(Event::Kind::kDiskFailed, {}, failure_);
}

absl::Status Flusher::FailUnlessFull(absl::Status status) {
  if (!status.ok() && ReasonOf(status) != Reason::kDiskFull) Fail(status);
  return status;
}

void Flusher::SyncRequested() {
  Partitions partitions;
  {
    const std::lock_guard lock(mutex_);
    partitions.swap(requested_);
  }
  StartSyncs(partitions);
  // Whoever asked hears of a failure from the partition.
  for (const std::shared_ptr<Partition>& partition : partitions) partition->Sync().IgnoreError();
}

void Flusher::CheckpointWritten() {
  Partitions partitions;
  {
    const std::lock_guard lock(mutex_);
    partitions.swap(written_);
  }
  if (!checkpoint_owed_) {
    std::erase_if(partitions, [](const auto& partition) { return partition->RestIfIdle(); });
  }
  const absl::Status stored = Checkpoint(partitions);
  if (!failure().ok()) return;
  checkpoint_owed_ = !stored.ok();
  if (!stored.ok()) {
    reporter_.Report(
        {.kind = Event::Kind::kBackgroundError, .message = std::string(MessageOf(stored))});
  }
  for (std::shared_ptr<Partition>& partition : partitions) NoteWritten(std::move(partition));
}

absl::Status Flusher::Checkpoint(const Partitions& partitions) {
  if (partitions.empty()) return absl::OkStatus();
  INLOG_ASSIGN_OR_RETURN(const Mutex::Guard guard, checkpointing_.Lock());
  StartSyncs(partitions);
  absl::Status result;
  for (const std::shared_ptr<Partition>& partition : partitions) {
    INLOG_RETURN_IF_ERROR(failure());
    const absl::StatusOr<std::optional<Mark>> mark = partition->Checkpoint();
    absl::Status stored = mark.status();
    if (mark.ok() && mark->has_value()) {
      stored = marks_.Put({partition->topic_id(), partition->name().partition}, **mark);
    }
    result.Update(FailUnlessFull(std::move(stored)));
  }
  INLOG_RETURN_IF_ERROR(failure());
  if (const absl::Status synced = marks_.Sync(); !synced.ok()) Fail(synced);
  result.Update(failure());
  return result;
}

}  // namespace inlog::internal
