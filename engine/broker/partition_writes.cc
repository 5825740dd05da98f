// Appending to a partition's leader, and deciding what became of a batch.
#include <algorithm>

#include "base/check.h"
#include "broker/partition_admission.h"
#include "broker/pending_write.h"

namespace inlog::internal {

template <typename Function>
Partition::AppendResult Partition::AppendUnderLock(const WriteRequest& request,
                                                   const std::shared_ptr<Watcher>& watcher,
                                                   const BatchShape& shape, Function append) {
  INLOG_DCHECK(!has_peers_ && writing_ == nullptr);
  return IfAdmittedLocked(request, watcher, shape, [&](Replica& leader) {
    AssumeHeld(mutex_);
    const LeaderEpoch epoch = replicas_.state().leader_epoch;
    const Offset base = leader.end();
    // A spinning reader holds this cache line. Fetch it while the batch is being encoded.
    __builtin_prefetch(&high_watermark_, 1);
    const absl::Status appended = leader.AppendLocked([&](Log& log) { return append(log, epoch); });
    return ConcludeAppend(appended, base, request.acks, watcher, shape);
  });
}

[[gnu::flatten]] absl::StatusOr<std::optional<AppendInfo>> Partition::Append(
    std::span<const Record> records, const WriteRequest& request,
    const std::shared_ptr<Watcher>& watcher) {
  INLOG_DCHECK(request.key_check == nullptr);
  const auto append = [&](auto batch) -> absl::StatusOr<std::optional<AppendInfo>> {
    const Lock lock(mutex_);
    // Read the clock under the lock, so that these times do not go back within a partition.
    const int64_t now_ms = scheduler_.WallTimeMs();
    BatchShape shape = MeasureBatch(batch, now_ms);
    if (shape.size > kBatchBytesMax) [[unlikely]]
      return BatchTooLarge();
    if (request.transaction != nullptr) shape.JoinTransaction(request.transaction->stamp());
    if (config_.log_append_time) shape.UseLogAppendTime(now_ms);
    if (has_peers_) [[unlikely]]
      return AppendRecordsWithPeers(batch, now_ms, shape, request, watcher);
    return AppendUnderLock(request, watcher, shape, [&](Log& log, LeaderEpoch epoch) {
      return log.Append(shape, epoch, [&](char* at) { EncodeBatch(batch, now_ms, shape, at); });
    });
  };
  // When the compiler knows that there is one record, it removes the loops and the deltas.
  return records.size() == 1 ? append(records.first<1>()) : append(records);
}

absl::StatusOr<std::optional<AppendInfo>> Partition::Append(
    BatchBuilder& batch, const WriteRequest& request, const std::shared_ptr<Watcher>& watcher) {
  if (request.transaction != nullptr) batch.shape().JoinTransaction(request.transaction->stamp());
  const std::span<char> sealed = batch.Seal();
  const Lock lock(mutex_);
  if (config_.log_append_time) {
    batch.shape().UseLogAppendTime(scheduler_.WallTimeMs());
    batch.Seal();
  }
  if (has_peers_) {
    const auto write = std::make_shared<PendingWrite>(std::string(sealed.data(), sealed.size()),
                                                      batch.shape(), request, watcher);
    write->caller_blocks = request.key_check != nullptr;
    return AppendWithPeers(write);
  }
  return IfKeyUnchangedLocked(request.key_check, [&] {
    AssumeHeld(mutex_);
    return AppendUnderLock(request, watcher, batch.shape(),
                           [&](Log& log, LeaderEpoch epoch) { return log.Append(sealed, epoch); });
  });
}

absl::StatusOr<std::optional<AppendInfo>> Partition::EndTransaction(
    ProducerStamp stamp, Outcome outcome, const std::shared_ptr<Watcher>& watcher) {
  const Lock lock(mutex_);
  if (!IsWritingLocked() && LacksOpenLocked(stamp)) return LastAppendLocked();
  // Readers are waiting for the marker, so it is written even over the budget or with too few
  // replicas.
  static const WriteRequest kRequest{.acks = Acks::kLeader};
  std::string marker = MarkerBatch(stamp, outcome, scheduler_.WallTimeMs());
  const BatchShape shape{
      .size = marker.size(), .count = 1, .attributes = BatchView(marker.data()).attributes()};
  if (has_peers_) {
    const auto write = std::make_shared<PendingWrite>(std::move(marker), shape, kRequest, watcher);
    write->ended_transaction = stamp;
    return AppendWithPeers(write);
  }
  return AppendUnderLock(kRequest, watcher, shape,
                         [&](Log& log, LeaderEpoch epoch) { return log.Append(marker, epoch); });
}

bool Partition::LacksOpenLocked(ProducerStamp stamp) const {
  return replicas_.leader() != nullptr && contents_->transactions().OpenOf(stamp.id) != stamp;
}

[[gnu::noinline]] absl::StatusOr<bool> Partition::EnlistLocked(TransactionalWriter& transaction) {
  INLOG_RETURN_IF_ERROR(transaction.Enlist(*this));
  const ProducerStamp stamp = transaction.stamp();
  return replicas_.leader() != nullptr &&
         contents_->transactions().OpenOf(stamp.id).value_or(stamp) != stamp;
}

[[gnu::noinline]] absl::StatusOr<bool> Partition::CheckBudgetLocked(DiskBudget& budget,
                                                                    size_t bytes) {
  const auto needed = static_cast<int64_t>(bytes * replicas_.members().size());
  if (budget.Admits(needed)) {
    if (config_.drops_oldest && budget.exhausted) budget.exhausted = false;
    return false;
  }
  env_.RarePath("over budget");
  // No records are dropped for a write that could never fit. Any other write waits until the
  // cleaner has tried to make room, in this topic or another.
  const bool could_fit = needed <= budget.limit_bytes() / 2;
  if (could_fit && budget.Want(needed)) context_.controller.RequestCleaning();
  if (could_fit && !budget.exhausted) return true;
  return WithContext(budget.Refusal(), "cannot write to " + name_.ToString());
}

[[gnu::noinline]] absl::StatusOr<std::optional<AppendInfo>> Partition::HoldBackLocked(
    Acks acks, const std::shared_ptr<Watcher>& watcher) {
  INLOG_RETURN_IF_ERROR(write_refusal_);
  INLOG_RETURN_IF_ERROR(UnavailableLocked(acks));
  env_.RarePath("write held back");
  WatchLocked(std::numeric_limits<Offset>::max(), AckLevelOf(acks), watcher);
  return std::nullopt;
}

absl::Status Partition::UnavailableLocked(Acks acks) const {
  INLOG_RETURN_IF_ERROR(closed_);
  INLOG_RETURN_IF_ERROR(stall_);
  if (replicas_.state().leader == kNoBroker) return OfflineLocked();
  size_t running = 0;
  absl::Status failure;
  for (const ReplicaSet::Member& member : replicas_.members()) {
    if (member.replica == nullptr) continue;
    const absl::Status status = member.replica->health().failure();
    if (ReasonOf(status) == Reason::kKilled) return status;
    running += status.ok() ? 1U : 0U;
    failure.Update(status);
  }
  if (running == 0) return failure.ok() ? OfflineLocked() : failure;
  const size_t needed = config_.MinInSync(replicas_.state().replicas.size());
  if (acks == Acks::kLeader || running >= needed) return absl::OkStatus();
  return Error(Reason::kNotEnoughReplicas,
               "%s has %d of its replicas running, and min.insync.replicas is %d", name_.ToString(),
               running, needed);
}

absl::Status Partition::ExplainTimeout() const {
  const Lock lock(mutex_);
  if (replicas_.HasQuorum(config_))
    return Error(Reason::kTimedOut, "timed out writing to %s", name_.ToString());
  return Error(Reason::kNotEnoughReplicas,
               "timed out: %s has %d of its replicas in sync, and min.insync.replicas is %d",
               name_.ToString(), replicas_.state().in_sync.size(),
               config_.MinInSync(replicas_.state().replicas.size()));
}

[[gnu::noinline]] bool Partition::SurvivesLocked(const AppendInfo& written) const {
  if (written.epoch == replicas_.state().leader_epoch) return true;
  const Offset end = LeaderEndLocked();
  return written.offsets.end <= end &&
         contents_->EpochAt(written.offsets.end - 1).epoch == written.epoch;
}

Offset Partition::EndLocked(AckLevel level) const {
  if (level == AckLevel::kAll) [[likely]]
    return high_watermark();
  if (level == AckLevel::kStable) return stable_offset();
  const Replica* const leader = replicas_.leader().get();
  if (level == AckLevel::kLeader)
    return leader == nullptr ? high_watermark() : leader->SafeEnd(config_.log.durability);
  if (leader == nullptr || !replicas_.HasQuorum(config_)) return -1;
  return std::min(high_watermark(), replicas_.SafeEnd(Durability::kPowerLoss));
}

absl::StatusOr<Partition::AckState> Partition::CheckAck(const AppendInfo& written, AckLevel level,
                                                        const std::shared_ptr<Watcher>& watcher) {
  const Lock lock(mutex_);
  if (!SurvivesLocked(written)) {
    env_.RarePath("write lost in failover");
    return AckState::kLost;
  }
  if (EndLocked(level) >= written.offsets.end) return AckState::kAcknowledged;
  INLOG_RETURN_IF_ERROR(
      WithMayBeWritten(UnavailableLocked(level == AckLevel::kLeader ? Acks::kLeader : Acks::kAll)));
  WatchLocked(written.offsets.end - 1, level, watcher);
  return AckState::kPending;
}

void Partition::AdvanceLocked() {
  INLOG_DCHECK(replicas_.leader() != nullptr);
  Offset watermark = high_watermark_.load(std::memory_order_relaxed);
  if (replicas_.HasQuorum(config_))
    watermark = std::max(watermark, replicas_.SafeEnd(config_.log.durability));
  high_watermark_.store(watermark, std::memory_order_release);
  // The stable offset need not wait until a marker is safe, because the transaction's decision is
  // already stored.
  stable_offset_.store(std::min(watermark, first_open_), std::memory_order_release);
}

std::optional<AppendInfo> Partition::LastAppend() const {
  const Lock lock(mutex_);
  return replicas_.leader() == nullptr ? std::nullopt : std::optional(LastAppendLocked());
}

AppendInfo Partition::LastAppendLocked() const {
  const Offset end = replicas_.leader()->end();
  return {{end, end}, contents_->EpochAt(end - 1).epoch};
}

std::shared_ptr<Replica> Partition::LeaderToSync(const AppendInfo& written, AckLevel level) const {
  const Lock lock(mutex_);
  const std::shared_ptr<Replica>& leader = replicas_.leader();
  const Durability durability =
      level == AckLevel::kSynced ? Durability::kPowerLoss : config_.log.durability;
  return leader != nullptr && leader->SafeEnd(durability) < written.offsets.end ? leader : nullptr;
}

void Partition::RequestSynced(Offset end, bool but_leader) {
  const Lock lock(mutex_);
  sync_goal_ = std::max(sync_goal_, end);
  RequestSyncsLocked(but_leader ? replicas_.leader().get() : nullptr);
}

LeaderEpoch Partition::leader_epoch() const {
  const Lock lock(mutex_);
  return replicas_.state().leader_epoch;
}

}  // namespace inlog::internal
