#include "log/recovery.h"

#include <algorithm>
#include <deque>

#include "base/check.h"
#include "env/files.h"
#include "log/batch_scanner.h"
#include "log/file_names.h"
#include "log/identity.h"
#include "log/lookup.h"
#include "log/staged_segment.h"
#include "log/stale_recovery_point.h"
#include "log/torn_tail.h"

namespace inlog::internal {
namespace {

// Positions are 31 bits, so a longer file is not all data.
absl::StatusOr<uint32_t> DataSizeMax(Segment& segment) {
  INLOG_ASSIGN_OR_RETURN(const uint64_t size, segment.file().Size());
  return static_cast<uint32_t>(std::min<uint64_t>(size, INT32_MAX));
}

RecoveryPoint NoRecoveryPoint() { return {.epochs_checksum = EpochTable().Checksum()}; }

class Recovery {
 public:
  Recovery(const LogContext& context, const RecoveryOptions& options)
      : context_(context),
        options_(options),
        disk_(*context.env.disk),
        clock_(*context.env.scheduler),
        contents_(std::make_shared<LogContents>(context)),
        recovery_point_(options.recovery_point.value_or(NoRecoveryPoint())) {}

  absl::StatusOr<RecoveredLog> Run() {
    contents_->set_index_interval_bytes(options_.config.index_interval_bytes);
    INLOG_RETURN_IF_ERROR(ListFiles());
    INLOG_RETURN_IF_ERROR(CheckIdentity());
    INLOG_RETURN_IF_ERROR(CompleteReplacements());
    INLOG_RETURN_IF_ERROR(NoticeLostRecoveryPoint());
    if (RecoveryPointIsLost() && !bases_.empty()) {
      recovery_point_.start_offset = recovery_point_.end_offset = recovery_point_.segment_base =
          bases_.front();
    }
    contents_->set_start_offset(recovery_point_.start_offset);
    contents_->set_compaction(recovery_point_.compaction);
    for (; !bases_.empty() && bases_.front() < recovery_point_.start_offset; bases_.pop_front()) {
      INLOG_RETURN_IF_ERROR(Segment::RemoveFiles(disk_, context_.directory, bases_.front()));
    }
    while (!bases_.empty() && bases_.front() < recovery_point_.segment_base) {
      INLOG_RETURN_IF_ERROR(AdoptWhole(recovery_point_.segment_base));
    }
    INLOG_ASSIGN_OR_RETURN(SegmentWriter writer, ResumeAtRecoveryPoint());
    INLOG_RETURN_IF_ERROR(LoadEpochs());
    TransactionFiles transaction_files;
    INLOG_RETURN_IF_ERROR(transaction_files.Load(*contents_, recovery_point_, abort_indexed_));
    if (transaction_files.needs_storing()) unsynced_.active = writer.segment();
    INLOG_RETURN_IF_ERROR(RecoverTail(writer));
    // An earlier recovery may have removed files, and been killed before it synced the directory.
    unsynced_.directory |= !options_.stopped_cleanly;
    return RecoveredLog{contents_,
                        std::move(writer),
                        recovery_point_,
                        std::move(unsynced_),
                        std::move(stored_epochs_),
                        std::move(transaction_files),
                        damage_};
  }

 private:
  bool RecoveryPointIsLost() const { return recovery_point_is_lost_; }

  // RecoveryPointFile cannot always tell that it was shortened, or replaced by an older copy. So
  // this looks for evidence in the log's own files.
  absl::Status NoticeLostRecoveryPoint() {
    if (options_.recovery_point) {
      INLOG_ASSIGN_OR_RETURN(recovery_point_is_lost_,
                             IsStaleRecoveryPoint(context_, recovery_point_, bases_));
      if (!recovery_point_is_lost_) return absl::OkStatus();
      recovery_point_ = NoRecoveryPoint();
      context_.Report(Event::Kind::kRebuilt,
                      "its recovery point was out of date, so it was read in full");
    }
    if (recovery_point_is_lost_ || bases_.empty() || bases_.front() == 0) return absl::OkStatus();
    // Only a checkpoint stores epochs. So if there are any, the log had a recovery point when its
    // first segment was dropped.
    INLOG_ASSIGN_OR_RETURN(const std::string epochs, ReadFile(kEpochsFileName));
    recovery_point_is_lost_ = EpochTable::Parse(epochs).value_or(EpochTable()).last() != kNoEpoch;
    return absl::OkStatus();
  }

  absl::Status ListFiles() {
    INLOG_RETURN_IF_ERROR(disk_.CreateDirectory(context_.directory));
    INLOG_ASSIGN_OR_RETURN(const std::vector<DirectoryEntry> entries,
                           disk_.List(context_.directory));
    for (const DirectoryEntry& entry : entries) {
      if (const auto base = ParseSegmentName(entry.name, kLogSuffix)) bases_.push_back(*base);
      if (entry.name.ends_with(kStagedSuffix) ||
          (entry.name.ends_with(kKeyIndexSuffix) && !options_.config.key_index)) {
        INLOG_RETURN_IF_ERROR(disk_.Remove(JoinPath(context_.directory, entry.name)));
      }
      if (const auto base = ParseSegmentName(entry.name, kOffsetIndexSuffix))
        indexed_.push_back(*base);
      if (const auto base = ParseSegmentName(entry.name, kAbortIndexSuffix))
        abort_indexed_.push_back(*base);
      if (const auto base = ParseSegmentName(entry.name, kReplacingSuffix))
        replacing_.push_back(*base);
    }
    return absl::OkStatus();
  }

  absl::Status CompleteReplacements() {
    if (replacing_.empty()) return absl::OkStatus();
    for (const Offset base : replacing_) {
      INLOG_RETURN_IF_ERROR(
          CompleteReplacement(context_, base, options_.config.index_interval_bytes));
    }
    bases_.clear();
    indexed_.clear();
    abort_indexed_.clear();
    return ListFiles();
  }

  // Empty if the file is missing.
  absl::StatusOr<std::string> ReadFile(std::string_view name) {
    return ReadIfPresent(disk_, JoinPath(context_.directory, name));
  }

  absl::Status CheckIdentity() {
    const std::string path = JoinPath(context_.directory, kIdentityFileName);
    const std::string expected = std::string(kIdentityPrefix) + context_.topic_id.ToString();
    INLOG_ASSIGN_OR_RETURN(const std::string found, ReadFile(kIdentityFileName));
    if (found == expected && options_.recovery_point) return absl::OkStatus();
    if (!IsSameButForDamage(ParseIdentity(found).value_or(context_.topic_id), context_.topic_id)) {
      return Error(Reason::kCorruption, "%s: %s names another topic than %s, so it was left alone",
                   context_.name.ToString(), path, context_.topic_id.ToString());
    }
    // Without a recovery point, the file may never have been synced. It is rewritten in place, so
    // that a crash cannot destroy a good copy.
    unsynced_.identity = true;
    INLOG_ASSIGN_OR_RETURN(const auto file, disk_.Open(path, OpenMode::kCreateIfMissing));
    INLOG_RETURN_IF_ERROR(file->Write(0, expected));
    return found.size() > expected.size() ? file->Truncate(expected.size()) : absl::OkStatus();
  }

  absl::StatusOr<std::shared_ptr<Segment>> TakeSegment() {
    INLOG_CHECK(!bases_.empty());
    const Offset base = bases_.front();
    bases_.pop_front();
    return Segment::Open(disk_, context_.directory, base, OpenMode::kExisting);
  }

  bool LacksIndex(const Segment& segment) const {
    return !std::binary_search(indexed_.begin(), indexed_.end(), segment.base());
  }

  // Adds the first remaining segment to the log without scanning it. The segment ends where the
  // next one begins, or at `end_max` if that is lower.
  absl::Status AdoptWhole(Offset end_max) {
    INLOG_ASSIGN_OR_RETURN(const std::shared_ptr<Segment> segment, TakeSegment());
    INLOG_ASSIGN_OR_RETURN(const uint32_t size, DataSizeMax(*segment));
    const Offset end = bases_.empty() ? end_max : std::min(bases_.front(), end_max);
    segment->Publish({size, std::min(end, segment->base() + INT32_MAX)});
    contents_->AddSegment(segment);
    if (size == 0) return absl::OkStatus();
    if (LacksIndex(*segment) || segment->offsets().was_torn() || segment->times().was_torn())
      return RebuildIndexes(*contents_, segment);
    if (segment->times().was_empty() && size > options_.config.index_interval_bytes) {
      // The index is right if no batch has a timestamp, as when compaction has emptied them all.
      INLOG_ASSIGN_OR_RETURN(const IndexEntry greatest, FindGreatestTimestamp(*contents_, segment));
      if (greatest.key != kNoTimestamp) return RebuildIndexes(*contents_, segment);
    }
    return absl::OkStatus();
  }

  absl::StatusOr<SegmentWriter> ResumeAtRecoveryPoint() {
    const std::string path =
        SegmentPath(context_.directory, recovery_point_.segment_base, kLogSuffix);
    const bool exists = !bases_.empty() && bases_.front() == recovery_point_.segment_base;
    uint64_t size = 0;
    if (exists) {
      INLOG_ASSIGN_OR_RETURN(const auto file, disk_.Open(path, OpenMode::kExisting));
      INLOG_ASSIGN_OR_RETURN(size, file->Size());
    }
    if (size < recovery_point_.segment_bytes) {
      ReportLoss(path, size);
      return StartAfter(recovery_point_.end_offset);
    }
    if (!exists) return StartSegment(recovery_point_.segment_base);

    INLOG_ASSIGN_OR_RETURN(const std::shared_ptr<Segment> segment, TakeSegment());
    contents_->AddSegment(segment);
    INLOG_ASSIGN_OR_RETURN(SegmentWriter writer,
                           SegmentWriter::Resume(segment, recovery_point_, clock_));
    if (recovery_point_.segment_bytes > 0 && LacksIndex(*segment)) {
      INLOG_RETURN_IF_ERROR(RebuildIndexes(*contents_, segment));
      return SegmentWriter::Resume(segment, recovery_point_, clock_);
    }
    return writer;
  }

  void ReportLoss(const std::string& path, uint64_t size) {
    context_.env.RarePath("synced segment shortened");
    damage_.Update(WithUnreadableRange(
        Error(Reason::kCorruption,
              "%s: records before offset %d are lost: %s has %d of the %d bytes that were synced",
              context_.name.ToString(), recovery_point_.end_offset, path, size,
              recovery_point_.segment_bytes),
        context_.name, {recovery_point_.segment_base, recovery_point_.end_offset}));
  }

  // Leaves the segments below `end` as they are, so that no lost offset is used again.
  absl::StatusOr<SegmentWriter> StartAfter(Offset end) {
    const auto later = std::lower_bound(bases_.begin(), bases_.end(), end);
    const Offset base = later == bases_.end() ? end : *later;
    while (!bases_.empty() && bases_.front() < base) INLOG_RETURN_IF_ERROR(AdoptWhole(base));
    INLOG_ASSIGN_OR_RETURN(SegmentWriter writer, StartSegment(base));
    unsynced_.active = writer.segment();
    return writer;
  }

  // Opens or creates the segment at `base`, to be scanned from its start.
  absl::StatusOr<SegmentWriter> StartSegment(Offset base) {
    if (!bases_.empty() && bases_.front() == base) bases_.pop_front();
    INLOG_ASSIGN_OR_RETURN(
        const std::shared_ptr<Segment> segment,
        Segment::Open(disk_, context_.directory, base, OpenMode::kCreateIfMissing));
    unsynced_.directory = true;
    contents_->AddSegment(segment);
    return SegmentWriter::Resume(segment, {.end_offset = base}, clock_);
  }

  absl::Status LoadEpochs() {
    INLOG_ASSIGN_OR_RETURN(const std::string text, ReadFile(kEpochsFileName));
    stored_epochs_ = EpochTable::Parse(text);
    EpochTable epochs = stored_epochs_.value_or(EpochTable());
    epochs.DropFrom(recovery_point_.end_offset);
    if (epochs.Checksum() != recovery_point_.epochs_checksum) return RebuildEpochs();
    contents_->SetEpochs(epochs);
    if (options_.recovery_point && stored_epochs_) return absl::OkStatus();
    // This write is not synced. The first checkpoint with records replaces the file durably.
    stored_epochs_ = epochs;
    const std::string path = JoinPath(context_.directory, kEpochsFileName);
    return WriteWholeFile(disk_, path, epochs.Serialize()).status();
  }

  absl::Status RebuildEpochs() {
    context_.env.RarePath("epochs rebuilt");
    for (const std::shared_ptr<Segment>& segment : contents_->Segments()) {
      BatchScanner scanner(segment, {0, segment->base()});
      INLOG_RETURN_IF_ERROR(ForEachSoundBatch(scanner, [&](BatchView batch, uint32_t /*position*/) {
        if (batch.leader_epoch() >= recovery_point_.last_epoch) return;
        contents_->AddEpoch(batch.leader_epoch(), batch.base_offset());
      }));
    }
    contents_->AddEpoch(recovery_point_.last_epoch, recovery_point_.last_epoch_start);
    context_.Report(Event::Kind::kRebuilt, "rebuilt leader-epoch-checkpoint");
    unsynced_.active = contents_->Segments().back();
    return absl::OkStatus();
  }

  absl::Status RecoverTail(SegmentWriter& writer) {
    epoch_ = contents_->Epochs().last();
    while (true) {
      INLOG_RETURN_IF_ERROR(RecoverSegment(writer));
      if (bases_.empty()) break;
      const bool follows = bases_.front() == writer.end_offset();
      if (!follows && !(RecoveryPointIsLost() && bases_.front() > writer.end_offset())) break;
      INLOG_RETURN_IF_ERROR(RollTo(bases_.front(), writer));
    }
    if (!bases_.empty()) INLOG_RETURN_IF_ERROR(CutLaterSegments(writer));
    return ends_in_damage_ ? RollTo(writer.end_offset(), writer) : absl::OkStatus();
  }

  absl::Status RollTo(Offset base, SegmentWriter& writer) {
    writer.Finish();
    unsynced_.finished.push_back(writer.segment());
    ends_in_damage_ = false;
    INLOG_ASSIGN_OR_RETURN(writer, StartSegment(base));
    return absl::OkStatus();
  }

  absl::Status CutLaterSegments(const SegmentWriter& writer) {
    context_.env.RarePath("later segments cut");
    while (!bases_.empty()) {
      INLOG_ASSIGN_OR_RETURN(const std::shared_ptr<Segment> segment, TakeSegment());
      INLOG_RETURN_IF_ERROR(KeepAside(context_, *segment, 0, segment->base()));
      INLOG_RETURN_IF_ERROR(Segment::RemoveFiles(disk_, context_.directory, segment->base()));
    }
    unsynced_.active = writer.segment();
    unsynced_.directory = true;
    return absl::OkStatus();
  }

  // Adopts the sound batches past the writer's end, and cuts what follows them.
  absl::Status RecoverSegment(SegmentWriter& writer) {
    const std::shared_ptr<Segment> segment = writer.segment();
    const uint32_t from = writer.size_bytes();
    const Offset synced_end =
        std::min({options_.synced_end, bases_.empty() ? INT64_MAX : bases_.front(),
                  segment->base() + INT32_MAX});
    INLOG_ASSIGN_OR_RETURN(const uint32_t size, DataSizeMax(*segment));
    if (size == from && writer.end_offset() >= synced_end) return absl::OkStatus();
    unsynced_.active = segment;
    INLOG_RETURN_IF_ERROR(AdoptBatches(writer, size, synced_end));
    if (writer.size_bytes() > from) context_.env.RarePath("batches past the recovery point");
    INLOG_RETURN_IF_ERROR(Rewrite(segment->file(), from, writer.size_bytes()));
    if (writer.end_offset() < synced_end)
      INLOG_RETURN_IF_ERROR(KeepDamagedEnd(writer, size, synced_end));
    INLOG_RETURN_IF_ERROR(KeepAside(context_, *segment, writer.size_bytes(), writer.end_offset()));
    return segment->Trim();
  }

  // Keeps the damaged bytes in the segment, so that repair can examine them. Their offsets are not
  // used again.
  absl::Status KeepDamagedEnd(SegmentWriter& writer, uint32_t size, Offset synced_end) {
    Segment& segment = *writer.segment();
    damage_.Update(context_.Damage({writer.end_offset(), synced_end}, segment.path(),
                                   "batches that were synced are bad or missing"));
    INLOG_ASSIGN_OR_RETURN(const uint64_t content,
                           EndOfContent(segment.file(), writer.size_bytes()));
    // The last byte of most batches is a zero: their last record's number of headers.
    const uint64_t end = content == writer.size_bytes() ? content : content + 1;
    writer.Skip({static_cast<uint32_t>(std::min<uint64_t>(end, size)), synced_end});
    ends_in_damage_ = true;
    return absl::OkStatus();
  }

  absl::Status AdoptBatches(SegmentWriter& writer, uint32_t size, Offset synced_end) {
    // Open the file again with all its bytes published, so that the scanner can check them.
    INLOG_ASSIGN_OR_RETURN(
        const std::shared_ptr<Segment> whole,
        Segment::Open(disk_, context_.directory, writer.segment()->base(), OpenMode::kExisting));
    const Offset end_max = whole->base() + INT32_MAX;
    whole->Publish({size, end_max});
    BatchScanner scanner(whole, {writer.size_bytes(), writer.end_offset()});
    while (!scanner.AtEnd()) {
      const BatchPlace place = scanner.place();
      BatchView batch;
      const absl::Status read = scanner.Next(batch);
      if (!read.ok() && ReasonOf(read) != Reason::kCorruption) return read;
      if (read.ok() && batch.leader_epoch() >= std::max(epoch_, 0) &&
          batch.leader_epoch() <= options_.epoch_max && batch.end_offset() <= end_max) {
        if (batch.leader_epoch() > epoch_) contents_->AddEpoch(batch.leader_epoch(), place.offset);
        epoch_ = batch.leader_epoch();
        if (batch.has(kTransactionalBit)) contents_->transactions().Note(batch);
        writer.Add(batch.size(), batch.end_offset(), batch.max_timestamp_ms(), options_.config);
        continue;
      }
      if (!RecoveryPointIsLost() && place.offset >= synced_end) break;
      // The search for the next sound batch needs to know where the data ends and the zeros start.
      if (place.offset < synced_end) {
        INLOG_ASSIGN_OR_RETURN(const std::optional<uint32_t> end,
                               FindEndOfBatch(whole->file(), place.position, size, synced_end));
        if (end) whole->Publish({*end, synced_end});
      }
      scanner.MoveTo(place);
      INLOG_ASSIGN_OR_RETURN(const OffsetRange range, scanner.SkipDamage());
      if (scanner.AtEnd()) break;
      whole->Publish({size, end_max});
      damage_.Update(context_.Damage(range, whole->path(), "a bad batch has sound ones after it"));
      writer.Skip({scanner.place().position, range.end});
    }
    return absl::OkStatus();
  }

  const LogContext& context_;
  const RecoveryOptions& options_;
  Disk& disk_;
  Scheduler& clock_;
  const std::shared_ptr<LogContents> contents_;
  RecoveryPoint recovery_point_;
  std::deque<Offset> bases_;  // The segments that recovery has not yet handled.
  std::vector<Offset> indexed_;
  std::vector<Offset> abort_indexed_;
  std::vector<Offset> replacing_;
  LeaderEpoch epoch_ = kNoEpoch;
  bool recovery_point_is_lost_ = !options_.recovery_point && options_.recovery_point_may_be_lost;
  // The last segment so far ends in damage, so no batch can be appended to it.
  bool ends_in_damage_ = false;
  absl::Status damage_;
  SyncPlan unsynced_;
  std::optional<EpochTable> stored_epochs_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Log>> OpenLog(const LogContext& context,
                                             const RecoveryOptions& options) {
  INLOG_ASSIGN_OR_RETURN(RecoveredLog recovered, Recovery(context, options).Run());
  return std::make_unique<Log>(std::move(recovered), options.config);
}

}  // namespace inlog::internal
