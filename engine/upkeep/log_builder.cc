#include "upkeep/log_builder.h"

#include "log/recovery.h"

namespace inlog::internal {

Mark EmptyMark(Offset start) {
  Mark mark{.start_offset = start, .end_offset = start, .segment_base = start};
  EpochTable().Describe(mark);
  return mark;
}

absl::StatusOr<LogBuilder> LogBuilder::Create(const LogContext& context, LogConfig config,
                                              Offset start) {
  // Large writes gain nothing from a mapping.
  config.durability = Durability::kPowerLoss;
  INLOG_ASSIGN_OR_RETURN(std::unique_ptr<Log> log,
                         OpenLog(context, {.config = config, .mark = EmptyMark(start)}));
  return LogBuilder(std::move(log));
}

absl::Status LogBuilder::Append(std::string_view batches) {
  constexpr uint64_t kWriteOutBytes = uint64_t{16} << 20;
  // Until a checkpoint, index entries wait in memory.
  constexpr uint64_t kCheckpointBytes = uint64_t{512} << 20;
  INLOG_RETURN_IF_ERROR(log_->AppendCopy(batches));
  unwritten_bytes_ += batches.size();
  unindexed_bytes_ += batches.size();
  if (unwritten_bytes_ >= kWriteOutBytes) {
    unwritten_bytes_ = 0;
    log_->active_segment()->file().StartSync();
  }
  return unindexed_bytes_ >= kCheckpointBytes ? Checkpoint().status() : absl::OkStatus();
}

void LogBuilder::Rest() {
  log_->Rest();
  if (std::exchange(unwritten_bytes_, 0) > 0) log_->active_segment()->file().StartSync();
}

absl::StatusOr<Mark> LogBuilder::Checkpoint() {
  unindexed_bytes_ = 0;
  const SyncPlan plan = log_->PlanSync();
  INLOG_RETURN_IF_ERROR(plan.Run(contents().context()));
  log_->FinishSync(plan);
  return log_->Checkpoint(plan.mark);
}

absl::StatusOr<Mark> LogBuilder::Finish() {
  log_->StopAppending();
  absl::StatusOr<Mark> mark = Checkpoint();
  log_->CloseFiles();
  return mark;
}

}  // namespace inlog::internal
