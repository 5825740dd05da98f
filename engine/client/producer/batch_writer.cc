#include "client/producer/batch_writer.h"

#include "base/check.h"
#include "client/client.h"

namespace inlog::internal {

void BatchWriter::Add(SendBatches batches, Instant deadline) {
  INLOG_DCHECK(empty() || batches.empty() || batches_.back().id < batches.front().id);
  for (SendBatch& batch : batches) batch.deadline = deadline;
  batches_.splice(batches_.end(), batches);
}

absl::Status BatchWriter::Drive(Scheduler& client, const std::shared_ptr<Watcher>& watcher,
                                SendBatches& settled) {
  absl::Status refusal;
  do {
    if (const LeaderEpoch epoch = partition_->leader_epoch();
        std::exchange(epoch_, epoch) != epoch) {
      for (SendBatch& batch : batches_) {
        if (batch.written)
          batch.earlier_tries.push_back(*std::exchange(batch.written, std::nullopt));
      }
    }
    refusal.Update(WriteAll(client, watcher));
    while (!empty() && Settle(batches_.front(), client, watcher)) {
      settled.splice(settled.end(), batches_, batches_.begin());
    }
  } while (!empty() && partition_->leader_epoch() != epoch_);
  return refusal;
}

absl::Status BatchWriter::WriteAll(Scheduler& client, const std::shared_ptr<Watcher>& watcher) {
  absl::Status refusal = client.status();
  if (ReasonOf(refusal) != Reason::kKilled) refusal = absl::OkStatus();
  for (SendBatch& batch : batches_) {
    if (batch.written || !batch.failure.ok()) continue;
    if (refusal.ok()) {
      batch.records.Compress(partition_->CodecFor(compression_));
      const WriteRequest request{.acks = acks_,
                                 .only_in_epoch = epoch_,
                                 .earlier_tries = batch.earlier_tries,
                                 .transaction = batch.transaction.get()};
      const absl::StatusOr<std::optional<AppendInfo>> written =
          partition_->Append(batch.records, request, watcher);
      refusal = written.status();
      batch.written = written.value_or(std::nullopt);
      if (refusal.ok() && !batch.written) {
        if (client.Now() < batch.deadline) break;
        refusal = partition_->ExplainTimeout();
      }
    }
    batch.failure = WithMayBeWritten(refusal, !batch.earlier_tries.empty());
    if (!batch.written || batch.written->acknowledged) continue;
    if (const std::shared_ptr<Replica> leader = partition_->LeaderToSync(*batch.written))
      leader->RequestSync();
  }
  return refusal;
}

bool BatchWriter::Settle(SendBatch& batch, Scheduler& client,
                         const std::shared_ptr<Watcher>& watcher) {
  if (!batch.written) return !batch.failure.ok();
  absl::StatusOr<Partition::AckState> ack_state = Partition::AckState::kAcknowledged;
  if (!batch.written->acknowledged)
    ack_state = partition_->CheckAck(*batch.written, AckLevelOf(acks_), watcher);
  if (!ack_state.ok()) {
    batch.failure = ack_state.status();
  } else if (*ack_state == Partition::AckState::kAcknowledged) {
    batch.failure = Acknowledge(client, kStepAcknowledge);
  } else if (*ack_state == Partition::AckState::kPending && client.Now() >= batch.deadline) {
    batch.failure = WithMayBeWritten(partition_->ExplainTimeout());
  } else {
    return false;
  }
  return true;
}

}  // namespace inlog::internal
