#include "broker/healing.h"

#include <algorithm>

#include "base/check.h"
#include "base/formatted.h"
#include "broker/broker_services.h"

namespace inlog::internal {
namespace {

constexpr size_t kChunkBytes = size_t{256} << 10;

// Tries every replica except the one that `cursor` reads. If none advances `cursor`, returns
// `problem`, narrowed to the offsets that all replicas lack.
absl::Status ReadFromPeers(ReadablePartition& partition, Cursor& cursor, Offset limit,
                           CursorRead read, absl::Status problem) {
  const Offset offset = cursor.offset();
  const std::vector<ReadablePartition::Source> sources = partition.Sources();
  // If the cursor's log is no longer a source, the sources may hold different records at its
  // offsets.
  const auto is_home = [&](const ReadablePartition::Source& source) {
    return source.contents == cursor.log();
  };
  if (std::none_of(sources.begin(), sources.end(), is_home)) return problem;

  std::optional<OffsetRange> lost = UnreadableRange(problem);
  if (lost) limit = std::min(limit, lost->end);
  absl::Status slow_peer;
  for (const ReadablePartition::Source& source : sources) {
    if (is_home(source)) continue;
    Cursor other(source.contents, offset);
    const absl::Status status = read(other, std::min(limit, source.contents->end_offset()));
    if (other.offset() > offset) {
      partition.env().RarePath("read from a peer");
      cursor = Cursor(cursor.log(), other.offset());
      return absl::OkStatus();
    }
    if (source.replica != nullptr) source.replica->health().NoteError(status);
    if (ReasonOf(status) == Reason::kTimedOut) slow_peer = status;
    if (const auto theirs = UnreadableRange(status); theirs && lost)
      lost->end = std::min(lost->end, theirs->end);
  }
  // The slow replica may have the records, so they must not be reported as lost.
  INLOG_RETURN_IF_ERROR(slow_peer);
  return lost ? WithUnreadableRange(std::move(problem), partition.name(), *lost) : problem;
}

// Rewrites one segment from its own sound batches and from the batches of other replicas. The
// caller must hold the guard from BeginEditing.
class SegmentHealer {
 public:
  SegmentHealer(ReadablePartition& partition, const std::shared_ptr<Replica>& replica,
                std::optional<GapFiller> fill = {}, bool always = false)
      : partition_(partition),
        replica_(replica),
        log_(replica->contents()),
        fill_(fill),
        changed_(always) {}

  // Returns the first damage that remains, or an error.
  absl::Status Heal(Offset damaged) {
    if (log_->Find(damaged).next == nullptr) {
      INLOG_RETURN_IF_ERROR(replica_->Roll());
    }
    const auto [holder, next] = log_->Find(damaged);
    if (next == nullptr) return absl::OkStatus();
    const Offset base = holder != nullptr ? holder->base() : log_->start_offset();
    log_->NoteHealing(base);
    INLOG_RETURN_IF_ERROR(replica_->services().checkpointer.Checkpoint({replica_}));
    INLOG_RETURN_IF_ERROR(Stage(base, next->base()));
    if (borrowed_ > 0 || changed_) INLOG_RETURN_IF_ERROR(Install(next->base()));
    return remaining_;
  }

 private:
  absl::Status Stage(Offset base, Offset end) {
    std::string batches;
    const auto copy = [&](Cursor& cursor, Offset limit) {
      return cursor.CopyBatches(limit, kChunkBytes, batches, /*decode=*/fill_.has_value());
    };
    INLOG_RETURN_IF_ERROR(StartPiece(base));
    for (Cursor cursor(log_, base); cursor.offset() < end; batches.clear()) {
      INLOG_RETURN_IF_ERROR(replica_->status());
      const Offset start = cursor.offset();
      absl::Status read = copy(cursor, end);
      const bool borrowing = batches.empty() && ReasonOf(read) == Reason::kCorruption;
      if (borrowing) read = ReadFromPeers(partition_, cursor, end, copy, read);
      if (batches.empty()) {
        const std::optional<OffsetRange> lost = UnreadableRange(read);
        if (!lost) return read;
        cursor = Cursor(log_, lost->end);
        if (fill_) {
          INLOG_ASSIGN_OR_RETURN(batches, (*fill_)({start, std::min(lost->end, end)}));
        }
        if (batches.empty() && lost->end > partition_.start_offset()) remaining_.Update(read);
        if (batches.empty()) continue;
        changed_ = true;
      } else if (borrowing) {
        borrowed_ += cursor.offset() - start;
        for ([[maybe_unused]] const BatchView batch : EachBatch(batches)) ++borrowed_batches_;
      }
      // The lost offsets can fill many segments, so the result may need several pieces.
      const auto size = static_cast<int64_t>(pieces_.back()->size_bytes());
      if (start != pieces_.back()->end_offset() ||
          (size > 0 && size + std::ssize(batches) > (int64_t{1} << 30))) {
        INLOG_RETURN_IF_ERROR(StartPiece(start));
      }
      INLOG_RETURN_IF_ERROR(pieces_.back()->Append(batches));
    }
    return absl::OkStatus();
  }

  absl::Status StartPiece(Offset base) {
    INLOG_ASSIGN_OR_RETURN(auto piece, StagedSegment::Create(*log_, base));
    pieces_.push_back(std::move(piece));
    return absl::OkStatus();
  }

  absl::Status Install(Offset next_base) {
    INLOG_RETURN_IF_ERROR(InstallStaged(*replica_, pieces_, next_base));
    if (borrowed_ == 0) return absl::OkStatus();
    log_->context().env.RarePath("healed");
    log_->context().env.meters->healed_batches += borrowed_batches_;
    log_->context().Report(Event::Kind::kHealed,
                           Formatted("healed %d offsets in %s from other replicas", borrowed_,
                                     log_->context().directory));
    return absl::OkStatus();
  }

  ReadablePartition& partition_;
  const std::shared_ptr<Replica>& replica_;
  const std::shared_ptr<LogContents> log_;
  const std::optional<GapFiller> fill_;
  // The segment must be replaced even if no batch was copied from another replica.
  bool changed_;
  std::vector<std::unique_ptr<StagedSegment>> pieces_;
  int64_t borrowed_ = 0;
  uint64_t borrowed_batches_ = 0;
  absl::Status remaining_;
};

// Heals the segment that holds the first damage within `range`. Returns the damage that remains.
absl::Status Heal(ReadablePartition& partition, const std::shared_ptr<Replica>& replica,
                  OffsetRange range) {
  INLOG_ASSIGN_OR_RETURN(const Mutex::Guard editing, replica->BeginEditing());
  INLOG_RETURN_IF_ERROR(replica->status());
  // The damage may have been healed or truncated away since it was found.
  Cursor probe(replica->contents(), std::max(range.start, partition.start_offset()));
  absl::Status status = probe.Verify(std::min(range.end, replica->end()), SIZE_MAX).status();
  if (ReasonOf(status) == Reason::kCorruption && partition.Sources().size() > 1) {
    status = SegmentHealer(partition, replica).Heal(probe.offset());
  }
  replica->health().NoteError(status);
  if (const auto left = UnreadableRange(status); left && left->end <= partition.start_offset())
    return absl::OkStatus();
  if (ReasonOf(status) == Reason::kCorruption) {
    partition.reporter().ReportFailure(Event::Kind::kDamage, partition.name(), status);
  }
  return status;
}

}  // namespace

absl::Status ReadFromOtherReplica(ReadablePartition& partition,
                                  const std::shared_ptr<Replica>& replica, Cursor& cursor,
                                  Offset limit, CursorRead read, absl::Status problem) {
  INLOG_CHECK(!problem.ok());
  if (replica == nullptr) {
    if (partition.AwaitNewFiles(*cursor.log(), cursor.offset())) return problem;
    return ReadFromPeers(partition, cursor, limit, read, std::move(problem));
  }
  replica->health().NoteError(problem);
  // Damage to deleted records does not matter.
  if (const auto range = UnreadableRange(problem); range && range->end <= partition.start_offset())
    return problem;
  absl::Status status = ReadFromPeers(partition, cursor, limit, read, problem);
  if (ReasonOf(problem) != Reason::kCorruption || ReasonOf(status) == Reason::kTimedOut)
    return status;
  if (status.ok()) {
    RequestHealing(partition, replica, problem);
  } else {
    partition.reporter().ReportFailure(Event::Kind::kDamage, partition.name(), status);
  }
  return status;
}

void RequestHealing(ReadablePartition& partition, const std::shared_ptr<Replica>& replica,
                    const absl::Status& damage) {
  const std::optional<OffsetRange> range = UnreadableRange(damage);
  if (!range || partition.Sources().size() < 2) {
    return partition.reporter().ReportFailure(Event::Kind::kDamage, partition.name(), damage);
  }
  // One request at a time is enough: each read of damaged offsets asks again until they are healed.
  if (replica->healing_requested.exchange(true)) return;
  replica->services().maintenance.Post([held = partition.shared_from_this(), replica, range] {
    Heal(*held, replica, *range).IgnoreError();
    replica->healing_requested = false;
  });
}

absl::Status InstallStaged(Replica& replica, std::span<const std::unique_ptr<StagedSegment>> pieces,
                           Offset next_base) {
  INLOG_CHECK(!pieces.empty());
  for (const auto& piece : pieces)
    INLOG_RETURN_IF_ERROR(replica.health().FailUnlessFull(piece->Finish()));
  INLOG_ASSIGN_OR_RETURN(const Mutex::Guard paused, replica.services().checkpointer.Pause());
  // The disk may have failed during the waits above. Its files must then stay readable as they are.
  INLOG_RETURN_IF_ERROR(replica.status());
  // The old segment is replaced last, so a crash during this loop loses none of its sound batches.
  for (size_t i = pieces.size(); i-- > 0;) {
    const absl::Status installed = pieces[i]->Install(std::exchange(next_base, pieces[i]->base()));
    if (!installed.ok()) replica.health().Fail(installed);
    INLOG_RETURN_IF_ERROR(installed);
  }
  return absl::OkStatus();
}

absl::Status RewriteSegment(ReadablePartition& partition, const std::shared_ptr<Replica>& replica,
                            Offset offset, GapFiller fill, bool always) {
  INLOG_ASSIGN_OR_RETURN(const Mutex::Guard editing, replica->BeginEditing());
  INLOG_RETURN_IF_ERROR(replica->status());
  return SegmentHealer(partition, replica, fill, always).Heal(offset);
}

absl::StatusOr<size_t> ScrubSome(ReadablePartition& partition,
                                 const std::shared_ptr<Replica>& replica, Offset& offset,
                                 size_t bytes_max, absl::Status& unhealed) {
  INLOG_RETURN_IF_ERROR(replica->status());
  Cursor cursor(replica->contents(), std::max(offset, partition.start_offset()));
  absl::StatusOr<size_t> checked = cursor.Verify(replica->end(), bytes_max);
  offset = cursor.offset();
  const std::optional<OffsetRange> damaged = UnreadableRange(checked.status());
  replica->health().NoteError(checked.status());
  if (!damaged) return checked;
  unhealed.Update(Heal(partition, replica, *damaged));
  offset = damaged->end;
  return bytes_max;
}

}  // namespace inlog::internal
