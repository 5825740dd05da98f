#include "connect/sink_feeder.h"

#include <algorithm>

#include "connect/common.h"
#include "connect/sink_group.h"
#include "inlog/status_macros.h"
#include "listener/failure.h"

namespace inlog::connect {

absl::StatusOr<std::optional<SinkPositions>> SinkFeeder::Open() {
  INLOG_ASSIGN_OR_RETURN(const Mutex::Guard guard, mutex_.Lock());
  INLOG_RETURN_IF_ERROR(OpenLocked());
  return stored_;
}

absl::Status SinkFeeder::OpenLocked() {
  if (is_open_) return absl::OkStatus();
  INLOG_RETURN_IF_ERROR(Catching("the sink", [&] { return sink_->Open(name_, runtime_); }));
  INLOG_ASSIGN_OR_RETURN(stored_,
                         Catching("the sink", [&] { return sink_->LoadPositions(name_); }));
  is_open_ = true;
  return absl::OkStatus();
}

size_t SinkFeeder::CountStored(std::span<const RecordView> records) const {
  const TopicPartition partition = records.front().topic_partition();
  if (!stored_ || !stored_->contains(partition) || IsOfNewLog(records.front())) return 0;
  const Position& position = stored_->at(partition);
  size_t count = 0;
  while (count < records.size() && ComesBefore(records[count], position)) ++count;
  return count;
}

// A rebalance delivers only records again that were seen. Any other record at such an offset shows
// that the topic was created again, or has lost its tail.
bool SinkFeeder::IsOfNewLog(const RecordView& record) const {
  const auto found = seen_.find(record.topic_partition());
  if (found == seen_.end()) return false;
  const Seen& seen = found->second;
  return record.offset < seen.offsets.start ||
         (record.offset < seen.offsets.end && record.timestamp_ms > seen.latest_timestamp_ms);
}

void SinkFeeder::NoteSeen(std::span<const RecordView> records) {
  if (NamesItsLog(records.front().next_position())) return;
  const TopicPartition partition = records.front().topic_partition();
  if (IsOfNewLog(records.front())) seen_.erase(partition);
  Seen& seen = seen_.try_emplace(partition, Seen{{records.front().offset, 0}}).first->second;
  seen.offsets.end = std::max(seen.offsets.end, records.back().offset + 1);
  for (const RecordView& record : records)
    seen.latest_timestamp_ms = std::max(seen.latest_timestamp_ms, record.timestamp_ms);
}

absl::Status SinkFeeder::Put(std::span<const RecordView> records) {
  INLOG_ASSIGN_OR_RETURN(const Mutex::Guard guard, mutex_.Lock());
  const TopicPartition partition = records.front().topic_partition();
  failed_[partition] = records.front().next_position();
  INLOG_RETURN_IF_ERROR(FailedAt(0, internal::Outage(OpenLocked())));
  const size_t done = CountStored(records);
  const std::span<const RecordView> fresh = records.subspan(done);
  const absl::Status put =
      fresh.empty() ? absl::OkStatus() : Catching("the sink", [&] { return sink_->Put(fresh); });
  const std::optional<size_t> index = internal::FailedIndex(put);
  const bool says_where = index && *index < fresh.size();
  const size_t taken = put.ok() ? fresh.size() : (says_where ? *index : 0);
  if (stored_ && taken > 0) (*stored_)[partition] = fresh[taken - 1].next_position();
  // A log stays new until the sink has a position in it.
  if (taken > 0 || !IsOfNewLog(records.front())) NoteSeen(records);
  if (put.ok()) {
    failed_.erase(partition);
    return put;
  }
  failed_[partition] = fresh[taken].next_position();
  is_open_ = internal::IsPermanent(put);
  if (!is_open_) return FailedAt(done + taken, internal::Outage(put));
  // An index outside the batch tells the listener that the error does not say where.
  return FailedAt(says_where ? done + taken : records.size(), put);
}

absl::StatusOr<absl::Duration> SinkFeeder::Tick() {
  INLOG_ASSIGN_OR_RETURN(const Mutex::Guard guard, mutex_.Lock());
  INLOG_RETURN_IF_ERROR(OpenLocked());
  absl::StatusOr<absl::Duration> wait = Catching("the sink", [&] { return sink_->Tick(); });
  is_open_ = wait.ok();
  return wait;
}

absl::Status SinkFeeder::PassFailed(const TopicPartition& partition, Offset next) {
  INLOG_ASSIGN_OR_RETURN(const Mutex::Guard guard, mutex_.Lock());
  const auto failed = failed_.find(partition);
  if (!stored_ || failed == failed_.end() || failed->second.offset > next) return absl::OkStatus();
  INLOG_RETURN_IF_ERROR(OpenLocked());
  absl::Status stored =
      Catching("the sink", [&] { return sink_->StorePosition(partition, failed->second); });
  is_open_ = stored.ok();
  if (stored.ok()) {
    (*stored_)[partition] = failed->second;
    failed_.erase(failed);
  }
  return stored;
}

absl::Status SinkFeeder::Close() {
  INLOG_ASSIGN_OR_RETURN(const Mutex::Guard guard, mutex_.Lock());
  if (!std::exchange(is_open_, false)) return absl::OkStatus();
  return Catching("the sink", [&] { return sink_->Close(); });
}

}  // namespace inlog::connect
