// A consumer's place in one partition.
#pragma once

#include <memory>
#include <optional>

#include "broker/partition.h"
#include "log/cursor.h"

namespace inlog::internal {

// The first visible record with a timestamp at or after `time`.
absl::StatusOr<std::optional<Offset>> OffsetForTime(const Partition& partition, absl::Time time);
// Fails unless `offset` is in the log, or is its end.
absl::Status CheckOffset(const Partition& partition, Offset offset);

// Belongs to one thread.
class Feed {
 public:
  // It has no position until the first Seek.
  explicit Feed(std::shared_ptr<Partition> partition);

  const std::shared_ptr<Partition>& partition() const { return partition_; }
  const TopicPartition& name() const { return partition_->name(); }
  std::optional<Offset> offset() const {
    return cursor_ ? std::optional(cursor_->offset()) : std::nullopt;
  }
  absl::StatusOr<Position> position() const;

  // Whether Read would add a record, or fail.
  bool HasNews() const { return !cursor_ || partition_->HasNews(cursor_->offset()); }
  // Adds visible records below `limit`. After an error, those that could be read are in `sink`.
  absl::Status Read(RecordSink& sink, Offset limit = std::numeric_limits<Offset>::max());
  void Release();

  absl::Status Seek(Offset offset);
  absl::Status Seek(const Position& position);

 private:
  // What record views point to. Apart from the partition, which needs the engine to be destroyed.
  struct Label {
    std::string topic;
    TopicId topic_id;
  };

  absl::Status CheckPositioned() const;

  const std::shared_ptr<Partition> partition_;
  const std::shared_ptr<const Label> label_;
  const RecordView origin_;
  std::optional<Cursor> cursor_;
};

}  // namespace inlog::internal
