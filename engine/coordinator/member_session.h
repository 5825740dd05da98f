// What a consumer and the coordinator share while the consumer is a member.
#pragma once

#include <atomic>
#include <functional>
#include <optional>
#include <string>

#include "coordinator/subscription.h"
#include "inlog/consumer.h"
#include "inlog/runtime.h"

namespace inlog::internal {

struct MemberSpec {
  std::string group;
  std::string client_id;
  std::string instance_id;
  absl::Duration session_timeout;
  absl::Duration max_poll_interval;
  Assignor assignor;
  // Wakes the consumer. Called under the coordinator's lock.
  std::function<void()> wake;
  // Not zero for a guest's member, which presents the same token to the directory's next holder.
  int64_t resume_token = 0;
  // Not zero for a session that only stands in for a guest's member until that member resumes: the
  // wall time at which it stops waiting. Its assignor has only a name.
  int64_t stand_in_until_ms = 0;
  RebalanceProtocol protocol = RebalanceProtocol::kIncremental;
  std::vector<std::string> fallback_assignors{};
  bool replace_instance = false;

  bool is_eager() const { return protocol == RebalanceProtocol::kEager; }
};

// Holds the member's poll deadline, and whether its assignment has changed. Both are atomics, so a
// poll takes no coordinator lock while the group is stable.
class MemberSession {
 public:
  MemberSession(MemberSpec spec, Instant now)
      : spec_(std::move(spec)), deadline_((now + spec_.max_poll_interval).nanos) {}

  const MemberSpec& spec() const { return spec_; }
  // Set by the coordinator when it admits the session.
  std::string member_id;
  // Set when another session has taken the instance id, so that this one does not join again.
  std::atomic<bool> replaced{false};

  // Tells the member to call GroupCoordinator::Reconcile.
  void MarkChanged() {
    if (!changed_.exchange(true)) spec_.wake();
  }
  bool changed() const { return changed_.load(std::memory_order_acquire); }
  void ClearChanged() { changed_.store(false); }

  // Suspends the deadline, because a member that is waiting for records is not late.
  void BeginWaiting() {
    int64_t deadline = deadline_.load();
    while (deadline >= 0 && !deadline_.compare_exchange_weak(deadline, kWaiting)) {
    }
  }
  // Sets the deadline for the next poll. Returns true if the coordinator dropped its timer, and
  // must be asked to set a new one.
  bool EndWaiting(Instant now) {
    return deadline_.exchange((now + spec_.max_poll_interval).nanos) == kWaitingUnwatched;
  }
  // Returns the deadline, for the coordinator's timer. Returns nothing if the member is waiting.
  // The coordinator then drops the timer, so that an idle engine has no timers.
  std::optional<Instant> DeadlineOrUnwatch() {
    int64_t deadline = kWaiting;
    if (deadline_.compare_exchange_strong(deadline, kWaitingUnwatched)) return std::nullopt;
    if (deadline == kWaitingUnwatched) return std::nullopt;
    return Instant{deadline};
  }

 private:
  static constexpr int64_t kWaiting = -1;
  static constexpr int64_t kWaitingUnwatched = -2;

  const MemberSpec spec_;
  std::atomic<bool> changed_{false};
  std::atomic<int64_t> deadline_;
};

}  // namespace inlog::internal
