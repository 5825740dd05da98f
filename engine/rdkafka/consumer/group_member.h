#pragma once

#include <mutex>
#include <set>

#include "rdkafka/consumer/consumer_slot.h"
#include "rdkafka/consumer/poll_watch.h"
#include "rdkafka/consumer/rebalancer.h"
#include "rdkafka/consumer/subscription.h"
#include "rdkafka/lazy_task.h"

namespace inlog::internal::rdkafka {

// The task that keeps a client in its group. Its inlog Consumer pauses every partition, and so
// reads nothing. That consumer's callbacks go to the Rebalancer, and wait there for the
// application. The public methods are safe to call from any thread.
class GroupMember {
 public:
  struct Summary {
    bool is_member = false;
    int64_t rebalances = 0;
  };

  GroupMember(Client& client, Assignment& assignment, Committer& committer, PollWatch& polls);

  // A null `subscription` leaves the group.
  void Subscribe(std::shared_ptr<const Subscription> subscription);
  std::shared_ptr<const Subscription> subscription();
  // Waits until the task has seen all that has happened in the group, or needs the application.
  void Settle();
  // Starts to give up every partition, commit and leave. At the end it yields the consumer's queue.
  void Close();
  bool is_closing() const { return is_closing_; }
  bool is_closed() const { return is_closed_; }
  // Leaves the group without telling the application.
  void Stop();

  Rebalancer& rebalancer() { return rebalancer_; }
  Summary summary() { return {!committer_.member().member_id.empty(), rebalancer_.rebalances()}; }

 private:
  // Makes the task look at everything again. Returns the number of this request.
  uint64_t Ask();

  // The rest are the task's own.
  void Run();
  // These two return when they must run next.
  Instant Step(bool is_asked);
  absl::StatusOr<Instant> Participate(const Subscription& subscription, bool is_asked);
  absl::Status FollowTopics(const Subscription& subscription);
  ConsumerOptions Options() const;
  RebalanceCallbacks Callbacks();
  void Leave(bool keeps_place);
  // Leaves at once, and then tells the application that its partitions are lost.
  void Lose();
  void HandleFailure(const absl::Status& failure);
  Instant PollDeadline() const;
  // As Rebalancer::Await. If `is_timed`, gives up when the application stops polling.
  bool Await(const std::function<bool()>& is_answered, bool is_timed);

  Client& client_;
  Assignment& assignment_;
  Committer& committer_;
  PollWatch& polls_;
  const absl::Duration poll_interval_max_;
  Rebalancer rebalancer_;
  ConsumerSlot consumer_;
  std::atomic<bool> is_stopping_{false};
  std::atomic<bool> is_closing_{false};
  // Closing ends then, even if the application never answers the last revocation.
  std::atomic<int64_t> close_deadline_nanos_{Instant::Never().nanos};
  std::atomic<bool> is_closed_{false};
  std::atomic<bool> must_leave_{false};
  // For Settle.
  std::atomic<uint64_t> asked_{0};
  std::atomic<uint64_t> answered_{0};
  std::atomic<bool> is_awaiting_{false};
  Signal settled_{"a group's member to catch up"};
  std::mutex mutex_;
  std::shared_ptr<const Subscription> subscription_ INLOG_GUARDED_BY(mutex_);

  const Rebalancer::Await timed_;
  const Rebalancer::Await untimed_;
  std::vector<std::string> topics_;
  std::set<std::string> reported_missing_;
  Instant next_refresh_;
  // The member has left because the application did not poll, and rejoins when it does.
  bool is_overdue_ = false;
  absl::Status last_failure_;
  LazyTask task_;
};

}  // namespace inlog::internal::rdkafka
