#include "ops/log_builder.h"

#include "base/check.h"
#include "format/batch_filter.h"
#include "log/cursor.h"
#include "log/recovery.h"
#include "log/staged_segment.h"

namespace inlog::internal {
namespace {

// Writes `segment` again, without its records before `start`.
absl::Status RewriteFrom(const std::shared_ptr<LogContents>& log, const Segment& segment,
                         Offset start) {
  const Offset end = segment.extent().end_offset;
  INLOG_ASSIGN_OR_RETURN(const std::unique_ptr<StagedSegment> staged,
                         StagedSegment::Create(*log, segment.base()));
  std::string batches;
  for (Cursor cursor(log, segment.base()); cursor.offset() < end; batches.clear()) {
    INLOG_RETURN_IF_ERROR(cursor.CopyBatches(end, size_t{256} << 10, batches));
    for (const BatchView batch : EachBatch(batches)) {
      std::string rest;
      if (batch.end_offset() <= start) {
        rest = EmptyBatch({batch.base_offset(), batch.end_offset()}, batch.leader_epoch());
      } else if (batch.base_offset() < start) {
        INLOG_ASSIGN_OR_RETURN(rest, WithoutRecordsBefore(batch, start));
      }
      INLOG_RETURN_IF_ERROR(staged->Append(rest.empty() ? batch.bytes() : rest));
    }
  }
  INLOG_RETURN_IF_ERROR(staged->Finish());
  return staged->Install(log->Find(segment.base()).next->base());
}

}  // namespace

RecoveryPoint EmptyRecoveryPoint(Offset start) {
  RecoveryPoint recovery_point{.start_offset = start, .end_offset = start, .segment_base = start};
  EpochTable().Describe(recovery_point);
  return recovery_point;
}

absl::StatusOr<LogBuilder> LogBuilder::Create(const LogContext& context, LogConfig config,
                                              Offset start) {
  // Large writes gain nothing from a mapping.
  config.durability = Durability::kPowerLoss;
  INLOG_ASSIGN_OR_RETURN(
      std::unique_ptr<Log> log,
      OpenLog(context, {.config = config, .recovery_point = EmptyRecoveryPoint(start)}));
  return LogBuilder(std::move(log));
}

absl::Status LogBuilder::Append(std::string_view batches) {
  constexpr uint64_t kWriteOutBytes = uint64_t{16} << 20;
  INLOG_RETURN_IF_ERROR(log_->AppendCopy(batches));
  unwritten_bytes_ += batches.size();
  if (unwritten_bytes_ >= kWriteOutBytes) {
    unwritten_bytes_ = 0;
    log_->active_segment()->file().StartSync();
  }
  return NoteUnindexed(batches.size());
}

absl::Status LogBuilder::AppendSegment(const std::string& path, Offset end,
                                       absl::FunctionRef<absl::Status(Log::NoteBatch)> read) {
  INLOG_RETURN_IF_ERROR(log_->AppendSegment(path, end, read));
  return NoteUnindexed(contents().Find(end - 1).holder->extent().size_bytes);
}

absl::Status LogBuilder::NoteUnindexed(uint64_t bytes) {
  // Index entries stay in memory until a checkpoint.
  constexpr uint64_t kCheckpointBytes = uint64_t{512} << 20;
  unindexed_bytes_ += bytes;
  return unindexed_bytes_ >= kCheckpointBytes ? Checkpoint().status() : absl::OkStatus();
}

absl::Status LogBuilder::EraseBefore(Offset start) {
  INLOG_CHECK(start <= end_offset());
  const std::shared_ptr<LogContents>& log = log_->contents();
  // Only a segment that is sealed and synced can be replaced or removed.
  if (log->Find(start).next == nullptr) INLOG_RETURN_IF_ERROR(log_->Roll());
  INLOG_RETURN_IF_ERROR(Checkpoint().status());
  const std::shared_ptr<Segment> first = log->Find(start).holder;
  if (first == nullptr) return absl::OkStatus();
  log->set_start_offset(first->base());
  INLOG_ASSIGN_OR_RETURN(
      const std::vector<Offset> dropped,
      log->ReplaceSegments({0, first->base()}, [] { return std::shared_ptr<Segment>(); }));
  const LogContext& context = log->context();
  for (const Offset base : dropped)
    INLOG_RETURN_IF_ERROR(Segment::RemoveFiles(*context.env.disk, context.directory, base));
  if (first->base() < start) return RewriteFrom(log, *first, start);
  return context.env.disk->SyncDirectory(context.directory);
}

void LogBuilder::Rest() {
  log_->Rest();
  if (std::exchange(unwritten_bytes_, 0) > 0) log_->active_segment()->file().StartSync();
}

absl::StatusOr<RecoveryPoint> LogBuilder::Checkpoint() {
  unindexed_bytes_ = 0;
  const SyncPlan plan = log_->PlanSync();
  INLOG_RETURN_IF_ERROR(plan.Run(contents().context()));
  log_->FinishSync(plan);
  return log_->Checkpoint(plan.recovery_point);
}

absl::StatusOr<RecoveryPoint> LogBuilder::Finish() {
  log_->StopAppending();
  absl::StatusOr<RecoveryPoint> recovery_point = Checkpoint();
  log_->CloseFiles();
  return recovery_point;
}

}  // namespace inlog::internal
