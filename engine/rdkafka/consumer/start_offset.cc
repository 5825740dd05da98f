#include "rdkafka/consumer/start_offset.h"

namespace inlog::internal::rdkafka {
namespace {

// Turns a logical offset into a real one, which may be outside the log.
absl::StatusOr<Offset> Resolve(Consumer& consumer, Assignment& assignment,
                               const ConsumedPartition& partition, Offset offset,
                               OffsetRange offsets) {
  if (offset >= 0) return offset;
  if (offset == RD_KAFKA_OFFSET_BEGINNING) return offsets.start;
  if (offset == RD_KAFKA_OFFSET_END) return offsets.end;
  if (offset <= RD_KAFKA_OFFSET_TAIL_BASE)
    return std::max(offsets.start, offsets.end - (RD_KAFKA_OFFSET_TAIL_BASE - offset));
  INLOG_ASSIGN_OR_RETURN(const std::optional<CommittedOffset> committed,
                         consumer.Committed(partition.name));
  if (const std::optional<Offset> latest = assignment.LatestAfterLoss(partition.name))
    offsets.end = std::clamp(*latest, offsets.start, offsets.end);
  if (!committed) return ResetOffset(partition.topic, offsets, "the group has no committed offset");
  assignment.NoteCommitted({*committed});
  return committed->offset;
}

}  // namespace

absl::StatusOr<Offset> ResetOffset(const Topic& topic, OffsetRange offsets,
                                   const std::string& why) {
  const std::string policy = topic.options().conf.values.String("auto.offset.reset");
  if (policy != "error") return policy == "smallest" ? offsets.start : offsets.end;
  return MakeError(Reason::kNoCommittedOffset, why + ", and auto.offset.reset is \"error\"");
}

absl::StatusOr<Offset> SeekToStart(Consumer& consumer, Assignment& assignment,
                                   const Assignment::Wanted& wanted) {
  ConsumedPartition& partition = *wanted.partition;
  const TopicPartition& name = partition.name;
  Log& log = partition.topic.client.log();
  INLOG_ASSIGN_OR_RETURN(const OffsetRange offsets, consumer.Offsets(name));
  assignment.NoteOffsets(partition, offsets);
  INLOG_ASSIGN_OR_RETURN(Offset offset,
                         Resolve(consumer, assignment, partition, wanted.next, offsets));
  absl::Status moved =
      wanted.leader_epoch == kNoEpoch
          ? consumer.Seek(name, offset)
          : consumer.Seek(name, Position{.offset = offset, .leader_epoch = wanted.leader_epoch});
  const Reason reason = ReasonOf(moved);
  if (reason != Reason::kStalePosition && reason != Reason::kOffsetOutOfRange) {
    INLOG_RETURN_IF_ERROR(moved);
    return offset;
  }
  const std::string why(moved.message());
  if (const std::optional<OffsetRange> lost = UnreadableRange(moved);
      lost && reason == Reason::kStalePosition) {
    // New records reuse the lost offsets, so a reset could skip them.
    offset = std::clamp(lost->start, offsets.start, offsets.end);
  } else {
    INLOG_ASSIGN_OR_RETURN(offset, ResetOffset(partition.topic, offsets, why));
  }
  log.Write(LOG_WARNING, "OFFSET", Formatted("%s; reading goes on at offset %d", why, offset));
  INLOG_RETURN_IF_ERROR(consumer.Seek(name, offset));
  return offset;
}

}  // namespace inlog::internal::rdkafka
