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
  INLOG_RETURN_IF_ERROR(Catching("the sink", [&] { return sink_->Open(name_); }));
  INLOG_ASSIGN_OR_RETURN(stored_,
                         Catching("the sink", [&] { return sink_->LoadPositions(name_); }));
  is_open_ = true;
  return absl::OkStatus();
}

absl::Status SinkFeeder::Put(std::span<const RecordView> records) {
  INLOG_ASSIGN_OR_RETURN(const Mutex::Guard guard, mutex_.Lock());
  const TopicPartition partition = records.front().topic_partition();
  failed_[partition] = records.front().next_position();
  INLOG_RETURN_IF_ERROR(FailedAt(0, OpenLocked()));
  size_t done = 0;
  if (stored_ && stored_->contains(partition)) {
    const Position& position = stored_->at(partition);
    while (done < records.size() && ComesBefore(records[done], position)) ++done;
  }
  const std::span<const RecordView> fresh = records.subspan(done);
  const absl::Status put =
      fresh.empty() ? absl::OkStatus() : Catching("the sink", [&] { return sink_->Put(fresh); });
  const std::optional<size_t> index = internal::FailedIndex(put);
  const bool says_where = index && *index < fresh.size();
  const size_t taken = put.ok() ? fresh.size() : (says_where ? *index : 0);
  if (stored_ && taken > 0) (*stored_)[partition] = fresh[taken - 1].next_position();
  if (put.ok()) {
    failed_.erase(partition);
    return put;
  }
  failed_[partition] = fresh[taken].next_position();
  is_open_ = internal::IsPermanent(put);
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
