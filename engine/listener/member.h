// One of a listener's consumers, and the thread that polls it and calls the handler.
//
// Polling and handling share a thread, so records pass through no queue, and a partition can be
// revoked only between two calls of the handler. The thread unlocks the consumer while the handler
// runs. A tick can then commit for the thread, and makes the thread poll again after the current
// call.
#pragma once

#include <atomic>
#include <map>
#include <memory>
#include <mutex>
#include <set>
#include <vector>

#include "listener/partition_worker.h"

namespace inlog::internal {

class ListenerMember {
 public:
  ListenerMember(ListenerContext& context, int32_t index) : context_(context), index_(index) {}

  // Call these in this order, from one thread at a time. Finish waits for the member's thread, so
  // the CommitTimer must be stopping by then.
  absl::Status Subscribe(Cluster& cluster);
  absl::Status Spawn();
  void Tick();
  void Finish();

  // Makes the thread check the ListenerState and the CommitTimer. Safe to call from any thread, at
  // any time.
  void Interrupt();

 private:
  struct Slot {
    Slot(ListenerContext& context, ListenerState::MemberPartition member_partition)
        : worker(context, std::move(member_partition)) {}

    PartitionWorker worker;
    Offset commit_sent = PartitionWorker::kNothingDone;
    bool fetching = true;  // Not paused in the consumer.
    bool in_line = false;
    // What the consumer was last told. Unset if the worker has never been stuck.
    std::optional<StuckRecord> reported;
  };
  using Names = std::vector<TopicPartition>;

  // Returns OK once the member has left the group, or else the cancellation that ended the thread.
  absl::Status Run();
  absl::Status Poll();
  absl::Status PollFailed(const absl::Status& error);
  void Deal(Records records);
  // Runs each worker in `line_` once. If it is interrupted, the workers that did not run move to
  // the front of `line_`.
  void Work();
  // Acts on the worker's state: pauses or resumes its partition in the consumer, schedules its
  // retry, and adds it to `line_` if it can work.
  void Place(Slot& slot);
  // Returns how long a poll may wait.
  absl::Duration EndDueBackoffs();
  void CommitAsync();

  void Order(const Names& names, AtStuckRecord action);
  void Assigned(const Names& names);
  void Revoked(const Names& names);
  void Drop(const Names& names);

  ListenerContext& context_;
  const int32_t index_;
  std::atomic<bool> interrupted_{false};
  Signal interruption_{"a listener's next poll"};
  std::mutex wake_mutex_;  // Keeps the consumer alive during a Wake.

  // Guards the consumer, the set of slots, and the record of what was committed.
  Mutex mutex_{*context_.runtime, "a listener's consumer"};
  std::unique_ptr<Consumer> consumer_;
  std::map<TopicPartition, Slot> slots_;
  int64_t failed_commits_seen_ = 0;

  std::vector<Slot*> line_;
  std::set<std::pair<Instant, TopicPartition>> backoffs_;  // Some may be outdated.
  int64_t failed_polls_ = 0;
  std::shared_ptr<Task> task_;
};

}  // namespace inlog::internal
