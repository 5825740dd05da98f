// A consumer's dealings with its group: which partitions it holds, where it starts, and committing.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <vector>

#include "base/partition_id.h"
#include "client/consumer/fetcher.h"
#include "client/consumer/transaction_link.h"

namespace inlog::internal {

// Belongs to the consumer's thread. The arguments outlive it.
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

  // Null unless it is subscribed.
  const std::shared_ptr<MemberSession>& session() const { return session_; }
  bool in_callback() const { return in_callback_; }

  absl::Status Subscribe(Subscription subscription, RebalanceCallbacks callbacks);
  absl::Status Assign(const std::vector<TopicPartition>& names);
  // Follows the group's changes, calling back for each. Needs a session.
  absl::Status Reconcile();
  // Gives up every partition, calling back and committing as for a rebalance, then leaves.
  absl::Status Quit(bool keep_place);
  // Just leaves.
  void Leave(bool keep_place);

  // The positions of these partitions, where they have one and the topic still exists.
  std::vector<PartitionCommit> Positions(const std::vector<TopicPartition>& names);
  absl::StatusOr<std::vector<PartitionCommit>> Resolve(std::vector<CommittedOffset> offsets);
  absl::Status Commit(std::vector<PartitionCommit> commits);
  absl::Status CommitAsync(std::vector<PartitionCommit> commits, DoneCallback done);
  // Commits all positions without waiting. A failure is reported as an event.
  void AutoCommit() { AutoCommit(fetcher_.names()); }

  absl::StatusOr<std::shared_ptr<TransactionConsumerLink>> Link();
  // `commits`, or else all positions. Fails if a partition was taken with records uncommitted.
  absl::StatusOr<GroupCommit> OfferToTransaction(
      const std::optional<std::vector<PartitionCommit>>& commits);
  void NoteCommitted(const std::vector<PartitionCommit>& commits);
  void RewindIfDue() {
    if (link_->rewind_due.load(std::memory_order_acquire)) [[unlikely]]
      Rewind();
  }

 private:
  absl::Status Join();
  void NoteEnds(const Subscription& subscription);
  absl::Status Take(std::shared_ptr<ReadablePartition> partition);
  void Drop(const std::vector<TopicPartition>& names);
  void Rewind();
  // Drops what the member no longer owns.
  void DropLost(const Partitions& owned);
  void Revoke(const std::vector<TopicPartition>& names);
  void AutoCommit(const std::vector<TopicPartition>& names);
  void Call(const RebalanceCallbacks::Callback& callback, const std::vector<TopicPartition>& names);

  const Client& client_;
  const ConsumerOptions& options_;
  Fetcher& fetcher_;
  const std::shared_ptr<ConsumerWakeup> wakeup_;
  Subscription subscription_;
  RebalanceCallbacks callbacks_;
  std::shared_ptr<MemberSession> session_;
  // For StartFrom::kLatest. Unset where that was not known.
  std::map<PartitionId, std::optional<Position>> ends_at_subscribing_;
  // Kept until on_lost has returned.
  std::vector<TopicPartition> untold_lost_;
  bool in_callback_ = false;
  bool committed_async_ = false;
  const std::shared_ptr<TransactionConsumerLink> link_ =
      std::make_shared<TransactionConsumerLink>();
  uint64_t commits_ = 0;
  // Since the last abort, one that went with records uncommitted. Its next owner has those too.
  std::optional<TopicPartition> dropped_midway_;
};

}  // namespace inlog::internal
