#include "log/log.h"

#include <algorithm>
#include <atomic>
#include <tuple>
#include <utility>

#include "base/check.h"
#include "common/worker.h"
#include "env/files.h"
#include "log/file_names.h"

namespace inlog::internal {
namespace {

// Calls `sync` for each segment, until one call fails. A writer can roll segments faster than one
// thread can sync them, so helper threads share a long list, and the disk gets many syncs at once.
absl::Status SyncEach(Scheduler& scheduler, const std::vector<std::shared_ptr<Segment>>& segments,
                      absl::FunctionRef<absl::Status(Segment&)> sync) {
  if (segments.empty()) return absl::OkStatus();
  std::vector<absl::Status> outcomes(segments.size());
  std::atomic<bool> failed{false};
  const size_t helpers = std::min<size_t>(segments.size() / 32, 15);
  ShareOut(scheduler, helpers, segments.size(), [&](size_t index) {
    if (!failed) outcomes[index] = sync(*segments[index]);
    if (!outcomes[index].ok()) failed = true;
  });
  // The caller retries after a shortage, so a shortage must not hide a sync that failed.
  return *std::ranges::max_element(outcomes, {}, [](const absl::Status& outcome) {
    return std::tuple(!outcome.ok(), !IsShortage(outcome),
                      ReasonOf(outcome) != Reason::kOutOfResources);
  });
}

}  // namespace

absl::Status SyncPlan::Run(const LogContext& context) const {
  Disk& disk = *context.env.disk;
  INLOG_RETURN_IF_ERROR(SyncEach(*context.env.scheduler, finished, [](Segment& segment) {
    INLOG_RETURN_IF_ERROR(segment.Trim());
    return segment.file().Sync();
  }));
  if (active != nullptr) INLOG_RETURN_IF_ERROR(active->file().Sync());
  if (identity) {
    const std::string path = JoinPath(context.directory, kIdentityFileName);
    INLOG_ASSIGN_OR_RETURN(const std::unique_ptr<File> file, disk.Open(path, OpenMode::kExisting));
    INLOG_RETURN_IF_ERROR(file->Sync());
    INLOG_RETURN_IF_ERROR(disk.SyncDirectory(ParentOf(context.directory)));
  }
  if (directory || identity) INLOG_RETURN_IF_ERROR(disk.SyncDirectory(context.directory));
  return absl::OkStatus();
}

Log::Log(RecoveredLog recovered, const LogConfig& config)
    : contents_(std::move(recovered.contents)),
      damage_(std::move(recovered.damage)),
      config_(config),
      writer_(std::move(recovered.writer)),
      last_epoch_(contents_->Epochs().last()),
      synced_(recovered.recovery_point),
      unsynced_(std::move(recovered.unsynced)),
      settled_(!NeedsSync() && !unsynced_.directory && !unsynced_.identity),
      checkpointed_base_(recovered.recovery_point.segment_base),
      stored_epochs_(std::move(recovered.stored_epochs)),
      transaction_files_(std::move(recovered.transaction_files)) {}

void Log::Configure(const LogConfig& config) {
  config_ = config;
  contents_->set_index_interval_bytes(config.index_interval_bytes);
  writer_.Rest();
}

absl::Status Log::Append(std::span<char> sealed, LeaderEpoch epoch) {
  const BatchView batch(sealed.data());
  INLOG_DCHECK(batch.size() == sealed.size());
  const int64_t offsets = int64_t{batch.last_offset_delta()} + 1;
  INLOG_RETURN_IF_ERROR(MakeRoom(sealed.size(), offsets, batch.max_timestamp_ms()));
  PlaceBatch(sealed.data(), end_offset(), epoch);
  INLOG_RETURN_IF_ERROR(writer_.appender(config_, disk_).Append(batch.bytes()));
  Publish(batch);
  return absl::OkStatus();
}

absl::Status Log::AppendCopy(std::string_view batches) {
  while (!batches.empty()) {
    const BatchView first(batches.data());
    INLOG_CHECK(first.base_offset() == end_offset());
    INLOG_RETURN_IF_ERROR(
        MakeRoom(first.size(), first.end_offset() - end_offset(), first.max_timestamp_ms()));
    // One write takes as many batches as fit in the segment.
    size_t size = first.size();
    while (size < batches.size() && writer_.size_bytes() > 0) {
      const BatchView next(batches.data() + size);
      if (IsFullFor(size + next.size(), next.end_offset() - end_offset(), next.max_timestamp_ms()))
        break;
      size += next.size();
    }
    INLOG_RETURN_IF_ERROR(writer_.appender(config_, disk_).Append(batches.substr(0, size)));
    for (const BatchView batch : EachBatch(batches.substr(0, size))) Publish(batch);
    batches.remove_prefix(size);
  }
  return absl::OkStatus();
}

absl::Status Log::Restore(BatchView batch) {
  INLOG_CHECK(batch.base_offset() == end_offset());
  const int64_t offsets = batch.end_offset() - end_offset();
  INLOG_RETURN_IF_ERROR(MakeRoom(batch.size(), offsets, batch.max_timestamp_ms()));
  INLOG_RETURN_IF_ERROR(writer_.segment()->file().Write(writer_.size_bytes(), batch.bytes()));
  Publish(batch);
  return absl::OkStatus();
}

absl::Status Log::AppendSegment(const std::string& path, Offset end,
                                absl::FunctionRef<absl::Status(NoteBatch)> read) {
  const Offset base = end_offset();
  INLOG_CHECK(end > base);
  // The file replaces an empty segment that is already sealed, and needs no trim and no sync.
  INLOG_RETURN_IF_ERROR(Roll());
  INLOG_RETURN_IF_ERROR(RollTo(end));
  unsynced_.finished.pop_back();
  const LogContext& context = contents_->context();
  Disk& disk = *context.env.disk;
  std::shared_ptr<Segment> segment;
  const auto swap = [&]() -> absl::StatusOr<std::shared_ptr<Segment>> {
    INLOG_RETURN_IF_ERROR(disk.Rename(path, SegmentPath(context.directory, base, kLogSuffix)));
    INLOG_ASSIGN_OR_RETURN(segment,
                           Segment::Open(disk, context.directory, base, OpenMode::kExisting));
    return segment;
  };
  INLOG_RETURN_IF_ERROR(contents_->ReplaceSegments({base, end}, swap).status());

  SegmentWriter active = std::exchange(writer_, SegmentWriter(segment, *context.env.scheduler));
  INLOG_RETURN_IF_ERROR(read([this](BatchView batch) { Publish(batch); }));
  INLOG_CHECK(end_offset() == end);
  writer_.Finish();
  writer_ = std::move(active);
  return absl::OkStatus();
}

void Log::Publish(BatchView batch) {
  if (batch.has(kTransactionalBit)) contents_->transactions().Note(batch);
  Publish(batch.size(), batch.end_offset() - end_offset(), batch.max_timestamp_ms(),
          batch.leader_epoch());
}

absl::Status Log::SkipTo(Offset end, const LogContents& other) {
  const OffsetRange hole{end_offset(), end};
  INLOG_RETURN_IF_ERROR(RollTo(end));
  contents_->transactions().NoteHole(hole, other.transactions());
  EpochTable epochs = other.Epochs();
  epochs.DropFrom(end);
  last_epoch_ = epochs.last();
  contents_->SetEpochs(std::move(epochs));
  return absl::OkStatus();
}

absl::Status Log::RollTo(Offset base) {
  if (base == writer_.segment()->base()) return absl::OkStatus();
  const LogContext& context = contents_->context();
  INLOG_ASSIGN_OR_RETURN(
      std::shared_ptr<Segment> segment,
      Segment::Open(*context.env.disk, context.directory, base, OpenMode::kReplace));
  context.env.RarePath("segment rolled");
  writer_.Finish();
  unsynced_.finished.push_back(writer_.segment());
  unsynced_.directory = true;
  writer_ = SegmentWriter(segment, *context.env.scheduler);
  contents_->AddSegment(std::move(segment));
  return absl::OkStatus();
}

void Log::StopAppending() {
  writer_.Finish();
  if (writer_.has_appended()) unsynced_.finished.push_back(writer_.segment());
}

bool Log::NeedsSync() const {
  return end_offset() != synced_.end_offset || !unsynced_.finished.empty() ||
         unsynced_.active != nullptr;
}

SyncPlan Log::PlanSync() {
  SyncPlan plan = std::exchange(unsynced_, {});
  const bool covered = !plan.finished.empty() && plan.finished.back() == writer_.segment();
  plan.active = covered ? nullptr : writer_.segment();
  writer_.Describe(plan.recovery_point);
  return plan;
}

void Log::FinishSync(const SyncPlan& plan) {
  synced_ = plan.recovery_point;
  settled_ = true;
}

std::optional<LogTail> Log::Tail() const {
  // The journal never starts at offset 0. Otherwise its entry could be replayed into a new, empty
  // replica that has replaced this one.
  if (!settled_ || synced_.segment_base != writer_.segment()->base() || synced_.end_offset == 0)
    return std::nullopt;
  // A log with no new batches may be about to be truncated. Its old end must not be recorded for
  // the shorter log.
  if (durable().end_offset == end_offset()) return std::nullopt;
  LogTail tail{writer_.segment(), durable().segment_bytes, {}};
  writer_.Describe(tail.end);
  return tail;
}

void Log::PostponeSync(const SyncPlan& plan) {
  unsynced_.finished.insert(unsynced_.finished.begin(), plan.finished.begin(), plan.finished.end());
  unsynced_.active = writer_.segment();
  unsynced_.directory |= plan.directory;
  unsynced_.identity |= plan.identity;
}

absl::StatusOr<RecoveryPoint> Log::Checkpoint(RecoveryPoint synced) {
  // If the disk is full, the derived files are written later. The checkpoint must still succeed,
  // because freeing space needs a new recovery point.
  std::atomic<bool> indexed{true};
  const auto sync_indexes = [&](Segment& segment) {
    INLOG_RETURN_IF_ERROR(segment.CheckFile());
    for (Index* index : {&segment.offsets(), &segment.times()}) {
      const absl::Status flushed = index->Flush();
      if (!flushed.ok()) indexed = false;
      if (ReasonOf(flushed) != Reason::kDiskFull) INLOG_RETURN_IF_ERROR(flushed);
      INLOG_RETURN_IF_ERROR(index->Sync());
    }
    return absl::OkStatus();
  };
  const LogContext& context = contents_->context();
  INLOG_RETURN_IF_ERROR(
      SyncEach(*context.env.scheduler, contents_->Segments(checkpointed_base_), sync_indexes));
  if (indexed) checkpointed_base_ = synced.segment_base;
  synced.start_offset = std::min(contents_->start_offset(), synced.segment_base);
  synced.compaction = contents_->compaction();
  INLOG_RETURN_IF_ERROR(transaction_files_.Store(*contents_, synced));

  EpochTable epochs = contents_->Epochs();
  epochs.DropFrom(synced.end_offset);
  epochs.Describe(synced);
  if (epochs != stored_epochs_) {
    const absl::Status stored = ReplaceFileDurably(
        *context.env.disk, JoinPath(context.directory, kEpochsFileName), epochs.Serialize());
    if (ReasonOf(stored) != Reason::kDiskFull) INLOG_RETURN_IF_ERROR(stored);
    if (stored.ok()) stored_epochs_ = std::move(epochs);
  }
  return synced;
}

void Log::CloseFiles() {
  contents_->CloseKeyIndex();
  for (const std::shared_ptr<Segment>& segment : contents_->Segments()) segment->Close();
}

}  // namespace inlog::internal
