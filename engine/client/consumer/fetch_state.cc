#include "client/consumer/fetch_state.h"

#include <algorithm>

#include "base/check.h"
#include "broker/healing.h"
#include "client/contract.h"
#include "log/lookup.h"

namespace inlog::internal {

absl::StatusOr<std::optional<Offset>> OffsetForTime(const ReadablePartition& partition,
                                                    absl::Time time, Isolation isolation) {
  for (int tries = 0;;) {
    const ReadablePartition::Generation generation = partition.generation();
    const Offset limit = partition.VisibleEnd(isolation);
    const auto search = [&](const ReadablePartition::Source& source) {
      return FindOffsetForTime(source.contents, absl::ToUnixMillis(time),
                               {partition.start_offset(), limit});
    };
    INLOG_ASSIGN_OR_RETURN(const ReadablePartition::Source leader, partition.leader());
    absl::StatusOr<std::optional<Offset>> found = search(leader);
    for (const ReadablePartition::Source& source :
         found.ok() ? std::vector<ReadablePartition::Source>() : partition.Sources()) {
      if (!found.ok() && source.contents != leader.contents &&
          source.contents->end_offset() >= limit)
        found = search(source);
    }
    // If compaction replaces a segment during the search, the search fails with kClosed. The next
    // try finds the new segment.
    if (partition.generation() == generation &&
        (ReasonOf(found.status()) != Reason::kClosed || ++tries > 3))
      return found;
  }
}

absl::Status CheckOffset(const ReadablePartition& partition, Offset offset) {
  INLOG_RETURN_IF_ERROR(partition.status());
  INLOG_ASSIGN_OR_RETURN(const OffsetRange offsets, partition.offsets());
  return CheckInRange(partition.name(), offsets, offset);
}

PartitionFetchState::PartitionFetchState(std::shared_ptr<ReadablePartition> partition,
                                         std::optional<Position> committed, StartFrom start_from,
                                         Isolation isolation)
    : partition_(std::move(partition)),
      label_(std::make_shared<const Label>(Label{name().topic, partition_->topic_id()})),
      origin_{.topic = label_->topic, .partition = name().partition, .topic_id = &label_->topic_id},
      start_from_(start_from),
      isolation_(isolation),
      parked_(committed) {
  // Read finds any error again.
  FollowLeader().IgnoreError();
}

absl::Status PartitionFetchState::NoPosition() const {
  INLOG_RETURN_IF_ERROR(partition_->leader().status());
  if (start_from_ == StartFrom::kNowhere) return NowhereToStart(name());
  return Error(Reason::kPartitionOffline, "%s was offline when its start was looked up",
               name().ToString());
}

absl::Status PartitionFetchState::LostTail(Offset divergence_offset, Offset offset) const {
  INLOG_CHECK(divergence_offset < offset);
  return WithUnreadableRange(
      Error(Reason::kStalePosition, "%s lost offsets %d to %d after they were read",
            name().ToString(), divergence_offset, offset - 1),
      name(), {divergence_offset, offset});
}

absl::StatusOr<Position> PartitionFetchState::position() const {
  if (!cursor_) return parked_ ? absl::StatusOr<Position>(*parked_) : NoPosition();
  // Until Read has reported deleted records, the position stays before them. Otherwise a commit
  // would hide the loss from the partition's next consumer.
  const bool overtaken = ReasonOf(notice_) == Reason::kOffsetOutOfRange;
  const Offset next = overtaken ? UnreadableRange(notice_)->start : cursor_->offset();
  return Position{partition_->topic_id(), next, cursor_->log()->EpochAt(next - 1).epoch};
}

std::optional<Position> PartitionFetchState::PassedPosition(Offset offset) const {
  const absl::StatusOr<Position> reached = position();
  if (!reached.ok() || offset < 0) return std::nullopt;
  if (ReasonOf(notice_) == Reason::kStalePosition && offset <= UnreadableRange(notice_)->end) {
    offset = std::min(offset, reached->offset);
  }
  if (offset >= reached->offset)
    return offset == reached->offset ? std::optional(*reached) : std::nullopt;
  return Position{
      reached->topic_id, offset,
      cursor_ ? cursor_->log()->EpochAt(offset - 1).epoch : partition_->EpochBefore(offset)};
}

absl::Status PartitionFetchState::FollowLeader() {
  if (cursor_) parked_ = *position();
  cursor_.reset();
  replica_ = nullptr;
  const ReadablePartition::Generation generation = partition_->generation();
  const absl::StatusOr<ReadablePartition::Source> leader = partition_->leader();
  if (ReasonOf(leader.status()) == Reason::kPartitionOffline) {
    generation_ = generation;
    return absl::OkStatus();
  }
  INLOG_RETURN_IF_ERROR(leader.status());
  if (!parked_ && start_from_ == StartFrom::kNowhere) return NoPosition();

  INLOG_ASSIGN_OR_RETURN(const OffsetRange offsets, partition_->offsets(isolation_));
  Offset offset = start_from_ == StartFrom::kLatest ? offsets.end : offsets.start;
  if (parked_) {
    INLOG_ASSIGN_OR_RETURN(offset, partition_->DivergenceOffset(*parked_));
  }
  if (partition_->generation() != generation) return FollowLeader();
  if (parked_ && offset < parked_->offset && has_read_) {
    notice_ = LostTail(offset, parked_->offset);
    lost_uncommitted_ |= HasUncommitted() && offset < delivered_end_;
  }
  if (offset < offsets.start) {
    partition_->env().RarePath("consumer overtaken");
    notice_ = DeletedUnread(name(), {offset, offsets.start});
    offset = offsets.start;
  }
  generation_ = generation;
  replica_ = leader->replica;
  cursor_.emplace(leader->contents, offset);
  if (isolation_ == Isolation::kReadCommitted)
    aborted_ = std::make_shared<AbortFilter>(leader->contents);
  if (!rewind_position_) rewind_position_ = *position();
  return absl::OkStatus();
}

bool PartitionFetchState::Watch(std::shared_ptr<Watcher> watcher) const {
  const Offset offset = cursor_ ? cursor_->offset() : std::numeric_limits<Offset>::max();
  return notice_.ok() && partition_->Watch(offset, generation_, std::move(watcher), isolation_);
}

absl::Status PartitionFetchState::Read(RecordSink& sink, Offset limit) {
  const auto read = [&](Cursor& cursor, Offset end) { return cursor.Read(end, origin_, sink); };
  while (!sink.full()) {
    // Read the end before the generation. An end that came from a new leader must not be applied to
    // the old leader's log.
    const Offset end = std::min(limit, partition_->VisibleEnd(isolation_));
    if (generation_ != partition_->generation()) [[unlikely]] {
      INLOG_RETURN_IF_ERROR(FollowLeader());
      continue;
    }
    if (!notice_.ok()) [[unlikely]]
      return sink.views.empty() ? std::exchange(notice_, {}) : absl::OkStatus();
    if (!cursor_ || cursor_->offset() >= end) break;

    PrefetchNews();
    sink.Reserve(static_cast<size_t>(end - cursor_->offset()));
    sink.Keep(label_);
    INLOG_DCHECK(rewind_position_.has_value());
    has_read_ = true;
    INLOG_DCHECK((aborted_ != nullptr) == (isolation_ == Isolation::kReadCommitted));
    sink.aborted = aborted_.get();
    const size_t size_before = sink.views.size();
    const int64_t bytes_before = sink.bytes_left;
    absl::Status status = ReadAroundDamage(*partition_, replica_, *cursor_, end, read);
    if (sink.views.size() > size_before) delivered_end_ = sink.views.back().offset + 1;
    if (counts_reads_) {
      partition_->NoteRead(
          {sink.views.size() - size_before, static_cast<uint64_t>(bytes_before - sink.bytes_left)});
    }
    // A broker that stops closes files that are being read. The generation then changes, so that
    // error is ignored.
    if (!status.ok() && generation_ == partition_->generation()) return status;
    if (cursor_->offset() >= end) break;
  }
  return absl::OkStatus();
}

void PartitionFetchState::Release() {
  if (cursor_) cursor_->Release();
}

absl::Status PartitionFetchState::Seek(Offset offset) {
  INLOG_RETURN_IF_ERROR(CheckOffset(*partition_, offset));
  const Position position{partition_->topic_id(), offset, partition_->EpochBefore(offset)};
  if (!HasUncommitted() || offset <= rewind_position_->offset) {
    rewind_position_ = position;
    delivered_end_ = 0;
  }
  Park(position);
  return absl::OkStatus();
}

void PartitionFetchState::NoteCommit(const Position& position) {
  rewind_position_ = committed_ = position;
  lost_uncommitted_ = false;
}

void PartitionFetchState::Rewind() {
  lost_uncommitted_ = false;
  delivered_end_ = 0;
  if (rewind_position_) Park(*rewind_position_);
}

FetchProgress PartitionFetchState::Progress() const {
  return {.partition = name(),
          .topic_id = partition_->topic_id(),
          .position = cursor_ ? *position() : parked_,
          .rewind_position = rewind_position_,
          .committed = committed_ ? std::optional(committed_->offset) : std::nullopt,
          .delivered_end = delivered_end_,
          .lost_uncommitted = lost_uncommitted_,
          .has_read = has_read_};
}

void PartitionFetchState::Restore(const FetchProgress& progress) {
  if (!progress.position) return;
  Park(*progress.position);
  delivered_end_ = progress.delivered_end;
  lost_uncommitted_ = progress.lost_uncommitted;
  has_read_ = progress.has_read;
  // A commit that the earlier state had not learned of is newer than its rewind position.
  if (!committed_ || committed_->offset == progress.committed)
    rewind_position_ = progress.rewind_position.value_or(*progress.position);
}

void PartitionFetchState::Park(const Position& position) {
  cursor_.reset();
  parked_ = position;
  notice_ = absl::OkStatus();
  generation_ = 0;
}

absl::Status PartitionFetchState::Seek(const Position& position) {
  INLOG_RETURN_IF_ERROR(partition_->status());
  if (position.topic_id != TopicId() && position.topic_id != partition_->topic_id()) {
    return Error(
        Reason::kStalePosition,
        "the position is in an earlier topic named %s: its id is %s, and the topic's is %s",
        name().topic, position.topic_id.ToString(), partition_->topic_id().ToString());
  }
  if (position.leader_epoch != kNoEpoch && position.offset > 0) {
    INLOG_ASSIGN_OR_RETURN(const Offset divergence_offset, partition_->DivergenceOffset(position));
    if (divergence_offset < position.offset) return LostTail(divergence_offset, position.offset);
  }
  return Seek(position.offset);
}

}  // namespace inlog::internal
