// A consumer's place in one partition, which outlasts the partition's changes of leader.
#pragma once

#include <limits>
#include <memory>
#include <optional>

#include "broker/readable_partition.h"
#include "inlog/consumer.h"
#include "log/cursor.h"

namespace inlog::internal {

// The first visible record with a timestamp at or after `time`.
absl::StatusOr<std::optional<Offset>> OffsetForTime(const ReadablePartition& partition,
                                                    absl::Time time, Isolation isolation);
// Fails unless `offset` is in the log, or is its end.
absl::Status CheckOffset(const ReadablePartition& partition, Offset offset);

// Belongs to one thread.
class PartitionFetchState {
 public:
  // Starts at `committed`, or else as `start_from` says, as soon as the partition has a leader.
  PartitionFetchState(std::shared_ptr<ReadablePartition> partition,
                      std::optional<Position> committed, StartFrom start_from, Isolation isolation);

  const std::shared_ptr<ReadablePartition>& partition() const { return partition_; }
  const TopicPartition& name() const { return partition_->name(); }
  absl::StatusOr<Position> position() const;
  // What to commit for `offset`, if this feed has come that far: it is then in the log as it was
  // read, which may since have lost its tail.
  std::optional<Position> PassedPosition(Offset offset) const;

  // Whether Read would add a record, or fail, or has a change to follow.
  bool HasNews() const {
    return generation_ != partition_->generation() || !notice_.ok() ||
           (cursor_ && partition_->VisibleEnd(isolation_) > cursor_->offset());
  }
  [[gnu::always_inline]] void PrefetchNews() const {
    if (cursor_) cursor_->PrefetchNews();
  }
  // Tells `watcher` once, when it has news. Returns false instead if it has some already.
  bool Watch(std::shared_ptr<Watcher> watcher) const;
  // Adds visible records below `limit`. After an error, those that could be read are in `sink`.
  absl::Status Read(RecordSink& sink, Offset limit = std::numeric_limits<Offset>::max());
  void Release();

  absl::Status Seek(Offset offset);
  absl::Status Seek(const Position& position);

  // The anchor is its last commit or, failing that, where it was started or moved to. A seek does
  // not take it past records that were read and not committed.
  bool HasUncommitted() const {
    return rewind_position_ && delivered_end_ > rewind_position_->offset;
  }
  // Whether the log has since lost some of those.
  bool LostUncommitted() const { return lost_uncommitted_; }
  void SetRewindPosition(const Position& position);
  void Rewind();

 private:
  // What record views point to. Apart from the partition, which needs the engine to be destroyed.
  struct Label {
    std::string topic;
    TopicId topic_id;
  };

  // Moves the cursor to the present leader's log. Without one it leaves no cursor.
  absl::Status FollowLeader();
  void Park(const Position& position);
  absl::Status NoPosition() const;
  absl::Status LostTail(Offset divergence_offset, Offset offset) const;

  const std::shared_ptr<ReadablePartition> partition_;
  const std::shared_ptr<const Label> label_;
  const RecordView origin_;
  const StartFrom start_from_;
  const Isolation isolation_;
  // The partition's, as of when the cursor was made or it was found offline. 0: yet to be looked
  // at.
  ReadablePartition::Generation generation_ = 0;
  std::shared_ptr<Replica> replica_;
  std::optional<Cursor> cursor_;
  // By the leader's log, also while another replica's is read. Null for read_uncommitted.
  std::shared_ptr<AbortFilter> aborted_;
  // The position while there is no cursor.
  std::optional<Position> parked_;
  std::optional<Position> rewind_position_ = parked_;
  // Past the last record that it gave out.
  Offset delivered_end_ = 0;
  bool lost_uncommitted_ = false;
  bool has_read_ = false;
  // An error that the consumer must be given once, in its place among the records.
  absl::Status notice_;
};

}  // namespace inlog::internal
