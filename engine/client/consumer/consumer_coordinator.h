// The consumer's side of its group: which partitions it holds, where it starts reading, and
// commits.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <vector>

#include "base/partition_id.h"
#include "client/consumer/fetcher.h"
#include "client/consumer/transaction_link.h"
#include "client/unconfirmed_commits.h"

namespace inlog::internal {

// Follows the GroupCoordinator's assignments by adding partitions to the Fetcher and removing them,
// and runs the rebalance callbacks. Only the consumer's thread may use it. `client`, `options` and
// `fetcher` must outlive it.
class ConsumerCoordinator {
 public:
  ConsumerCoordinator(const Client& client, const ConsumerOptions& options, Fetcher& fetcher,
                      std::shared_ptr<ConsumerWakeup> wakeup)
      : client_(client), options_(options), fetcher_(fetcher), wakeup_(std::move(wakeup)) {
    link_->membership = this;
    link_->wakeup = wakeup_;
  }
  ConsumerCoordinator(const ConsumerCoordinator&) = delete;
  ConsumerCoordinator& operator=(const ConsumerCoordinator&) = delete;
  ~ConsumerCoordinator() { link_->membership = nullptr; }

  // Null unless the consumer is subscribed.
  const std::shared_ptr<MemberSession>& session() const { return session_; }
  bool in_callback() const { return in_callback_; }

  absl::Status Subscribe(Subscription subscription, RebalanceCallbacks callbacks);
  absl::Status Assign(const std::vector<TopicPartition>& names);
  // Applies the changes to this member's assignment, and runs the rebalance callbacks for them.
  // Rejoins the group if the member was evicted. Requires a session.
  absl::Status Reconcile();
  // Gives up every partition, with the same callbacks and commits as a rebalance, and then leaves
  // the group. `keep_place` is as for GroupCoordinator::Leave.
  absl::Status Quit(bool keep_place);
  // Drops every partition and leaves the group, without callbacks or commits.
  void Leave(bool keep_place);
  absl::Status ReportStuck(const StuckRecord& record);

  // These three implement ResumableConsumer.
  absl::Status Restore(int64_t resume_token, bool keeps_place,
                       std::optional<Subscription> subscription, RebalanceCallbacks callbacks,
                       const ConsumerProgress& progress);
  ConsumerProgress TakeProgress();
  void Rewind();
  // Returns, once, the error of an assigned partition that Restore did not find.
  absl::Status TakeRestoreFailure() { return std::exchange(restore_failure_, {}); }

  // Returns the positions of these partitions, which must be held. Skips a partition that has no
  // position, or whose topic was deleted.
  std::vector<PartitionCommit> Positions(const std::vector<TopicPartition>& names);
  // Checks offsets that the application supplied, and adds the partition and leader epoch to each.
  absl::StatusOr<std::vector<PartitionCommit>> Resolve(std::vector<CommittedOffset> offsets);
  absl::Status Commit(std::vector<PartitionCommit> commits);
  absl::Status CommitAsync(std::vector<PartitionCommit> commits, DoneCallback done);
  // Commits all positions without waiting. A failure is reported as an event.
  void AutoCommit() { AutoCommit(fetcher_.names()); }

  absl::StatusOr<std::shared_ptr<TransactionConsumerLink>> Link();
  // Returns what a transaction should commit: `commits` if set, and otherwise all positions. Fails
  // if the consumer lost a partition, or a log lost its tail, after records were read there and
  // before they were committed.
  absl::StatusOr<GroupCommit> OfferToTransaction(
      const std::optional<std::vector<PartitionCommit>>& commits);
  // Call this before a commit. If the result is later called with true, these offsets become the
  // rewind positions of their partitions.
  UnconfirmedCommits<PartitionCommit>::Confirm ExpectCommit(std::vector<PartitionCommit> commits);
  // Moves every partition back to its rewind position, if an aborted transaction asked for that.
  void RewindIfDue() {
    if (!unconfirmed_.empty()) ApplyStoredCommits();
    if (link_->rewind_due.load(std::memory_order_acquire)) [[unlikely]]
      Rewind();
  }

 private:
  MemberSpec Spec() const;
  absl::Status Join();
  void NoteEnds(const Subscription& subscription);
  absl::Status Take(std::shared_ptr<ReadablePartition> partition);
  void Drop(const std::vector<TopicPartition>& names);
  void ApplyStoredCommits();
  absl::Status AwaitAsyncCommits();
  // Hands a commit to the GroupCoordinator, which calls change.done with the outcome unless this
  // fails.
  absl::Status Submit(std::vector<PartitionCommit> commits, OffsetChange change);
  // Drops what the member no longer owns.
  void DropLost(const Partitions& owned);
  void Revoke(const std::vector<TopicPartition>& names, bool even_if_none);
  void AutoCommit(const std::vector<TopicPartition>& names);
  void Call(const RebalanceCallbacks::Callback& callback, const std::vector<TopicPartition>& names,
            bool even_if_none = false);

  const Client& client_;
  const ConsumerOptions& options_;
  Fetcher& fetcher_;
  const std::shared_ptr<ConsumerWakeup> wakeup_;
  Subscription subscription_;
  RebalanceCallbacks callbacks_;
  std::shared_ptr<MemberSession> session_;
  // For StartFrom::kLatest: the end of each partition when its topic was subscribed to. The value
  // is unset if the end was not known then.
  EndsAtSubscribing ends_at_subscribing_;
  bool ends_changed_ = false;
  int64_t resume_token_ = 0;
  absl::Status restore_failure_;
  // Lost partitions. They stay here until on_lost has returned, in case the callback throws.
  std::vector<TopicPartition> untold_lost_;
  bool in_callback_ = false;
  bool committed_async_ = false;
  const std::shared_ptr<TransactionConsumerLink> link_ =
      std::make_shared<TransactionConsumerLink>();
  UnconfirmedCommits<PartitionCommit> unconfirmed_;
  // A partition that was dropped with uncommitted records since the last abort. Its next owner will
  // read those records too, so no transaction may commit until the consumer has rewound.
  std::optional<TopicPartition> dropped_midway_;
};

}  // namespace inlog::internal
