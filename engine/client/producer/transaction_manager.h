// A producer's side of its transactions.
#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "client/consumer/transaction_link.h"
#include "client/producer/record_accumulator.h"

namespace inlog::internal {

// The methods are those of Producer, with its contracts.
class TransactionManager {
 public:
  // Fences the id's last producer.
  static absl::StatusOr<std::unique_ptr<TransactionManager>> Make(
      const Client& client, const ProducerOptions& options,
      std::shared_ptr<RecordAccumulator> queue);
  TransactionManager(const Client& client, const ProducerOptions& options,
                     std::shared_ptr<TransactionalIdOwner> id_owner,
                     std::shared_ptr<RecordAccumulator> queue);
  ~TransactionManager();

  // `consumer` may be null.
  absl::Status Begin(Consumer* consumer);
  absl::Status AddOffsets(Consumer& consumer, std::optional<std::vector<CommittedOffset>> offsets);
  absl::Status Commit();
  absl::Status Abort();

  // Aborts the transaction in which a write failed, and returns the error to give its caller.
  absl::Status NoteFailedWrite(const absl::Status& failure);

 private:
  using Handle = TransactionCoordinator::Handle;

  absl::StatusOr<std::shared_ptr<TransactionConsumerLink>> LinkTo(Consumer& consumer) const;
  absl::Status NoneOpen() const;
  // Refuses further writes, and waits for the outcome of those under way.
  absl::Status EndWrites();
  // Waits until all that it wrote and read would survive a power cut.
  absl::Status SyncRecords(const GroupCommit& offsets);
  absl::StatusOr<GroupCommit> Offsets();
  absl::Status Decide();
  // Lets go of the transaction, which is no longer open.
  void Finish();

  const Client client_;
  TransactionCoordinator& coordinator_;
  const absl::Duration timeout_;
  const absl::Duration delivery_timeout_;
  const std::shared_ptr<TransactionalIdOwner> id_owner_;
  const std::shared_ptr<RecordAccumulator> queue_;

  // Guards all that follows.
  Mutex mutex_;
  Handle open_;
  std::shared_ptr<TransactionConsumerLink> link_;
  // Unset: the consumer's positions.
  std::optional<std::vector<PartitionCommit>> offsets_;
  // The last, if its commit failed with MayBeWritten().
  Handle unanswered_;
};

}  // namespace inlog::internal
