#include "broker/partition.h"

#include <algorithm>
#include <utility>

#include "absl/container/inlined_vector.h"

namespace inlog::internal {

Partition::Partition(LogContext context, absl::StatusOr<std::unique_ptr<Log>> log,
                     const TopicConfig& config, LeaderEpoch epoch, PartitionHost& host)
    : context_(std::move(context)),
      log_(log.ok() ? *std::move(log) : nullptr),
      host_(host),
      config_(config),
      epoch_(epoch) {
  if (log_ != nullptr) {
    high_watermark_ = checkpointed_end_ = log_->synced().end_offset;
  } else {
    write_refusal_ = sync_failure_ = closed_why_ = log.status();  // NOLINT(bugprone-use-after-move)
    closed_ = true;
  }
}

absl::Status Partition::status() const {
  // closed_why_ is constant once closed_ is set.
  return closed_.load(std::memory_order_acquire) ? closed_why_ : absl::OkStatus();
}

LeaderEpoch Partition::leader_epoch() const {
  const Lock lock(mutex_);
  return epoch_;
}

void Partition::SetLeaderEpoch(LeaderEpoch epoch) {
  const Lock lock(mutex_);
  epoch_ = epoch;
}

Offset Partition::written_end() const {
  const Lock lock(mutex_);
  return log_ != nullptr ? log_->end_offset() : 0;
}

absl::Status Partition::Configure(const TopicConfig& config) {
  Lock lock(mutex_);
  if (!write_refusal_.ok()) return absl::OkStatus();
  const bool safer = config.log.durability < config_.log.durability;
  config_ = config;
  log_->Configure(config.log);
  Advance(lock);
  return safer ? Sync() : absl::OkStatus();
}

absl::Status Partition::WritableLocked() const {
  return write_refusal_.ok() ? host_.failure() : write_refusal_;
}

absl::StatusOr<Written> Partition::Append(std::span<const Record> records,
                                          std::optional<Offset> expected_end) {
  Lock lock(mutex_);
  INLOG_RETURN_IF_ERROR(WritableLocked());
  if (expected_end && *expected_end != log_->end_offset()) {
    return Error(Reason::kUnexpectedEnd, "%s ends at offset %d, not at %d as expected",
                 name().ToString(), log_->end_offset(), *expected_end);
  }
  const int64_t now_ms = context_.env.scheduler->WallTimeMs();
  BatchShape shape = MeasureBatch(records, now_ms);
  if (shape.size > kBatchBytesMax) {
    return Error(Reason::kRecordTooLarge, "a batch for %s is larger than the limit of %d bytes",
                 name().ToString(), kBatchBytesMax);
  }
  if (config_.log_append_time) shape.UseLogAppendTime(now_ms);
  const auto encode = [&](char* batch) { EncodeBatch(records, now_ms, shape, batch); };
  return FinishAppend(lock, log_->Append(shape, epoch_, encode), shape);
}

absl::StatusOr<Written> Partition::Append(BatchBuilder& batch) {
  const std::span<char> sealed = batch.Seal();
  Lock lock(mutex_);
  INLOG_RETURN_IF_ERROR(WritableLocked());
  if (config_.log_append_time) {
    batch.shape().UseLogAppendTime(context_.env.scheduler->WallTimeMs());
    batch.Seal();
  }
  return FinishAppend(lock, log_->Append(sealed, epoch_), batch.shape());
}

absl::StatusOr<Written> Partition::FinishAppend(Lock& lock, absl::Status appended,
                                                const BatchShape& shape) {
  if (!appended.ok()) [[unlikely]] {
    context_.env.RarePath(MayBeWritten(appended) ? "write failed" : "write refused");
    if (MayBeWritten(appended)) host_.Fail(appended);
    return appended;
  }
  if (!noted_) [[unlikely]] {
    noted_ = true;
    host_.NoteWritten(shared_from_this());
  }
  const Offset end = log_->end_offset();
  const Written written{{end - shape.count, end},
                        config_.log_append_time ? shape.max_timestamp_ms : shape.base_timestamp_ms,
                        config_.log_append_time};
  Advance(lock);
  return written;
}

void Partition::Advance(Lock& lock) {
  const Offset safe = config_.log.durability == Durability::kProcessCrash && sync_failure_.ok()
                          ? log_->end_offset()
                          : log_->synced().end_offset;
  if (safe > high_watermark_.load(std::memory_order_relaxed)) {
    high_watermark_.store(safe, std::memory_order_release);
  }
  if (watchers_.empty()) {
    lock.unlock();
  } else {
    TellWatchers(lock);
  }
}

void Partition::TellWatchers(Lock& lock) {
  absl::InlinedVector<std::shared_ptr<Watcher>, 4> told;
  for (Watching& watching : watchers_) {
    if (HasNews(watching.offset) || !sync_failure_.ok())
      told.push_back(std::move(watching.watcher));
  }
  std::erase_if(watchers_, [](const Watching& watching) { return watching.watcher == nullptr; });
  lock.unlock();
  for (const std::shared_ptr<Watcher>& watcher : told) watcher->OnProgress();
}

bool Partition::Watch(Offset offset, std::shared_ptr<Watcher> watcher) {
  const Lock lock(mutex_);
  if (HasNews(offset)) return false;
  watchers_.push_back({offset, std::move(watcher)});
  return true;
}

void Partition::Unwatch(const Watcher* watcher) {
  const Lock lock(mutex_);
  std::erase_if(watchers_,
                [&](const Watching& watching) { return watching.watcher.get() == watcher; });
}

std::optional<absl::Status> Partition::CheckAcknowledged(Offset end,
                                                         const std::shared_ptr<Watcher>& watcher) {
  if (high_watermark() >= end) return absl::OkStatus();
  const Lock lock(mutex_);
  if (high_watermark() >= end) return absl::OkStatus();
  if (!sync_failure_.ok()) return WithMayBeWritten(sync_failure_);
  const auto same = [&](const Watching& watching) { return watching.watcher == watcher; };
  if (std::none_of(watchers_.begin(), watchers_.end(), same))
    watchers_.push_back({end - 1, watcher});
  return std::nullopt;
}

void Partition::RequestAcknowledgement() {
  const Lock lock(mutex_);
  if (!sync_failure_.ok() || high_watermark() == log_->end_offset()) return;
  if (!std::exchange(sync_requested_, true)) host_.RequestSync(shared_from_this());
}

absl::Status Partition::AwaitAcknowledged(Offset end, Scheduler& caller, Instant deadline) {
  const absl::Status synced =
      SyncUntil(end, [&] { return high_watermark() >= end; }, caller, deadline);
  // The records are in the log, so they must not be left invisible.
  if (!synced.ok()) RequestAcknowledgement();
  if (!absl::IsDeadlineExceeded(synced)) return WithMayBeWritten(synced);
  return WithMayBeWritten(
      Error(Reason::kTimedOut, "timed out while %s was being synced", name().ToString()));
}

void Partition::StartSync() {
  Lock lock(mutex_);
  if (!sync_failure_.ok() || syncing_ || !log_->NeedsSync()) return;
  const std::shared_ptr<Segment> segment = log_->active_segment();
  lock.unlock();
  segment->file().StartSync();
}

absl::Status Partition::Sync() {
  Offset end = 0;
  {
    const Lock lock(mutex_);
    sync_requested_ = false;
    INLOG_RETURN_IF_ERROR(sync_failure_);
    end = log_->end_offset();
  }
  // More may be written meanwhile. If not, there can still be files to trim or to make durable.
  const auto done = [&] {
    return log_->synced().end_offset >= end &&
           (log_->end_offset() > end || (!syncing_ && !log_->NeedsSync()));
  };
  return SyncUntil(end, done, *context_.env.scheduler, Instant::Never());
}

absl::Status Partition::SyncUntil(Offset end, absl::FunctionRef<bool()> done, Scheduler& caller,
                                  Instant deadline) {
  absl::Status waited;
  Lock lock(mutex_);
  SyncWaiters::Waiter waiter(sync_waiters_, end);
  for (; !done(); lock.lock()) {
    INLOG_RETURN_IF_ERROR(sync_failure_);
    INLOG_RETURN_IF_ERROR(waited);
    if (!syncing_) {
      RunSync(lock);
      continue;
    }
    Signal& ended = waiter.Choose();
    const Signal::Ticket ticket = ended.ticket();
    lock.unlock();
    context_.env.RarePath("sync shared");
    waited = caller.Wait(ended, ticket, deadline);
  }
  return absl::OkStatus();
}

void Partition::RunSync(Lock& lock) {
  syncing_ = true;
  const SyncPlan plan = log_->PlanSync();
  Signal& ended = sync_waiters_.Start(plan.mark.end_offset);
  lock.unlock();
  absl::Status synced = host_.failure();
  if (synced.ok()) synced = plan.Run(context_);
  if (!synced.ok()) host_.Fail(synced);

  lock.lock();
  syncing_ = false;
  if (synced.ok()) {
    log_->FinishSync(plan);
  } else {
    // A retry could succeed after the kernel dropped the pages.
    context_.env.RarePath("sync failed");
    sync_failure_.Update(synced);
  }
  Advance(lock);
  ended.Notify();
}

absl::StatusOr<std::optional<Mark>> Partition::Checkpoint() {
  if (!status().ok()) return std::nullopt;
  INLOG_RETURN_IF_ERROR(Sync());
  Lock lock(mutex_);
  const Mark synced = log_->synced();
  checkpointed_end_ = synced.end_offset;
  lock.unlock();
  return log_->Checkpoint(synced);
}

bool Partition::RestIfIdle() {
  const Lock lock(mutex_);
  if (closed_) return true;
  if (log_->end_offset() != checkpointed_end_) return false;
  log_->Rest();
  noted_ = false;
  return true;
}

bool Partition::StopWriting(const absl::Status& why) {
  const Lock lock(mutex_);
  if (!write_refusal_.ok()) return false;
  write_refusal_ = why;
  log_->StopAppending();
  return noted_ || log_->NeedsSync();
}

void Partition::Close(const absl::Status& why) {
  StopWriting(why);
  Lock lock(mutex_);
  if (closed_) return;
  sync_failure_.Update(why);
  Signal& last_sync_ended = sync_waiters_.current();
  lock.unlock();
  const auto idle = [&] {
    const Lock held(mutex_);
    return !syncing_;
  };
  context_.env.scheduler->Await(last_sync_ended, Instant::Never(), idle).IgnoreError();

  lock.lock();
  closed_why_ = why;
  closed_.store(true, std::memory_order_release);
  TellWatchers(lock);
  log_->CloseFiles();
}

}  // namespace inlog::internal
