#include "kafka/rebalance_watch.h"

#include <algorithm>
#include <array>

#include "base/errors.h"

namespace inlog::internal::kafka {

void RebalanceWatch::Read(std::string_view facility, std::string_view line) {
  if (facility == "HEARTBEAT") {
    const ScopedLock lock(mutex_);
    ++causes_;
  }
  // The line is: Group "NAME" changed join state OLD -> NEW (state STATE)
  constexpr std::string_view kArrow = " -> ";
  if (facility != "CGRPJOINSTATE" || line.rfind(kArrow) == std::string_view::npos) return;
  line.remove_prefix(line.rfind(kArrow) + kArrow.size());
  constexpr std::array kJoining{"init", "wait-metadata", "wait-join", "wait-sync",
                                "wait-incr-unassign-to-complete"};
  {
    const ScopedLock lock(mutex_);
    joining_ = std::ranges::count(kJoining, line.substr(0, line.find(' '))) > 0;
    ++causes_;
  }
  calmed_.Notify();
}

void RebalanceWatch::Change(absl::FunctionRef<void()> call) {
  ScopedLock lock(mutex_);
  ++changing_;
  lock.unlock();
  call();
  lock.lock();
  --changing_;
  ++causes_;
  lock.unlock();
  calmed_.Notify();
}

absl::Status RebalanceWatch::Submit(Scheduler& scheduler, Instant deadline,
                                    absl::FunctionRef<absl::Status()> round_trip,
                                    absl::FunctionRef<void()> submit) {
  // If the coordinator is so slow that a new heartbeat starts during every round trip, take the
  // small risk. Otherwise no commit would ever be sent.
  constexpr int kRoundTripsMax = 8;
  for (int round_trips = 0;; ++round_trips) {
    const absl::Status waited = scheduler.Await(calmed_, deadline, [&] {
      const ScopedLock held(mutex_);
      return IsCalm();
    });
    if (absl::IsDeadlineExceeded(waited))
      return Error(Reason::kTimedOut, "cannot commit: the group is still rebalancing");
    INLOG_RETURN_IF_ERROR(waited);
    ScopedLock lock(mutex_);
    if (IsCalm() && (settled_causes_ == causes_ || round_trips >= kRoundTripsMax)) {
      submit();
      return absl::OkStatus();
    }
    const uint64_t causes = causes_;
    lock.unlock();
    // Answers come in order, so after this one librdkafka has handled the earlier heartbeats.
    INLOG_RETURN_IF_ERROR(round_trip());
    lock.lock();
    settled_causes_ = causes;
  }
}

}  // namespace inlog::internal::kafka
