// A consumer's position in one partition. The position survives changes of leader.
#pragma once

#include <limits>
#include <memory>
#include <optional>

#include "broker/readable_partition.h"
#include "client/consumer/progress.h"
#include "inlog/consumer.h"
#include "log/cursor.h"

namespace inlog::internal {

// The first visible record with a timestamp at or after `time`.
absl::StatusOr<std::optional<Offset>> OffsetForTime(const ReadablePartition& partition,
                                                    absl::Time time, Isolation isolation);
// Fails unless `offset` is in the log, or is its end.
absl::Status CheckOffset(const ReadablePartition& partition, Offset offset);

// Reads one partition through a Cursor on the leader's log. When the partition's generation
// changes, it moves to the new leader's log, and reports any records that were lost. Only one
// thread may use it.
class PartitionFetchState {
 public:
  // Starts at `committed`, or else as `start_from` says, as soon as the partition has a leader.
  PartitionFetchState(std::shared_ptr<ReadablePartition> partition,
                      std::optional<Position> committed, StartFrom start_from, Isolation isolation);

  const std::shared_ptr<ReadablePartition>& partition() const { return partition_; }
  const TopicPartition& name() const { return partition_->name(); }
  absl::StatusOr<Position> position() const;
  // Whether the state has not yet found where to start, because the partition was offline.
  bool awaits_start() const { return !cursor_ && !parked_ && start_from_ != StartFrom::kNowhere; }
  // Moves the cursor to the current leader's log. If there is no leader, there is then no cursor.
  absl::Status FollowLeader();
  // Returns the position to commit for `offset`, or nothing if reading has not reached `offset`.
  // The position refers to the log as it was read, and that log may have lost its tail since.
  std::optional<Position> PassedPosition(Offset offset) const;

  // Whether Read would add a record, return an error, or follow a change in the partition.
  bool HasNews() const {
    return generation_ != partition_->generation() || !notice_.ok() ||
           (cursor_ && partition_->VisibleEnd(isolation_) > cursor_->offset());
  }
  [[gnu::always_inline]] void PrefetchNews() const {
    if (cursor_) cursor_->PrefetchNews();
  }
  // Arranges to notify `watcher` once, when there is news. Returns false instead if there is news
  // already.
  bool Watch(std::shared_ptr<Watcher> watcher) const;
  // Adds visible records below `limit`. After an error, those that could be read are in `sink`.
  absl::Status Read(RecordSink& sink, Offset limit = std::numeric_limits<Offset>::max());
  // Like Read, but the records do not count as consumed in the metrics.
  absl::Status Peek(RecordSink& sink) {
    counts_reads_ = false;
    return Read(sink);
  }
  // These three are as in Cursor.
  size_t buffer_bytes() const { return cursor_ ? cursor_->buffer_bytes() : 0; }
  std::optional<Offset> batch_end() const { return cursor_ ? cursor_->batch_end() : std::nullopt; }
  void Release();

  absl::Status Seek(Offset offset);
  absl::Status Seek(const Position& position);

  // The rewind position is where an aborted transaction returns to. It is the last commit or,
  // without one, the position of the start or of a seek. A seek never moves it past records that
  // were read and not committed.
  //
  // Returns whether any record at or after the rewind position was delivered.
  bool HasUncommitted() const {
    return rewind_position_ && delivered_end_ > rewind_position_->offset;
  }
  // Whether the log has lost some of those uncommitted records since they were delivered.
  bool LostUncommitted() const { return lost_uncommitted_; }
  // Makes the group's new commit the rewind position.
  void NoteCommit(const Position& position);
  void Rewind();

  // Leaves out whether the partition is paused.
  FetchProgress Progress() const;
  // Continues where a state under an earlier holder of the directory stopped. This state must be
  // new, and must have been given the group's present commit.
  void Restore(const FetchProgress& progress);

 private:
  // The topic's name and id, which record views point to. Views do not hold the partition itself,
  // because they can outlive the engine, and destroying a partition needs the engine.
  struct Label {
    std::string topic;
    TopicId topic_id;
  };

  void Park(const Position& position);
  absl::Status NoPosition() const;
  absl::Status LostTail(Offset divergence_offset, Offset offset) const;

  const std::shared_ptr<ReadablePartition> partition_;
  const std::shared_ptr<const Label> label_;
  const RecordView origin_;
  const StartFrom start_from_;
  const Isolation isolation_;
  // The partition's generation when the cursor was made, or when the partition was found offline. 0
  // makes the next Read call FollowLeader.
  ReadablePartition::Generation generation_ = 0;
  std::shared_ptr<Replica> replica_;
  std::optional<Cursor> cursor_;
  // Filters out aborted records. It uses the leader's log, even while another replica's log is
  // being read. Null for read_uncommitted.
  std::shared_ptr<AbortFilter> aborted_;
  // The position while there is no cursor.
  std::optional<Position> parked_;
  std::optional<Position> rewind_position_ = parked_;
  std::optional<Position> committed_ = parked_;
  // The offset after the last record that was delivered.
  Offset delivered_end_ = 0;
  bool lost_uncommitted_ = false;
  bool has_read_ = false;
  bool counts_reads_ = true;
  // An error that Read must return once, in order with the records around it.
  absl::Status notice_;
};

}  // namespace inlog::internal
