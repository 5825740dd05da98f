#include "broker/replica_fetcher.h"

#include <algorithm>

#include "absl/cleanup/cleanup.h"
#include "base/check.h"
#include "broker/broker_services.h"
#include "broker/healing.h"

namespace inlog::internal {
namespace {

// Returns whether the cleaner may still make room for a copy that failed, and asks it to do so.
bool AwaitsRoom(const PartitionContext& context, const absl::Status& failure) {
  DiskBudget* const budget = context.env.disk->budget.get();
  if (budget == nullptr || ReasonOf(failure) != Reason::kDiskFull || budget->Admits(1))
    return false;
  if (budget->Want(1)) context.controller.RequestCleaning();
  return !budget->exhausted;
}

}  // namespace

ReplicaFetcher::ReplicaFetcher(std::weak_ptr<Partition> partition, const Partition::Source& leader,
                               std::shared_ptr<Replica> replica, LeaderEpoch epoch)
    : partition_(std::move(partition)),
      leader_(leader.replica),
      replica_(std::move(replica)),
      epoch_(epoch),
      cursor_(leader.contents, replica_->end()) {}

void ReplicaFetcher::Schedule(absl::Duration delay) {
  // A weak pointer, so that copying stops when the partition drops this fetcher.
  auto job = [weak = weak_from_this()] {
    if (const std::shared_ptr<ReplicaFetcher> self = weak.lock()) self->Run();
  };
  Worker& copier = replica_->services().fetchers;
  if (delay == absl::ZeroDuration()) {
    copier.Post(std::move(job));
  } else {
    copier.PostAt(replica_->context().env.scheduler->Now() + delay, std::move(job));
  }
}

absl::Duration ReplicaFetcher::LinkDelay() const {
  const Env& env = replica_->context().env;
  return env.link_delay ? env.link_delay(leader_->broker(), replica_->broker())
                        : absl::ZeroDuration();
}

absl::Status ReplicaFetcher::Append(std::string_view batches) {
  return replica_->AppendInEpoch(epoch_, [&](Log& log) {
    // The fetch thread and CopyIfIdle can both bring the same batch.
    const bool is_next = BatchView(batches.data()).base_offset() == log.end_offset();
    return is_next ? log.AppendCopy(batches) : absl::OkStatus();
  });
}

void ReplicaFetcher::CopyIfIdle(std::string_view batch) {
  if (replica_->end() != BatchView(batch.data()).base_offset() ||
      LinkDelay() != absl::ZeroDuration() || replica_->services().writer.is_late() ||
      replica_->is_busy())
    return;
  const DirectDiskCalls direct(replica_->health().disk_watch());
  // The fetch thread tries again, and handles the error.
  Append(batch).IgnoreError();
}

void ReplicaFetcher::Run() {
  const std::shared_ptr<Partition> partition = partition_.lock();
  if (partition == nullptr || !replica_->status().ok()) return;
  const auto retry = [&] {
    back_off_ = std::clamp(2 * back_off_, absl::Milliseconds(10), absl::Seconds(1));
    Schedule(back_off_);
  };
  const absl::Duration delay = LinkDelay();
  if (delay == absl::InfiniteDuration()) return retry();
  if (delay > absl::ZeroDuration() && !std::exchange(link_crossed_, true)) return Schedule(delay);
  link_crossed_ = false;

  requested_ = false;
  INLOG_DCHECK(leader_->broker() != replica_->broker());
  const DirectDiskCalls direct(replica_->health().disk_watch());
  const absl::Status copied = CopySome(*partition);
  if (replica_->config().durability == Durability::kPowerLoss) replica_->RequestSync();
  partition->NoteProgress();
  if (copied.ok()) {
    back_off_ = absl::ZeroDuration();
    // Queue again, so that the other partitions are copied in between.
    if (replica_->end() < leader_->end()) RequestCopy();
    return;
  }
  cursor_ = Cursor(cursor_.log(), replica_->end());
  if (IsShortage(copied) && !AwaitsRoom(partition->context(), copied))
    partition->reporter().ReportRetry(copied);
  if (!requested_.exchange(true)) retry();
}

absl::Status ReplicaFetcher::CopySome(Partition& partition) {
  constexpr size_t kTurnBytes = size_t{1} << 20;
  thread_local std::string batches;
  const absl::Cleanup empty = [] {
    batches.clear();
    if (batches.capacity() > 4 * kTurnBytes) batches.shrink_to_fit();
  };
  if (const Offset end = replica_->end(); cursor_.offset() != end)
    cursor_ = Cursor(cursor_.log(), end);
  const auto copy = [&](Cursor& cursor, Offset limit) {
    return cursor.CopyBatches(limit, kTurnBytes, batches);
  };
  // This thread also copies from other leaders, so it does not wait for a slow disk. It retries
  // later.
  const absl::Status read = ReadBriefly(partition, leader_, cursor_, leader_->end(), copy);
  // Otherwise each partition that waits for its next turn would keep a batch in memory.
  cursor_.Release();
  if (!batches.empty()) return Append(batches);

  // These offsets have been deleted, or no running replica can read them. The follower gets the
  // same hole as the leader.
  const std::optional<OffsetRange> lost = UnreadableRange(read);
  if (!lost) return read;
  const auto leave_hole = [&](Log& log) { return log.SkipTo(lost->end, *cursor_.log()); };
  INLOG_RETURN_IF_ERROR(replica_->AppendInEpoch(epoch_, leave_hole));
  cursor_ = Cursor(cursor_.log(), lost->end);
  // If the hole were past the recovery point, recovery would mistake it for a torn write.
  return replica_->services().checkpointer.Checkpoint({replica_});
}

}  // namespace inlog::internal
