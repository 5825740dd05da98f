// Appending to a leader that is one of several brokers. The leader's disk may hang, so the
// partition's lock is not held during a call to the disk, and a thread that serves other partitions
// never makes the call itself.
//
//   The batch                                        Who writes it
//   Can be held in memory until the next sync        The caller, under the lock
//   Comes from Append, to a process-crash topic      The caller, without the lock
//   Any other                                        The leader's BrokerWriter
//
// The caller waits up to kBriefDiskWait for the BrokerWriter. If the batch is then still queued, it
// is held back. If the disk is already working on it, the caller gets the batch's offsets, and
// CheckAck decides its fate as for any other batch.
#include "broker/pending_write.h"

#include <algorithm>

#include "absl/container/inlined_vector.h"
#include "base/check.h"
#include "broker/broker_services.h"
#include "broker/partition_admission.h"
#include "broker/replica_fetcher.h"

namespace inlog::internal {

bool Partition::IsWritingLocked() const {
  return writing_ != nullptr && writing_->leader == replicas_.leader() &&
         writing_->place.epoch == replicas_.state().leader_epoch;
}

Partition::AppendResult Partition::AppendRecordsWithPeers(std::span<const Record> records,
                                                          int64_t now_ms, BatchShape shape,
                                                          const WriteRequest& request,
                                                          const std::shared_ptr<Watcher>& watcher) {
  std::string batch(shape.size, '\0');
  EncodeBatch(records, now_ms, shape, batch.data());
  const auto write = std::make_shared<PendingWrite>(std::move(batch), shape, request, watcher);
  write->caller_blocks = true;
  return AppendWithPeers(write);
}

Partition::AppendResult Partition::AppendWithPeers(const std::shared_ptr<PendingWrite>& write) {
  // Waking another thread would cost more than such a write.
  const bool writes_itself =
      write->caller_blocks && config_.log.durability == Durability::kProcessCrash;
  while (true) {
    while (writes_itself && IsWritingLocked() && !replicas_.leader()->services().writer.is_late()) {
      if (!AwaitWriteBriefly().ok()) break;
    }
    // Log-append times must not go back, so such a batch must not overtake the queued writes.
    const bool must_queue = IsWritingLocked() || (config_.log_append_time && queued_writes_ > 0 &&
                                                  replicas_.leader() != nullptr);
    if (!must_queue) {
      AppendResult result = WriteToLeader(write, writes_itself);
      if (!DiskCallLimit::IsRefusal(result.status())) return result;
      if (writes_itself) continue;
    }
    AppendResult result = HandOverWrite(write);
    if (!DiskCallLimit::IsRefusal(result.status())) return result;
  }
}

absl::Status Partition::AwaitWriteBriefly() {
  Signal woken("a write to the leader's disk");
  const Signal::Ticket ticket = woken.ticket();
  waiting_writers_.push_back(&woken);
  absl::Status waited = WithoutLock(
      mutex_, [&] { return scheduler_.Wait(woken, ticket, scheduler_.Now() + kBriefDiskWait); });
  std::erase(waiting_writers_, &woken);
  return waited;
}

void Partition::WakeNextWriterLocked() {
  if (waiting_writers_.empty()) return;
  waiting_writers_.front()->Notify();
  waiting_writers_.erase(waiting_writers_.begin());
}

// After DiskCallLimit::Refusal() nothing was written.
Partition::AppendResult Partition::WriteToLeader(const std::shared_ptr<PendingWrite>& write,
                                                 bool use_disk) {
  bool admitted = false;
  const auto append = [&](Replica& leader) -> AppendResult {
    AssumeHeld(mutex_);
    admitted = true;
    if (use_disk) return WriteWithoutLock(write);
    const Offset base = leader.end();
    const LeaderEpoch epoch = replicas_.state().leader_epoch;
    const absl::Status appended =
        leader.AppendInMemoryLocked([&](Log& log) { return log.Append(write->batch, epoch); });
    if (DiskCallLimit::IsRefusal(appended)) return appended;
    return ConcludeAppend(appended, base, write->request.acks, write->watcher, write->shape);
  };
  AppendResult result =
      write->ended_transaction && LacksOpenLocked(*write->ended_transaction)
          ? LastAppendLocked()
          : IfKeyUnchangedLocked(write->request.key_check, [&] {
              AssumeHeld(mutex_);
              return IfAdmittedLocked(write->request, write->watcher, write->shape, append);
            });
  if (!admitted) WakeNextWriterLocked();
  return result;
}

Partition::AppendResult Partition::WriteWithoutLock(const std::shared_ptr<PendingWrite>& write) {
  using State = PendingWrite::State;
  INLOG_DCHECK(!IsWritingLocked());
  INLOG_DCHECK(write->state == State::kWithCaller || write->state == State::kTaken);
  const bool with_caller = write->state == State::kWithCaller;
  const std::shared_ptr<Replica> leader = write->leader = replicas_.leader();
  const AppendInfo place = write->place = UnacknowledgedLocked(leader->end(), write->shape);
  writing_ = write;
  write->state = State::kOnDisk;
  // Other threads can raise the high watermark past the batch before this thread has the lock
  // again. The stable offset must not follow.
  const bool transactional = (write->shape.attributes & kTransactionalBit) != 0;
  if (transactional) first_open_ = std::min(first_open_, place.offsets.start);
  const absl::Status appended = WithoutLock(mutex_, [&] {
    const DirectDiskCalls direct(leader->health().disk_watch());
    return leader->AppendInEpoch(place.epoch,
                                 [&](Log& log) { return log.Append(write->batch, place.epoch); });
  });

  const bool still_leads = writing_ == write && IsWritingLocked();
  if (writing_ == write) writing_ = nullptr;
  WakeNextWriterLocked();
  const bool abandoned = write->state == State::kAbandoned;
  if (!abandoned) write->state = State::kTaken;
  const bool refused = !appended.ok() && !MayBeWritten(appended);
  if (!still_leads) return refused ? AppendResult(DiskCallLimit::Refusal()) : place;

  if (transactional) first_open_ = contents_->transactions().FirstOpen();
  if (refused && abandoned) {
    needs_new_epoch_ = true;
    context_.controller.RequestReconcile(shared_from_this(), Instant());
    return appended;
  }
  // An election has fenced the leader. The watcher is called when the election ends.
  if (ReasonOf(appended) == Reason::kClosed && handing_over_)
    return HoldBackLocked(write->request.acks, write->watcher);
  // Start the sync without waiting for the caller to wake. A caller that has left asked for its
  // sync before the batch was in the log, so ask again.
  if (config_.log.durability == Durability::kPowerLoss) leader->RequestSyncLocked();
  if (abandoned && sync_goal_ > 0) RequestSyncsLocked();
  // A caller that would only wait for the followers does their work, as waking them takes longer.
  const bool copies = with_caller && appended.ok() && write->request.acks == Acks::kAll &&
                      replicas_.has_followers();
  AppendResult result = ConcludeAppend(appended, place.offsets.start, write->request.acks,
                                       abandoned ? nullptr : write->watcher, write->shape, !copies);
  if (copies) (*result)->acknowledged = CopyToFollowers(*write);
  return result;
}

bool Partition::CopyToFollowers(const PendingWrite& write) {
  absl::InlinedVector<std::shared_ptr<ReplicaFetcher>, 4> fetchers;
  // ConcludeAppend may have released the lock, so the partition can have another leader.
  const auto is_same_leader = [&]() INLOG_REQUIRES(mutex_) {
    return replicas_.leader() == write.leader &&
           replicas_.state().leader_epoch == write.place.epoch;
  };
  if (!is_same_leader()) return false;
  for (const ReplicaSet::Member& member : replicas_.members()) {
    if (member.fetcher != nullptr && member.in_sync) fetchers.push_back(member.fetcher);
  }
  WithoutLock(mutex_, [&] {
    for (const std::shared_ptr<ReplicaFetcher>& fetcher : fetchers)
      fetcher->CopyIfIdle(write.batch);
  });
  if (!is_same_leader()) return false;
  AdvanceLocked();
  WakeFollowersLocked();
  const bool acknowledged = high_watermark() >= write.place.offsets.end;
  if (!watchers_.empty()) TellWatchers(/*all=*/handing_over_);
  return acknowledged;
}

// After DiskCallLimit::Refusal() nothing was written.
Partition::AppendResult Partition::HandOverWrite(const std::shared_ptr<PendingWrite>& write) {
  using State = PendingWrite::State;
  const std::shared_ptr<Replica> leader = replicas_.leader();
  BrokerWriter& writer = leader->services().writer;
  if (writer.is_late() || !writer.Post([self = shared_from_this(), write, leader] {
        self->RunHandedOverWrite(write, leader.get());
      })) {
    return HoldBackForWriterLocked(*write);
  }
  write->state = State::kQueued;
  ++queued_writes_;
  while (true) {
    const absl::Status waited = WithoutLock(mutex_, [&] {
      return scheduler_.Await(write->done, scheduler_.Now() + kBriefDiskWait,
                              [&] { return write->has_result.load(); });
    });
    if (write->has_result.exchange(false)) return std::move(write->result);
    if (write->state == State::kTaken) {
      // The result is about to come, unless the writer's thread has been stopped.
      if (absl::IsCancelled(waited)) return WithMayBeWritten(waited);
      continue;
    }
    const bool queued = std::exchange(write->state, State::kAbandoned) == State::kQueued;
    INLOG_DCHECK(!queued || queued_writes_ > 0);
    if (queued) --queued_writes_;
    if (!absl::IsDeadlineExceeded(waited)) return queued ? AppendResult(waited) : write->place;
    env_.RarePath("leader's disk is late");
    writer.NoteLate();
    if (!queued) return write->place;
    if (replicas_.leader() == leader) return HoldBackForWriterLocked(*write);
    // Another broker leads now, so the caller can try again at once.
    if (write->watcher != nullptr) WithoutLock(mutex_, [&] { write->watcher->OnProgress(); });
    return std::nullopt;
  }
}

void Partition::RunHandedOverWrite(const std::shared_ptr<PendingWrite>& write,
                                   const Replica* leader) {
  using State = PendingWrite::State;
  Lock lock(mutex_);
  // A caller that writes by itself may be using the log.
  while (replicas_.leader().get() == leader && IsWritingLocked()) {
    if (absl::IsCancelled(AwaitWriteBriefly())) return;
  }
  if (write->state == State::kAbandoned) return WakeNextWriterLocked();
  INLOG_DCHECK(write->state == State::kQueued && queued_writes_ > 0);
  write->state = State::kTaken;
  --queued_writes_;
  write->result = replicas_.leader().get() == leader ? WriteToLeader(write, /*use_disk=*/true)
                                                     : DiskCallLimit::Refusal();
  lock.unlock();
  write->has_result = true;
  write->done.Notify();
}

Partition::AppendResult Partition::HoldBackForWriterLocked(const PendingWrite& write) {
  const std::shared_ptr<Replica>& leader = replicas_.leader();
  if (waking_leader_.lock() != leader) {
    waking_leader_ = leader;
    leader->services().writer.Post([self = shared_from_this()] {
      const Lock lock(self->mutex_);
      self->waking_leader_.reset();
      self->TellWatchers(/*all=*/true);
    });
  }
  return HoldBackLocked(write.request.acks, write.watcher);
}

}  // namespace inlog::internal
