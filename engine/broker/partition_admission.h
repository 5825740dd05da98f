// The steps before and after a leader's append, which both ways of appending share. They are inline
// so that the path of an engine with one broker compiles into one function.
#pragma once

#include "base/check.h"
#include "broker/partition.h"
#include "broker/replica_fetcher.h"

namespace inlog::internal {

template <typename Function>
Partition::AppendResult Partition::IfAdmittedLocked(const WriteRequest& request,
                                                    const std::shared_ptr<Watcher>& watcher,
                                                    const BatchShape& shape, Function append) {
  const LeaderEpoch epoch = replicas_.state().leader_epoch;
  Replica* const leader = replicas_.leader().get();
  if (request.only_in_epoch.value_or(epoch) != epoch) [[unlikely]]
    return std::nullopt;
  for (const AppendInfo& earlier : request.earlier_tries) {
    if (leader != nullptr && SurvivesLocked(earlier)) return earlier;
  }
  bool held_back = leader == nullptr || handing_over_ || needs_new_epoch_;
  if (unchecked_holds_ > 0) [[unlikely]]
    held_back |= request.key_check == nullptr && (shape.attributes & kControlBit) == 0;
  if (request.transaction != nullptr) [[unlikely]] {
    INLOG_ASSIGN_OR_RETURN(const bool unmarked, EnlistLocked(*request.transaction));
    held_back |= unmarked;
  }
  if (held_back || (request.acks == Acks::kAll && !replicas_.HasQuorum(config_))) [[unlikely]] {
    return HoldBackLocked(request.acks, watcher);
  }
  const Offset base = leader->end();
  if (request.expected_end.value_or(base) != base) [[unlikely]] {
    return Error(Reason::kUnexpectedEnd, "%s ends at offset %d, not at %d as expected",
                 name_.ToString(), base, *request.expected_end);
  }

  if (budget_ != nullptr && (shape.attributes & kControlBit) == 0) [[unlikely]] {
    INLOG_ASSIGN_OR_RETURN(const bool must_wait, CheckBudgetLocked(*budget_, shape.size));
    if (must_wait) return HoldBackLocked(request.acks, watcher);
  }
  return append(*leader);
}

inline AppendInfo Partition::UnacknowledgedLocked(Offset base, const BatchShape& shape) const {
  return {{base, base + shape.count},
          replicas_.state().leader_epoch,
          false,
          config_.log_append_time,
          config_.log_append_time ? shape.max_timestamp_ms : shape.base_timestamp_ms};
}

inline Partition::AppendResult Partition::ConcludeAppend(const absl::Status& appended, Offset base,
                                                         Acks acks,
                                                         const std::shared_ptr<Watcher>& watcher,
                                                         const BatchShape& shape,
                                                         bool wake_followers) {
  // A failed batch that may be in the log continues like a successful one. CheckAck decides its
  // fate after the controller has handled the broker's failure.
  if (!appended.ok() && !MayBeWritten(appended)) [[unlikely]] {
    if (replicas_.leader()->StatusLocked().ok()) return appended;
    return HoldBackLocked(acks, watcher);
  }
  INLOG_DCHECK(!appended.ok() || replicas_.leader()->end() == base + shape.count);
  written_.records += static_cast<uint64_t>(shape.count);
  written_.bytes += shape.size;
  bytes_until_cleaning_ -= static_cast<int64_t>(shape.size);
  if (bytes_until_cleaning_ < 0) [[unlikely]] {
    bytes_until_cleaning_ = SegmentBytesMax(config_.log, *env_.disk);
    if (config_.NeedsCleaning() || (budget_ != nullptr && budget_->IsTight()))
      context_.controller.RequestCleaning();
  }
  if ((shape.attributes & kTransactionalBit) != 0) [[unlikely]] {
    first_open_ = contents_->transactions().FirstOpen();
    if ((shape.attributes & kControlBit) != 0) --written_.records;
  }
  AdvanceLocked();
  if (replicas_.has_followers() && wake_followers) WakeFollowersLocked();
  AppendInfo written = UnacknowledgedLocked(base, shape);
  written.acknowledged = EndLocked(AckLevelOf(acks)) >= written.offsets.end;
  if (!watchers_.empty()) TellWatchers(/*all=*/(shape.attributes & kControlBit) != 0);
  return written;
}

}  // namespace inlog::internal
