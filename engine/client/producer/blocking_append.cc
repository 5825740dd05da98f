#include "client/producer/blocking_append.h"

#include "broker/signal_watcher.h"

namespace inlog::internal {
namespace {

// Blocks the calling thread on one partition, with one deadline for all of its waits.
class Waiter {
 public:
  Waiter(Partition& partition, Scheduler& caller, absl::Duration timeout)
      : partition_(partition), caller_(caller), deadline_(caller.Now() + timeout) {}
  ~Waiter() {
    if (watcher_ != nullptr) partition_.Unwatch(watcher_.get());
  }

  // Calls `step` until it returns a value or an error. Before it returns nothing, `step` must
  // register the watcher that it is given, unless that is null.
  template <typename T, typename Step>
  absl::StatusOr<T> Until(Step step) {
    absl::Status waited;
    while (true) {
      const Signal::Ticket ticket = watcher_ == nullptr ? 0 : watcher_->signal.ticket();
      INLOG_ASSIGN_OR_RETURN(const std::optional<T> result, step(watcher_));
      if (result) return *result;
      INLOG_RETURN_IF_ERROR(absl::IsDeadlineExceeded(waited) ? partition_.ExplainTimeout()
                                                             : waited);
      if (watcher_ == nullptr) {
        watcher_ = std::make_shared<SignalWatcher>("a write to be acknowledged");
      } else {
        waited = caller_.Wait(watcher_->signal, ticket, deadline_);
      }
    }
  }

  // Returns false if the batch was lost.
  absl::StatusOr<bool> AwaitAcknowledged(const AppendInfo& written, AckLevel level) {
    if (const std::shared_ptr<Replica> leader = partition_.LeaderToSync(written, level)) {
      // CheckAck, below, finds any error again.
      leader->AwaitSynced(written.offsets.end, caller_, deadline_).IgnoreError();
    }
    return Until<bool>(
        [&](const std::shared_ptr<Watcher>& watcher) -> absl::StatusOr<std::optional<bool>> {
          INLOG_ASSIGN_OR_RETURN(const Partition::AckState ack_state,
                                 partition_.CheckAck(written, level, watcher));
          if (ack_state == Partition::AckState::kPending) return std::nullopt;
          return std::optional(ack_state == Partition::AckState::kAcknowledged);
        });
  }

 private:
  Partition& partition_;
  Scheduler& caller_;
  const Instant deadline_;
  std::shared_ptr<SignalWatcher> watcher_;
};

}  // namespace

absl::StatusOr<bool> AwaitSynced(Partition& partition, const AppendInfo& written, Scheduler& caller,
                                 absl::Duration timeout) {
  partition.RequestSynced(written.offsets.end, /*but_leader=*/true);
  return Waiter(partition, caller, timeout).AwaitAcknowledged(written, AckLevel::kSynced);
}

absl::StatusOr<AppendInfo> FinishAppend(Partition& partition, TryAppend try_append,
                                        WriteRequest request,
                                        const absl::StatusOr<std::optional<AppendInfo>>& first,
                                        Scheduler& caller, absl::Duration timeout) {
  Waiter waiter(partition, caller, timeout);
  std::vector<AppendInfo> tries;
  const auto append = [&] {
    request.earlier_tries = tries;
    return waiter.Until<AppendInfo>(
        [&](const std::shared_ptr<Watcher>& watcher) { return try_append(request, watcher); });
  };
  const std::optional<AppendInfo> taken = first.value_or(std::nullopt);
  absl::StatusOr<AppendInfo> written = taken ? *taken : first.ok() ? append() : first.status();
  for (; written.ok(); written = append()) {
    const absl::StatusOr<bool> acknowledged =
        waiter.AwaitAcknowledged(*written, AckLevelOf(request.acks));
    INLOG_RETURN_IF_ERROR(WithMayBeWritten(acknowledged.status()));
    if (*acknowledged) return written;
    tries.push_back(*written);
  }
  // A caller that lost the race for expected_end will want to read the winning batch, so wait until
  // that batch is acknowledged.
  if (ReasonOf(written.status()) == Reason::kUnexpectedEnd) {
    if (const std::optional<AppendInfo> last = partition.LastAppend())
      waiter.AwaitAcknowledged(*last, AckLevel::kAll).IgnoreError();
  }
  // A lost try can reappear if the broker that wrote it becomes the leader again.
  return WithMayBeWritten(written.status(), !tries.empty());
}

}  // namespace inlog::internal
