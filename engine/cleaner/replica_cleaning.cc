#include "cleaner/replica_cleaning.h"

#include <algorithm>

#include "base/check.h"
#include "base/formatted.h"
#include "broker/broker_services.h"
#include "broker/healing.h"
#include "cleaner/segment_compactor.h"
#include "log/log_start_file.h"
#include "log/lookup.h"

namespace inlog::internal {
namespace {

void ReportCleaned(const Replica& replica, std::string_view what) {
  const LogContext& log = replica.context();
  log.reporter.Report(
      {Event::Kind::kCleaned, log.name,
       Formatted("%s on broker %d %s", log.name.ToString(), replica.broker(), what)});
}

// When the segment was written, if a timestamp in the future hides its age. For any other segment
// the file's time is not trusted: tools that copy files can reset it, and records would expire
// early.
absl::StatusOr<std::optional<int64_t>> WriteTimeIfAhead(const LogContents& log,
                                                        const std::shared_ptr<Segment>& segment) {
  INLOG_ASSIGN_OR_RETURN(const int64_t max_timestamp_ms, MaxTimestamp(log, segment));
  const int64_t now_ms = log.context().env.scheduler->WallTimeMs();
  if (max_timestamp_ms <= now_ms) return std::nullopt;
  // A write through a mapping may not update the file's time. Trimming the reserved blocks does.
  File& file = segment->file();
  const bool is_trimmed = file.Size().value_or(0) == segment->extent().size_bytes;
  return is_trimmed ? std::min(now_ms, file.ModifiedMs().value_or(now_ms)) : now_ms;
}

// One pass of compaction over one replica. It maps the keys of the dirty range, and then rewrites
// the segments one group at a time. It relies on Proceed to notice that the log has changed
// meanwhile.
class Compaction {
 public:
  Compaction(Partition& partition, const std::shared_ptr<Replica>& replica,
             const CompactionRequest& request)
      : partition_(partition),
        replica_(replica),
        request_(request),
        log_(replica->contents()),
        config_(partition.config()),
        rule_{log_->context().env.scheduler->WallTimeMs(), config_.delete_retention_ms,
              partition.CompactedEnd()},
        before_(log_->compaction()) {}

  absl::StatusOr<bool> Run() {
    INLOG_RETURN_IF_ERROR(
        IsUrgent() ? replica_->Roll()
                   : RollIfOlder(*replica_, rule_.now_ms - config_.max_compaction_lag_ms));
    INLOG_ASSIGN_OR_RETURN(const std::optional<OffsetRange> dirty, FindDirty());
    if (!dirty) return false;
    log_->transactions().ForgetAborted(std::min(rule_.floor, before_.end));
    // Compact only below the recovery point: a record must be durable before the record that it
    // supersedes is removed.
    INLOG_RETURN_IF_ERROR(replica_->services().checkpointer.Checkpoint({replica_}));
    Scheduler& scheduler = *log_->context().env.scheduler;
    KeyMap keys(*dirty, request_.memory_bytes, {scheduler.Random(), scheduler.Random()});
    INLOG_RETURN_IF_ERROR(MapKeys(std::max(dirty->start, partition_.start_offset()), keys));
    INLOG_CHECK(keys.end() <= dirty->end);
    if (keys.end() < dirty->end) log_->context().env.RarePath("key map full");

    SegmentCompactor compactor(keys, rule_, aborted_, [this] { return Proceed(); });
    for (Offset next = first_; next < keys.end();) {
      INLOG_ASSIGN_OR_RETURN(next, RewriteSome(compactor, next, keys.end()));
    }
    INLOG_ASSIGN_OR_RETURN(const Mutex::Guard editing, replica_->BeginEditing());
    INLOG_RETURN_IF_ERROR(Proceed());
    log_->set_compaction(compactor.progress());
    INLOG_RETURN_IF_ERROR(replica_->services().checkpointer.Checkpoint({replica_}));
    ReportCleaned(*replica_, Formatted("was compacted up to offset %d", keys.end()));
    return true;
  }

 private:
  // Fails if the pass must stop. A truncation replaces the log, and healing lowers the log's
  // compaction progress.
  absl::Status Proceed() const {
    INLOG_RETURN_IF_ERROR(replica_->status());
    if (replica_->contents() == log_ && log_->heals() == heals_) return absl::OkStatus();
    return Error(Reason::kClosed, "the log changed while it was being compacted");
  }

  // The offsets whose keys have not yet been used to remove earlier records. Nullopt if no pass is
  // due.
  absl::StatusOr<std::optional<OffsetRange>> FindDirty() {
    INLOG_ASSIGN_OR_RETURN(const std::vector<SegmentInfo> segments,
                           DescribeSegments(*log_, partition_.start_offset(), true));
    first_ = segments.front().offsets.start;
    OffsetRange dirty{std::max(before_.end, first_), first_};
    int64_t all_bytes = 0;
    int64_t dirty_bytes = 0;
    const Offset stable = std::min(partition_.high_watermark(), log_->transactions().FirstOpen());
    bool overdue = false;
    for (const SegmentInfo& segment : std::span(segments).first(segments.size() - 1)) {
      const bool young = config_.min_compaction_lag_ms > 0 &&
                         rule_.now_ms - config_.min_compaction_lag_ms < segment.max_timestamp_ms;
      const bool is_dirty = segment.offsets.end > dirty.start;
      if (segment.offsets.end > stable || (young && is_dirty)) break;
      dirty.end = segment.offsets.end;
      all_bytes += segment.size_bytes;
      dirty_bytes += is_dirty ? segment.size_bytes : 0;
      overdue |= is_dirty && rule_.now_ms - config_.max_compaction_lag_ms >=
                                 std::min(FirstTimestamp(log_->Find(segment.offsets.start).holder),
                                          segment.max_timestamp_ms);
    }
    const bool tombstone_due = before_.tombstone >= first_ && before_.tombstone < rule_.floor &&
                               before_.horizon_ms <= rule_.now_ms;
    const bool worthwhile = static_cast<double>(dirty_bytes) >=
                            config_.min_dirty_ratio * static_cast<double>(all_bytes);
    const bool has_work = dirty.start < dirty.end && (IsUrgent() || overdue || worthwhile);
    if (dirty.start > dirty.end || !(has_work || tombstone_due)) return std::nullopt;
    return dirty;
  }

  // When the budget is nearly used up, the dirty ratio can no longer grow enough to trigger a pass.
  bool IsUrgent() const {
    const std::shared_ptr<DiskBudget>& budget = log_->context().env.disk->budget;
    return request_.thorough || (budget != nullptr && budget->IsTight());
  }

  absl::Status MapKeys(Offset start, KeyMap& keys) {
    RecordSink sink{.aborted = &aborted_};
    for (Cursor cursor(log_, start); cursor.offset() < keys.end();) {
      INLOG_RETURN_IF_ERROR(Proceed());
      sink.records_left = 256;
      sink.bytes_left = int64_t{1} << 20;
      sink.views.clear();
      sink.owners.clear();
      INLOG_RETURN_IF_ERROR(cursor.Read(keys.end(), {}, sink));
      if (!keys.Add(sink.views)) break;
    }
    return absl::OkStatus();
  }

  // Compacts as many segments as fit into one, starting with the segment at `base`. Returns the
  // base of the next segment.
  absl::StatusOr<Offset> RewriteSome(SegmentCompactor& compactor, Offset base, Offset limit) {
    INLOG_ASSIGN_OR_RETURN(const Mutex::Guard editing, replica_->BeginEditing());
    INLOG_RETURN_IF_ERROR(Proceed());
    // Retention may have removed the segment meanwhile.
    const std::vector<std::shared_ptr<Segment>> segments = log_->Segments(base);
    if (segments.front()->base() != base) return segments.front()->base();

    INLOG_ASSIGN_OR_RETURN(const std::unique_ptr<StagedSegment> staged,
                           StagedSegment::Create(*log_, base));
    const auto size_max = static_cast<uint64_t>(
        std::min(SegmentBytesMax(config_.log, *log_->context().env.disk), int64_t{1} << 30));
    for (size_t i = 0; segments[i]->base() < limit; ++i) {
      // The active segment is never compacted.
      INLOG_CHECK(i + 1 < segments.size());
      const Offset end = segments[i + 1]->base();
      const bool fits = staged->size_bytes() + segments[i]->extent().size_bytes <= size_max &&
                        end - base <= INT32_MAX;
      // Merging would give old records the age of the newest.
      const bool expires = config_.HasRetention() && config_.retention.ms >= 0;
      if (i > 0 && (expires || !fits)) break;
      if (i > 0) log_->context().env.RarePath("segments merged");
      INLOG_RETURN_IF_ERROR(compactor.Compact(log_, partition_.start_offset(), end, *staged));
    }
    INLOG_RETURN_IF_ERROR(compactor.FlushGap(*staged));
    INLOG_CHECK(staged->end_offset() > base);
    // If the segment's age comes from its file's time, keep that time. Otherwise each pass would
    // make the segment young again.
    INLOG_ASSIGN_OR_RETURN(const std::optional<int64_t> written_ms,
                           WriteTimeIfAhead(*log_, segments.front()));
    const bool merged = staged->end_offset() > segments[1]->base();
    if (written_ms && !merged) staged->KeepWriteTime(*written_ms);
    INLOG_RETURN_IF_ERROR(InstallStaged(*replica_, {&staged, 1}, staged->end_offset()));
    return staged->end_offset();
  }

  Partition& partition_;
  const std::shared_ptr<Replica>& replica_;
  const CompactionRequest& request_;
  const std::shared_ptr<LogContents> log_;
  const uint64_t heals_ = log_->heals();
  const TopicConfig config_;
  const TombstoneRule rule_;
  const CompactionProgress before_;
  AbortFilter aborted_{log_};
  Offset first_ = 0;
};

}  // namespace

absl::StatusOr<std::vector<SegmentInfo>> DescribeSegments(const LogContents& log, Offset start,
                                                          bool with_timestamps) {
  const std::shared_ptr<Segment> first = log.Find(start).holder;
  const std::vector<std::shared_ptr<Segment>> segments =
      log.Segments(first == nullptr ? start : first->base());
  std::vector<SegmentInfo> described;
  for (size_t i = 0; i < segments.size(); ++i) {
    // Read the extent first, so that the timestamps read afterwards cover all of its records.
    const Segment::Extent extent = segments[i]->extent();
    SegmentInfo& info = described.emplace_back(
        SegmentInfo{{segments[i]->base(),
                     i + 1 < segments.size() ? segments[i + 1]->base() : extent.end_offset},
                    extent.size_bytes});
    if (!with_timestamps) continue;
    INLOG_ASSIGN_OR_RETURN(info.max_timestamp_ms, MaxTimestamp(log, segments[i]));
    INLOG_ASSIGN_OR_RETURN(const std::optional<int64_t> written_ms,
                           WriteTimeIfAhead(log, segments[i]));
    info.max_timestamp_ms = written_ms.value_or(info.max_timestamp_ms);
    if (info.max_timestamp_ms < 0 && info.size_bytes > 0)
      info.modified_ms = segments[i]->file().ModifiedMs().value_or(INT64_MAX);
  }
  return described;
}

absl::Status RollIfOlder(Replica& replica, int64_t timestamp_ms) {
  if (timestamp_ms < 0) return absl::OkStatus();
  const std::shared_ptr<Segment> last = replica.contents()->Find(INT64_MAX).holder;
  if (last->extent().size_bytes == 0) return absl::OkStatus();
  int64_t first_ms = FirstTimestamp(last);
  // If the first timestamp was in the future, the recovery point has the time of the first write
  // instead.
  const RecoveryPoint synced = replica.synced();
  if (synced.segment_base == last->base() && synced.segment_bytes > 0)
    first_ms = std::min(first_ms, synced.first_timestamp_ms);
  return first_ms <= timestamp_ms ? replica.Roll() : absl::OkStatus();
}

absl::Status DropSegmentsBelow(const std::shared_ptr<Replica>& replica, Offset start) {
  const auto first_kept = [&] {
    const LogContents::Neighbours around = replica->contents()->Find(start);
    return (around.holder != nullptr ? around.holder : around.next)->base();
  };
  // If every record goes, roll first: the name of the empty segment preserves the next offset.
  if (replica->end() <= start && first_kept() < replica->end())
    INLOG_RETURN_IF_ERROR(replica->Roll());
  if (replica->contents()->Find(first_kept() - 1).holder == nullptr) return absl::OkStatus();

  INLOG_ASSIGN_OR_RETURN(const Mutex::Guard editing, replica->BeginEditing());
  INLOG_RETURN_IF_ERROR(replica->status());
  const std::shared_ptr<LogContents> log = replica->contents();
  const Offset kept = first_kept();
  // Store the new start in the recovery point first. Otherwise, after a crash, recovery would
  // report the dropped segments as missing.
  log->set_start_offset(kept);
  INLOG_RETURN_IF_ERROR(replica->services().checkpointer.Checkpoint({replica}));
  log->context().env.RarePath("segments dropped");
  std::vector<Offset> bases;
  {
    INLOG_ASSIGN_OR_RETURN(const Mutex::Guard paused, replica->services().checkpointer.Pause());
    INLOG_ASSIGN_OR_RETURN(
        bases, log->ReplaceSegments({0, kept}, [] { return std::shared_ptr<Segment>(); }));
  }
  log->transactions().ForgetAborted(kept);
  for (const Offset base : bases) {
    INLOG_RETURN_IF_ERROR(
        Segment::RemoveFiles(*log->context().env.disk, log->context().directory, base));
  }
  ReportCleaned(*replica, Formatted("had its segments before offset %d deleted", kept));
  return absl::OkStatus();
}

absl::Status StoreLogStart(const std::shared_ptr<Replica>& replica, Offset start) {
  const auto is_due = [&]() -> absl::StatusOr<bool> {
    // A start at the base of a segment needs no file, because the first segment's name gives it.
    const std::shared_ptr<Segment> holder = replica->contents()->Find(start).holder;
    if (holder == nullptr || holder->base() == start || replica->end() < start) return false;
    const LogContext& context = replica->context();
    INLOG_ASSIGN_OR_RETURN(const Offset stored, ReadLogStart(*context.env.disk, context.directory));
    return stored != start;
  };
  // Check first without BeginEditing, whose guard compaction can hold for a long time.
  if (!is_due().value_or(true)) return absl::OkStatus();
  INLOG_ASSIGN_OR_RETURN(const Mutex::Guard editing, replica->BeginEditing());
  INLOG_RETURN_IF_ERROR(replica->status());
  INLOG_ASSIGN_OR_RETURN(const bool due, is_due());
  if (!due) return absl::OkStatus();
  // Sync first. If a power cut lost offsets below the stored start, new records would reuse them
  // and count as deleted.
  INLOG_RETURN_IF_ERROR(replica->Sync());
  const LogContext& context = replica->context();
  return replica->health().FailUnlessFull(
      WriteLogStart(*context.env.disk, context.directory, start));
}

absl::StatusOr<bool> Compact(Partition& partition, const std::shared_ptr<Replica>& replica,
                             const CompactionRequest& request) {
  for (std::optional<OffsetRange> last;;) {
    absl::StatusOr<bool> compacted = Compaction(partition, replica, request).Run();
    const std::optional<OffsetRange> damaged = UnreadableRange(compacted.status());
    // The same damage twice means a batch that has a valid checksum but does not decode. No other
    // replica can repair that.
    if (!damaged || damaged == std::exchange(last, damaged)) return compacted;
    if (damaged->end <= partition.start_offset()) return false;
    Offset offset = damaged->start;
    absl::Status unhealed;
    INLOG_RETURN_IF_ERROR(
        ScrubSome(partition, replica, offset, size_t{1} << 20, unhealed).status());
    INLOG_RETURN_IF_ERROR(unhealed);
  }
}

}  // namespace inlog::internal
