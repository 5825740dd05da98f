// The writing side of one replica's files.
#pragma once

#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "base/errors.h"
#include "format/batch.h"
#include "log/log_config.h"
#include "log/log_contents.h"
#include "log/recovery_point.h"
#include "log/segment_writer.h"
#include "log/transaction_files.h"

namespace inlog::internal {

// What must be synced for a log to be durable up to `recovery_point`. It is planned under the
// owner's lock and run outside it.
struct SyncPlan {
  absl::Status Run(const LogContext& context) const;

  // Segments that nothing appends to any more. They are trimmed first.
  std::vector<std::shared_ptr<Segment>> finished;
  std::shared_ptr<Segment> active;
  bool directory = false;
  // partition.metadata, and the directory's own entry.
  bool identity = false;
  RecoveryPoint recovery_point;
};

// The batches past a log's durable end, where a copy of them would do in place of a sync.
struct LogTail {
  std::shared_ptr<Segment> segment;
  uint32_t position = 0;
  RecoveryPoint end;

  uint32_t size_bytes() const { return end.segment_bytes - position; }
};

// What recovery found, for Log to go on from.
struct RecoveredLog {
  std::shared_ptr<LogContents> contents;
  SegmentWriter writer;
  // All that is stored is covered by `recovery_point` or by `unsynced`.
  RecoveryPoint recovery_point;
  SyncPlan unsynced;
  // What leader-epoch-checkpoint is known to hold.
  std::optional<EpochTable> stored_epochs;
  TransactionFiles transaction_files;
  // The first that recovery came upon.
  absl::Status damage;
};

// The owner serializes all calls but those that say otherwise. None of those waits or syncs.
class Log {
 public:
  Log(RecoveredLog recovered, const LogConfig& config);

  // Any thread.
  const std::shared_ptr<LogContents>& contents() const { return contents_; }

  Offset end_offset() const { return writer_.end_offset(); }
  // As of the last sync that finished, without the checksum of the epochs.
  const RecoveryPoint& synced() const { return synced_; }
  // The same, or further if the broker's journal holds more.
  const RecoveryPoint& durable() const {
    return journaled_.end_offset > synced_.end_offset ? journaled_ : synced_;
  }
  LeaderEpoch last_epoch() const { return last_epoch_; }
  // The first damage that recovery came upon.
  const absl::Status& damage() const { return damage_; }
  void Configure(const LogConfig& config);
  const LogConfig& config() const { return config_; }

  // Appends a batch that `encode(char*)` builds in place, sealed. An error that is not
  // MayBeWritten() left the log as it was; after one that is, nothing more may be appended.
  template <typename Encode>
  absl::Status Append(const BatchShape& shape, LeaderEpoch epoch, Encode encode) {
    INLOG_RETURN_IF_ERROR(MakeRoom(shape.size, shape.count, shape.max_timestamp_ms));
    Appender& appender = writer_.appender(config_, disk_);
    INLOG_ASSIGN_OR_RETURN(char* const batch, appender.Claim(shape.size));
    // A reader that keeps up has these lines. They are asked for at once, not one after another.
    __builtin_prefetch(writer_.segment()->extent_address(), 1);
    for (size_t line = 0; line < 256; line += 64)
      __builtin_prefetch(reinterpret_cast<void*>(reinterpret_cast<uintptr_t>(batch) + line), 1);
    PlaceBatch(batch, end_offset(), epoch);
    encode(batch);
    INLOG_RETURN_IF_ERROR(appender.Commit(shape.size));
    if ((shape.attributes & kTransactionalBit) != 0) [[unlikely]]
      contents_->transactions().NoteData(shape.producer, end_offset());
    Publish(shape.size, shape.count, shape.max_timestamp_ms, epoch);
    return absl::OkStatus();
  }
  // The same for a batch that is already sealed.
  absl::Status Append(std::span<char> sealed, LeaderEpoch epoch);

  // The same for whole batches, end to end, that already have their places in this log.
  absl::Status AppendCopy(std::string_view batches);
  // For recovery: one such batch, which the log has held before. It reserves nothing, so neither
  // the budget nor the room that is kept for the metadata can refuse it.
  absl::Status Restore(BatchView batch);
  // Starts a new segment, unless the last one is empty.
  absl::Status Roll() { return RollTo(end_offset()); }
  // Goes on at `end`, past offsets that will read as damage. `other` is a log that has seen them.
  absl::Status SkipTo(Offset end, const LogContents& other);

  // Gives up what only a busy log needs.
  void Rest() { writer_.Rest(); }
  // After this the next sync leaves the files as Kafka's tools expect them.
  void StopAppending();

  bool NeedsSync() const;
  // One sync at a time: plan, run the plan, and finish it if that succeeded.
  SyncPlan PlanSync();
  void FinishSync(const SyncPlan& plan);
  // The plan did not fail, but could not be run to its end.
  void PostponeSync(const SyncPlan& plan);
  const std::shared_ptr<Segment>& active_segment() const { return writer_.segment(); }
  // Nothing if no batch awaits a sync, or if more than the active segment's bytes do.
  std::optional<LogTail> Tail() const;
  void NoteJournaled(const LogTail& tail) { journaled_ = tail.end; }

  // Makes the indexes and the epoch table durable as far as `synced`, and returns the mark that may
  // then be stored. Syncs. Needs no lock, but only one thread may be in it.
  absl::StatusOr<RecoveryPoint> Checkpoint(RecoveryPoint synced);

  // Any thread.
  void CloseFiles();

 private:
  absl::Status MakeRoom(size_t size, int64_t offsets, int64_t max_timestamp_ms) {
    return IsFullFor(size, offsets, max_timestamp_ms) ? Roll() : absl::OkStatus();
  }
  bool IsFullFor(size_t size, int64_t offsets, int64_t max_timestamp_ms) const {
    return writer_.IsFullFor(size, offsets, max_timestamp_ms, SegmentBytesMax(config_, disk_),
                             config_.segment_ms);
  }
  absl::Status RollTo(Offset base);
  void Publish(BatchView batch);
  void Publish(size_t size, int64_t offsets, int64_t max_timestamp_ms, LeaderEpoch epoch) {
    if (epoch != last_epoch_) [[unlikely]]
      contents_->AddEpoch(last_epoch_ = epoch, end_offset());
    writer_.Add(size, end_offset() + offsets, max_timestamp_ms, config_);
  }

  const std::shared_ptr<LogContents> contents_;
  const absl::Status damage_;
  const Disk& disk_ = *contents_->context().env.disk;
  LogConfig config_;
  SegmentWriter writer_;
  LeaderEpoch last_epoch_;
  RecoveryPoint synced_;
  SyncPlan unsynced_;
  // What recovery did to the files is durable.
  bool settled_;
  RecoveryPoint journaled_;

  // Checkpoint's own.
  Offset checkpointed_base_;
  std::optional<EpochTable> stored_epochs_;
  TransactionFiles transaction_files_;
};

}  // namespace inlog::internal
