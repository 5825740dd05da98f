#include "client/feed.h"

#include <algorithm>

#include "log/lookup.h"

namespace inlog::internal {

absl::StatusOr<std::optional<Offset>> OffsetForTime(const Partition& partition, absl::Time time) {
  INLOG_RETURN_IF_ERROR(partition.status());
  return FindOffsetForTime(partition.contents(), absl::ToUnixMillis(time),
                           partition.high_watermark());
}

absl::Status CheckOffset(const Partition& partition, Offset offset) {
  INLOG_RETURN_IF_ERROR(partition.status());
  const OffsetRange offsets = partition.offsets();
  if (offset >= offsets.start && offset <= offsets.end) return absl::OkStatus();
  return Error(Reason::kOffsetOutOfRange,
               "offset %d is out of range: %s starts at %d and ends at %d", offset,
               partition.name().ToString(), offsets.start, offsets.end);
}

Feed::Feed(std::shared_ptr<Partition> partition)
    : partition_(std::move(partition)),
      label_(std::make_shared<const Label>(Label{name().topic, partition_->topic_id()})),
      origin_{
          .topic = label_->topic, .partition = name().partition, .topic_id = &label_->topic_id} {}

absl::Status Feed::CheckPositioned() const {
  INLOG_RETURN_IF_ERROR(partition_->status());
  if (cursor_) return absl::OkStatus();
  return Error(Reason::kNoCommittedOffset, "%s has no committed offset to start from; seek first",
               name().ToString());
}

absl::StatusOr<Position> Feed::position() const {
  INLOG_RETURN_IF_ERROR(CheckPositioned());
  const Offset next = cursor_->offset();
  return Position{partition_->topic_id(), next, partition_->contents()->EpochAt(next - 1).epoch};
}

absl::Status Feed::Read(RecordSink& sink, Offset limit) {
  INLOG_RETURN_IF_ERROR(CheckPositioned());
  limit = std::min(limit, partition_->high_watermark());
  if (cursor_->offset() >= limit) return absl::OkStatus();
  if (sink.views.empty()) {
    // Offsets can have gaps, so their number is only a bound.
    constexpr size_t kReservedMax = size_t{1} << 16;
    const auto available = static_cast<size_t>(limit - cursor_->offset());
    sink.views.reserve(std::min({available, sink.records_left, kReservedMax}));
    sink.owners.reserve(4);
  }
  sink.Keep(label_);
  const absl::Status read = cursor_->Read(limit, origin_, sink);
  // A file that is closed under a reader is better explained by why it was closed.
  return read.ok() || partition_->status().ok() ? read : partition_->status();
}

void Feed::Release() {
  if (cursor_) cursor_->Release();
}

absl::Status Feed::Seek(Offset offset) {
  INLOG_RETURN_IF_ERROR(CheckOffset(*partition_, offset));
  cursor_.emplace(partition_->contents(), offset);
  return absl::OkStatus();
}

absl::Status Feed::Seek(const Position& position) {
  INLOG_RETURN_IF_ERROR(partition_->status());
  if (position.topic_id != TopicId() && position.topic_id != partition_->topic_id()) {
    return Error(
        Reason::kStalePosition,
        "the position is in an earlier topic named %s: its id is %s, and the topic's is %s",
        name().topic, position.topic_id.ToString(), partition_->topic_id().ToString());
  }
  if (position.leader_epoch != kNoEpoch && position.offset > 0) {
    const Offset shared_end =
        std::min(partition_->contents()->Epochs().EndOf(position.leader_epoch),
                 partition_->high_watermark());
    if (position.offset > shared_end) {
      return WithUnreadableRange(
          Error(Reason::kStalePosition, "%s lost offsets %d to %d after they were read",
                name().ToString(), shared_end, position.offset - 1),
          {shared_end, position.offset});
    }
  }
  return Seek(position.offset);
}

}  // namespace inlog::internal
