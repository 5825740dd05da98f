#include "broker/replica.h"

#include <utility>

#include "base/check.h"
#include "broker/broker_services.h"

namespace inlog::internal {

Replica::Replica(BrokerId broker, std::unique_ptr<Log> log,
                 std::shared_ptr<BrokerServices> services,
                 const std::shared_ptr<ReplicaOwner>& owner)
    : broker_(broker),
      context_(log->contents()->context()),
      services_(std::move(services)),
      health_(services_->health),
      disk_failed_(health_.failed()),
      owner_(owner),
      first_recovery_point_(log->synced()),
      editing_(*context_.env.scheduler, "a log's files to be rewritten"),
      writing_slot_(health_.disk_watch().scheduler(), "a log's recovery point to be written"),
      end_(log->end_offset()),
      synced_end_(log->synced().end_offset),
      shared_mutex_(owner->partition_mutex()),
      log_(std::move(log)),
      lends_log_(health_.has_peers()),
      config_(log_->config()),
      checkpointed_end_(synced_end_) {}

std::shared_ptr<LogContents> Replica::contents() const {
  const Lock lock(mutex_);
  return ContentsLocked();
}

std::shared_ptr<LogContents> Replica::ContentsLocked() const {
  AssumeHeld(mutex_);
  return log_->contents();
}

LogConfig Replica::config() const {
  const Lock lock(mutex_);
  return config_;
}

absl::Status Replica::status() const {
  const Lock lock(mutex_);
  return StatusLocked();
}

absl::Status Replica::StatusLocked() const {
  AssumeHeld(mutex_);
  return write_refusal_.ok() ? health_.failure() : write_refusal_;
}

bool Replica::is_busy() const {
  const Lock lock(mutex_);
  return lent_;
}

bool Replica::closed() const {
  const Lock lock(mutex_);
  return closed_;
}

absl::Status Replica::damage_at_open() const {
  const Lock lock(mutex_);
  return log_->damage();
}

LeaderEpoch Replica::last_epoch() const {
  const Lock lock(mutex_);
  return LastEpochLocked();
}

LeaderEpoch Replica::LastEpochLocked() const {
  AssumeHeld(mutex_);
  return lent_ ? last_epoch_when_lent_ : log_->last_epoch();
}

RecoveryPoint Replica::synced() const {
  const Lock lock(mutex_);
  return log_->durable();
}

absl::Status Replica::AwaitLog() {
  while (lent_) {
    const Signal::Ticket ticket = returned_.ticket();
    INLOG_RETURN_IF_ERROR(WithoutLock(mutex_, [&] {
      return health_.disk_watch().scheduler().Wait(returned_, ticket, Instant::Never());
    }));
  }
  return absl::OkStatus();
}

void Replica::UseLog(absl::FunctionRef<void(Log&)> use) {
  INLOG_DCHECK(!lent_);
  Log& log = *log_;
  if (!lends_log_) return use(log);
  lent_ = true;
  last_epoch_when_lent_ = log_->last_epoch();
  WithoutLock(mutex_, [&] { use(log); });
  lent_ = false;
  returned_.Notify();
}

void Replica::Configure(const LogConfig& config) {
  const Lock lock(mutex_);
  lends_log_ = health_.has_peers();
  if (!AwaitLog().ok() || !write_refusal_.ok()) return;
  UseLog([&](Log& log) { log.Configure(config); });
  config_ = config;
}

void Replica::FenceLocked(LeaderEpoch epoch) {
  AssumeHeld(mutex_);
  fence_ = epoch;
}

void Replica::AwaitAppend() {
  const Lock lock(mutex_);
  // If the disk has hung, the wait fails. That is safe, because the hung append will not move
  // end().
  AwaitLog().IgnoreError();
}

absl::Status Replica::Roll() {
  const Lock lock(mutex_);
  return AppendWhenFree(std::nullopt, [](Log& log) { return log.Roll(); });
}

absl::Status Replica::Rest() {
  const Lock lock(mutex_);
  return AppendWhenFree(std::nullopt, [](Log& log) {
    log.Rest();
    return absl::OkStatus();
  });
}

absl::Status Replica::AppendInEpoch(LeaderEpoch epoch, AppendFunction append) {
  const Lock lock(mutex_);
  return AppendWhenFree(epoch, append);
}

absl::Status Replica::AppendWhenFree(std::optional<LeaderEpoch> epoch, AppendFunction append) {
  const absl::Status free = AwaitLog();
  health_.NoteError(free);
  INLOG_RETURN_IF_ERROR(free);
  INLOG_RETURN_IF_ERROR(StatusLocked());
  if (epoch.value_or(fence_) != fence_) return Error(Reason::kClosed, "the leader has changed");
  absl::Status appended;
  UseLog([&](Log& log) { appended = append(log); });
  // An election does not wait for an append to a hung disk, so that append must not move the end.
  if (const absl::Status hang = health_.disk_watch().hang(); !hang.ok()) {
    appended = WithMayBeWritten(hang);
  } else {
    end_.store(log_->end_offset(), std::memory_order_release);
  }
  NoteAppendLocked(appended);
  return appended;
}

absl::Status Replica::AppendInMemoryLocked(AppendFunction append) {
  AssumeHeld(mutex_);
  INLOG_RETURN_IF_ERROR(StatusLocked());
  // An append is held in memory only while a sync is under way, since it must wait for the next
  // sync.
  if (lent_ || !syncing_ || !health_.disk_watch().enabled()) return DiskCallLimit::Refusal();
  const DiskCallLimit limit(DiskCallLimit::kNoCalls);
  absl::Status appended = append(*log_);
  if (DiskCallLimit::IsRefusal(appended)) return appended;
  end_.store(log_->end_offset(), std::memory_order_release);
  NoteAppendLocked(appended);
  return appended;
}

void Replica::NoteAppendLocked(const absl::Status& appended) {
  if (!std::exchange(noted_, true)) services_->checkpointer.NoteWritten(shared_from_this());
  if (appended.ok()) return;
  context_.env.RarePath(MayBeWritten(appended) ? "write failed" : "write refused");
  if (MayBeWritten(appended)) health_.Fail(appended);
  health_.NoteError(appended);
}

void Replica::RequestSync() {
  const Lock lock(mutex_);
  RequestSyncLocked();
}

void Replica::RequestSyncLocked() {
  AssumeHeld(mutex_);
  if (!sync_failure_.ok() || synced_end() == end()) return;
  if (std::exchange(sync_requested_, true)) return;
  JoinQueueLocked();
  services_->syncer.RunInBackground();
}

uint64_t Replica::JoinQueueLocked() {
  if (round_ == 0) round_ = services_->syncer.Add(shared_from_this());
  return round_;
}

absl::Status Replica::AwaitSynced(Offset end, Scheduler& caller, Instant deadline) {
  // A truncation can lower the log's end below `end`.
  const auto done = [&] { return synced_end() >= std::min(end, this->end()); };
  Lock lock(mutex_);
  if (!done() && sync_failure_.ok() && FitsJournalLocked()) {
    const uint64_t round = JoinQueueLocked();
    lock.unlock();
    const absl::Status waited = services_->syncer.Await(round, caller, deadline);
    if (done()) return absl::OkStatus();
    INLOG_RETURN_IF_ERROR(waited);
    lock.lock();
  }
  absl::Status synced = SyncUntil(done, caller, deadline);
  // The records are in the log, so another thread must sync them or they would stay invisible.
  if (!synced.ok()) RequestSyncLocked();
  return synced;
}

void Replica::StartSync() {
  Lock lock(mutex_);
  if (!sync_failure_.ok() || syncing_ || lent_ || !log_->NeedsSync()) return;
  const std::shared_ptr<Segment> segment = log_->active_segment();
  lock.unlock();
  segment->file().StartSync();
}

absl::Status Replica::Sync() {
  const Lock lock(mutex_);
  INLOG_RETURN_IF_ERROR(sync_failure_);
  const Offset end = this->end();
  const Offset last_base = log_->contents()->Find(INT64_MAX).holder->base();
  // If more is written meanwhile, a sync that covers the present segments up to `end` is enough.
  // Otherwise wait until no file is left to trim or to sync.
  const auto done = [&]() INLOG_REQUIRES(mutex_) {
    const RecoveryPoint& synced = log_->synced();
    return (this->end() > end && synced.end_offset >= end && synced.segment_base >= last_base) ||
           (sync_failure_.ok() && !syncing_ && !lent_ && !log_->NeedsSync());
  };
  return SyncUntil(done, *context_.env.scheduler, Instant::Never());
}

std::optional<bool> Replica::LeaveQueue() {
  const Lock lock(mutex_);
  round_ = 0;
  sync_requested_ = false;
  return synced_end() == end() ? std::nullopt : std::optional(FitsJournalLocked());
}

std::optional<LogTail> Replica::Tail() {
  const Lock lock(mutex_);
  return AwaitLog().ok() ? TailLocked() : std::nullopt;
}

std::optional<LogTail> Replica::TailLocked() const {
  std::optional<LogTail> tail = StatusLocked().ok() ? log_->Tail() : std::nullopt;
  return tail && tail->size_bytes() <= SharedJournal::kEntryBytesMax ? std::move(tail)
                                                                     : std::nullopt;
}

void Replica::NoteJournaled(const LogTail& tail) {
  {
    const Lock lock(mutex_);
    log_->NoteJournaled(tail);
    synced_end_.store(log_->durable().end_offset, std::memory_order_release);
  }
  if (const std::shared_ptr<ReplicaOwner> owner = owner_.lock()) owner->OnSyncEnded();
}

absl::Status Replica::SyncUntil(absl::FunctionRef<bool()> done, Scheduler& caller,
                                Instant deadline) {
  absl::Status waited;
  while (!done()) {
    INLOG_RETURN_IF_ERROR(sync_failure_);
    INLOG_RETURN_IF_ERROR(waited);
    if (!syncing_ && !lent_) {
      waited = RunSync();
      continue;
    }
    if (syncing_) context_.env.RarePath("sync shared");
    Signal& ended = syncing_ ? sync_ended_ : returned_;
    const Signal::Ticket ticket = ended.ticket();
    waited = WithoutLock(
        mutex_, [&] { return health_.disk_watch().Wait(caller, ended, ticket, deadline); });
  }
  return absl::OkStatus();
}

absl::Status Replica::RunSync() {
  syncing_ = true;
  const SyncPlan plan = log_->PlanSync();
  const absl::Status synced = WithoutLock(mutex_, [&]() -> absl::Status {
    INLOG_RETURN_IF_ERROR(health_.failure());
    const Instant started = context_.env.scheduler->Now();
    INLOG_RETURN_IF_ERROR(health_.NoteSync(plan.Run(context_)));
    context_.env.meters->sync.Note(context_.env.scheduler->Now() - started);
    StoreSyncedEnd(plan.recovery_point.end_offset);
    return absl::OkStatus();
  });
  // After a shortage the plan is given back to the log, which must not be lent then. If that wait
  // fails, the plan is lost, and the disk is failed as after a failed sync.
  if (!synced.ok() && health_.failure().ok()) health_.NoteSync(AwaitLog()).IgnoreError();
  syncing_ = false;
  if (synced.ok()) {
    log_->FinishSync(plan);
    synced_end_.store(log_->durable().end_offset, std::memory_order_release);
  } else if (health_.failure().ok()) {
    log_->PostponeSync(plan);
  } else {
    // The failure is final, because a retry could succeed after the kernel has dropped the pages.
    context_.env.RarePath("sync failed");
    sync_failure_.Update(synced);
  }
  WithoutLock(mutex_, [&] {
    if (const std::shared_ptr<ReplicaOwner> owner = owner_.lock()) owner->OnSyncEnded();
    sync_ended_.Notify();
  });
  return synced;
}

void Replica::StoreSyncedEnd(Offset end) {
  // Not needed with other replicas: a log that lost its tail copies it from them again.
  const std::shared_ptr<ReplicaOwner> owner = owner_.lock();
  if (owner == nullptr || !owner->HasOneReplica()) return;
  // The records are already synced, so a failure here does not fail the sync.
  const absl::StatusOr<Mutex::Guard> guard = writing_slot_.Lock();
  if (!guard.ok()) return;
  health_
      .FailUnlessFull(
          services_->recovery_points->PutSyncedEnd(context_.id(), end, first_recovery_point_))
      .IgnoreError();
}

absl::StatusOr<bool> Replica::Checkpoint() {
  Lock lock(mutex_);
  if (closed_) return false;
  lock.unlock();
  INLOG_RETURN_IF_ERROR(Sync());
  lock.lock();
  Log& log = *log_;
  const RecoveryPoint synced = log.synced();
  checkpointed_end_ = synced.end_offset;
  lock.unlock();
  INLOG_ASSIGN_OR_RETURN(const RecoveryPoint recovery_point, log.Checkpoint(synced));
  INLOG_ASSIGN_OR_RETURN(const Mutex::Guard guard, writing_slot_.Lock());
  INLOG_RETURN_IF_ERROR(services_->recovery_points->Put(context_.id(), recovery_point));
  return true;
}

bool Replica::RestIfIdle() {
  const Lock lock(mutex_);
  if (closed_) return true;
  if (lent_ || end() != checkpointed_end_ || log_->NeedsSync()) return false;
  log_->Rest();
  noted_ = false;
  return true;
}

absl::Status Replica::ReplaceLog(std::unique_ptr<Log> log) {
  const Lock lock(mutex_);
  INLOG_RETURN_IF_ERROR(AwaitLog());
  INLOG_CHECK(!syncing_);
  INLOG_CHECK(!closed_);
  INLOG_CHECK(log->contents()->context().id() == context_.id());
  log_ = std::move(log);
  end_ = log_->end_offset();
  synced_end_ = checkpointed_end_ = log_->synced().end_offset;
  return absl::OkStatus();
}

bool Replica::StopWriting(const absl::Status& why) {
  INLOG_CHECK(!why.ok());
  const Lock lock(mutex_);
  if (!write_refusal_.ok()) return false;
  write_refusal_ = why;
  if (!AwaitLog().ok()) return false;
  UseLog([](Log& log) { log.StopAppending(); });
  return noted_ || log_->NeedsSync();
}

void Replica::Close(const absl::Status& why) {
  StopWriting(why);
  Lock lock(mutex_);
  closed_ = true;
  sync_failure_.Update(why);
  lock.unlock();
  const auto idle = [&] {
    const Lock held(mutex_);
    return !syncing_;
  };
  health_.disk_watch().scheduler().Await(sync_ended_, Instant::Never(), idle).IgnoreError();
  lock.lock();
  Log& log = *log_;
  lock.unlock();
  log.CloseFiles();
}

}  // namespace inlog::internal
