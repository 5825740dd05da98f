// The writing side of one replica's files.
#pragma once

#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "base/check.h"
#include "base/errors.h"
#include "format/batch.h"
#include "log/log_config.h"
#include "log/log_contents.h"
#include "log/recovery_point.h"
#include "log/segment_writer.h"
#include "log/transaction_files.h"

namespace inlog::internal {

// What must be synced to make a log durable up to `recovery_point`. The plan is made under the lock
// of the log's owner, and is run without that lock.
struct SyncPlan {
  absl::Status Run(const LogContext& context) const;

  // Segments that nothing appends to any more. They are trimmed first.
  std::vector<std::shared_ptr<Segment>> finished;
  std::shared_ptr<Segment> active;
  bool directory = false;
  // Whether to sync partition.metadata, and the directory's entry in its parent.
  bool identity = false;
  RecoveryPoint recovery_point;
};

// The batches past a log's durable end. Copying them to the journal can take the place of a sync of
// the log.
struct LogTail {
  std::shared_ptr<Segment> segment;
  uint32_t position = 0;
  RecoveryPoint end;

  uint32_t size_bytes() const { return end.segment_bytes - position; }
};

// What recovery found. A Log is constructed from it.
struct RecoveredLog {
  std::shared_ptr<LogContents> contents;
  SegmentWriter writer;
  // Every stored batch is covered by `recovery_point` or by `unsynced`.
  RecoveryPoint recovery_point;
  SyncPlan unsynced;
  // What leader-epoch-checkpoint is known to hold.
  std::optional<EpochTable> stored_epochs;
  TransactionFiles transaction_files;
  // The first damage that recovery found.
  absl::Status damage;
};

// Appends batches to one replica's log, rolls its segments, and tracks what must be synced. Readers
// do not use this class: they use contents(). OpenLog in log/recovery.h creates a Log.
//
// A Log has no lock. Its owner must serialize all calls, unless a method says otherwise. The
// serialized calls never wait or sync.
class Log {
 public:
  Log(RecoveredLog recovered, const LogConfig& config);

  // Any thread.
  const std::shared_ptr<LogContents>& contents() const { return contents_; }

  Offset end_offset() const { return writer_.end_offset(); }
  // How far the last finished sync reached. The checksum of the epochs is not filled in.
  const RecoveryPoint& synced() const { return synced_; }
  // Like synced(), but further if the broker's journal holds later batches.
  const RecoveryPoint& durable() const {
    return journaled_.end_offset > synced_.end_offset ? journaled_ : synced_;
  }
  LeaderEpoch last_epoch() const { return last_epoch_; }
  // The first damage that recovery found.
  const absl::Status& damage() const { return damage_; }
  void Configure(const LogConfig& config);
  const LogConfig& config() const { return config_; }

  // Appends a sealed batch that `encode(char*)` builds in place. After an error that is not
  // MayBeWritten(), the log is unchanged. After an error that is, nothing more may be appended.
  template <typename Encode>
  absl::Status Append(const BatchShape& shape, LeaderEpoch epoch, Encode encode) {
    INLOG_DCHECK(shape.count > 0 && shape.size > kBatchHeaderBytes);
    INLOG_RETURN_IF_ERROR(MakeRoom(shape.size, shape.count, shape.max_timestamp_ms));
    Appender& appender = writer_.appender(config_, disk_);
    INLOG_ASSIGN_OR_RETURN(char* const batch, appender.Claim(shape.size));
    // A reader at the end of the log holds these cache lines. Request them together, not one after
    // another.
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
  // Like the Append above, for a batch that is already sealed.
  absl::Status Append(std::span<char> sealed, LeaderEpoch epoch);

  // Like Append, for consecutive whole batches that already have their offsets and epochs. The
  // first must start at end_offset().
  absl::Status AppendCopy(std::string_view batches);
  // For recovery: appends one batch that the log held before, and that starts at end_offset(). It
  // reserves no space, so neither the budget nor the space that is kept for the metadata can refuse
  // it.
  absl::Status Restore(BatchView batch);
  // Appends a whole segment without writing its bytes. The synced file at `path`, in the log's
  // directory, is renamed and is never changed. `read` must call its argument with each of the
  // file's batches, from end_offset() up to `end`. After an error, the log must be discarded.
  using NoteBatch = absl::FunctionRef<void(BatchView)>;
  absl::Status AppendSegment(const std::string& path, Offset end,
                             absl::FunctionRef<absl::Status(NoteBatch)> read);
  // Starts a new segment, unless the last one is empty.
  absl::Status Roll() { return RollTo(end_offset()); }
  // Continues the log at `end`. The skipped offsets will read as damage. `other` is a log that has
  // the epochs and transactions of those offsets.
  absl::Status SkipTo(Offset end, const LogContents& other);

  // Releases the mapping or buffer that only a busy log needs.
  void Rest() { writer_.Rest(); }
  // After this the next sync leaves the files as Kafka's tools expect them.
  void StopAppending();

  bool NeedsSync() const;
  // One sync at a time: call PlanSync, run the plan, and call FinishSync if the plan succeeded.
  SyncPlan PlanSync();
  void FinishSync(const SyncPlan& plan);
  // For a plan that did not fail, but could not be completed. The next plan includes its work.
  void PostponeSync(const SyncPlan& plan);
  const std::shared_ptr<Segment>& active_segment() const { return writer_.segment(); }
  // Nothing if no batch needs a sync, or if more than the active segment's bytes must be synced.
  std::optional<LogTail> Tail() const;
  void NoteJournaled(const LogTail& tail) { journaled_ = tail.end; }

  // Makes the indexes, the transaction files and the epoch table durable as far as `synced`.
  // Returns the recovery point that may then be stored. It syncs, and does not need the owner's
  // lock, but only one thread may call it at a time.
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
  // Whether the changes that recovery made to the files are durable.
  bool settled_;
  RecoveryPoint journaled_;

  // Only Checkpoint uses these.
  Offset checkpointed_base_;
  std::optional<EpochTable> stored_epochs_;
  TransactionFiles transaction_files_;
};

}  // namespace inlog::internal
