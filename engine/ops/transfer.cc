#include "ops/transfer.h"

#include "base/formatted.h"

namespace inlog::internal {

absl::Status Transfer::Append(std::string_view batches) {
  for (const BatchView batch : EachBatch(batches)) {
    if (!batch.has(kControlBit)) report_.records += batch.count();
  }
  report_.bytes += batches.size();
  for (LogBuilder& log : logs_) INLOG_RETURN_IF_ERROR(log.Append(batches));
  return absl::OkStatus();
}

absl::StatusOr<TransferReport> Transfer::Finish(Offset start,
                                                const std::vector<CommitRow>& decided) {
  const LogContents& log = logs_.front().contents();
  for (const TransactionSpan& open : log.transactions().Open()) {
    const bool commits = std::ranges::any_of(decided, [&](const CommitRow& row) {
      return ProducerStamp{row.producer_id, row.producer_epoch} == open.producer;
    });
    std::string marker = MarkerBatch(open.producer, commits ? Outcome::kCommit : Outcome::kAbort,
                                     log.context().env.scheduler->WallTimeMs());
    PlaceBatch(marker.data(), logs_.front().end_offset(), log.Epochs().last());
    INLOG_RETURN_IF_ERROR(Append(marker));
    if (commits) continue;
    report_.notes.push_back(
        Formatted("aborted the transaction that producer %d left open from offset %d",
                  open.producer.id, open.first));
  }
  report_.offsets = {start, logs_.front().end_offset()};
  return report_;
}

}  // namespace inlog::internal
