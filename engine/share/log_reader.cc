#include "share/log_reader.h"

#include <algorithm>

#include "broker/healing.h"

namespace inlog::internal {

std::shared_ptr<FetchedRecords> LogReader::Read(const Limits& limits) {
  auto fetched = std::make_shared<FetchedRecords>();
  fetched->topic = partition_->name().topic;
  fetched->topic_id = partition_->topic_id();
  fetched->covered.start = offset_;
  fetched->status = ReadInto(*fetched, limits);
  if (cursor_) {
    offset_ = cursor_->offset();
    fetched->last_epoch = cursor_->log()->EpochAt(offset_ - 1).epoch;
  }
  fetched->covered.end = offset_;
  return fetched;
}

absl::Status LogReader::ReadInto(FetchedRecords& fetched, const Limits& limits) {
  const Offset end = std::min(limits.end, partition_->VisibleEnd(isolation_));
  if (!cursor_) {
    INLOG_ASSIGN_OR_RETURN(const ReadablePartition::Source leader, partition_->leader());
    replica_ = leader.replica;
    cursor_.emplace(leader.contents, std::max(offset_, partition_->start_offset()));
    if (isolation_ == Isolation::kReadCommitted) aborted_.emplace(leader.contents);
  }
  if (cursor_->offset() >= end) return absl::OkStatus();

  RecordSink sink{.records_left = limits.records,
                  .bytes_left = limits.bytes,
                  .spare_bytes = 0,
                  .aborted = aborted_ ? &*aborted_ : nullptr};
  sink.Reserve(static_cast<size_t>(end - cursor_->offset()));
  const RecordView origin{.topic = fetched.topic,
                          .partition = partition_->name().partition,
                          .topic_id = &fetched.topic_id};
  const auto read = [&](Cursor& cursor, Offset limit) { return cursor.Read(limit, origin, sink); };
  const absl::Status status = ReadAroundDamage(*partition_, replica_, *cursor_, end, read);
  fetched.views = std::move(sink.views);
  fetched.owners = std::move(sink.owners);
  fetched.bytes = limits.bytes - sink.bytes_left;
  return status;
}

void LogReader::Release() {
  if (cursor_ && cursor_->buffer_bytes() > 0) cursor_->Release();
}

}  // namespace inlog::internal
