// One of a listener's consumers, and the thread that polls it and calls the handler.
//
// Polling and handling share a thread, so a record crosses no queue, and a partition can only leave
// between two calls. The thread lets go of the consumer while it handles; a tick then commits on
// its behalf, and makes it poll again after the present call.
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

  // In this order, by one thread at a time. Finish waits for the thread, once the pacer is
  // stopping.
  absl::Status Subscribe(Cluster& cluster);
  absl::Status Spawn();
  void Tick();
  void Finish();

  // Has the thread look at the board and the pacer. Safe to call from any thread, at any time.
  void Interrupt();

 private:
  struct Slot {
    Slot(ListenerContext& context, ListenerState::Holding holding)
        : worker(context, std::move(holding)) {}

    PartitionWorker worker;
    Offset commit_sent = PartitionWorker::kNothingDone;
    bool fetching = true;  // Not paused in the consumer.
    bool in_line = false;
  };
  using Names = std::vector<TopicPartition>;

  // Returns OK once it has left the group, and otherwise the cancellation that ended it.
  absl::Status Run();
  absl::Status Poll();
  absl::Status PollFailed(const absl::Status& error);
  void Deal(Records records);
  // Gives each lane in line a turn, and leaves first in line those that an interruption passed
  // over.
  void Work();
  // Tells the consumer, the line and the timers what state a lane is in.
  void Place(Slot& slot);
  // Returns how long a poll may wait.
  absl::Duration EndDueBackoffs();
  void CommitAsync();

  void Assigned(const Names& names);
  void Revoked(const Names& names);
  void Drop(const Names& names);

  ListenerContext& context_;
  const int32_t index_;
  std::atomic<bool> interrupted_{false};
  Signal interruption_{"a listener's next poll"};
  std::mutex wake_mutex_;  // Keeps the consumer alive during a Wake.

  // For the consumer, which slots there are, and what was committed.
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
