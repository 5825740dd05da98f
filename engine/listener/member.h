// A listener's member of a consumer group: its consumer, and the thread that polls it and calls the
// handler.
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

#include "listener/crash_recovery.h"
#include "listener/partition_worker.h"

namespace inlog::internal {

class ListenerMember final : public GroupMember {
 public:
  ListenerMember(ListenerContext& context, int32_t index) : context_(context), index_(index) {}

  absl::Status Subscribe(Cluster& cluster) override;
  absl::Status Spawn() override;
  void Tick() override;
  void Finish() override;
  void Interrupt() override;

 private:
  struct Slot {
    Slot(ListenerContext& context, HandlerCall& call,
         ListenerState::MemberPartition member_partition)
        : worker(context, call, std::move(member_partition)), recovery(context.options) {}

    bool can_work() const { return !worker.held_up() && worker.has_records(); }

    PartitionWorker worker;
    CrashRecovery recovery;
    Offset commit_sent = PartitionWorker::kNothingDone;
    std::string metadata_sent;
    // The consumer's position may be past the last record that was handled.
    bool may_lag = false;
    // How long the handler took in this round. Unset if the worker had no turn.
    std::optional<absl::Duration> took;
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
  // Runs the workers of `line_`, with the commits around that which CrashRecovery needs. `guard`
  // holds `mutex_`, except while the handler runs.
  absl::Status WorkInLine(Mutex::Guard& guard);
  // Runs each worker in `line_` once. If it is interrupted, the workers that did not run move to
  // the front of `line_`.
  void Work();
  // Acts on the worker's state: pauses or resumes its partition in the consumer, schedules its
  // retry, and adds it to `line_` if it can work.
  void Place(Slot& slot);
  // Returns how long a poll may wait.
  absl::Duration EndDueBackoffs();
  // Moves the offsets to commit past markers and aborted records, so that the lag can reach zero.
  void PassHiddenOffsets();
  // The commits that differ from those sent before, or all of them if one has failed since.
  std::vector<CommittedOffset> TakeCommits();
  void CommitAsync();
  void CommitNow();

  void Order(const Names& names, AtStuckRecord action);
  void Assigned(const Names& names);
  void Revoked(const Names& names);
  void Drop(const Names& names);

  ListenerContext& context_;
  const int32_t index_;
  HandlerCall call_{context_};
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
  bool all_may_lag_ = false;
  // Each interruption makes one poll return no records, and that poll has passed nothing.
  bool poll_was_woken_ = false;
  bool wake_is_pending_ = false;
  std::shared_ptr<Task> task_;
};

}  // namespace inlog::internal
