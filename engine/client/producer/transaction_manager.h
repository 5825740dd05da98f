// A producer's side of its transactions.
#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "client/consumer/transaction_link.h"
#include "client/producer/record_accumulator.h"

namespace inlog::internal {

// Runs one producer's transactions. It relies on the TransactionCoordinator to store decisions and
// on the RecordAccumulator to flush Sends. Begin, AddOffsets, Commit, CommitAsync and Abort have
// the contracts of the matching Producer methods.
//
// No method waits for a callback while it holds the mutex, so a callback can always take the mutex.
class TransactionManager : public std::enable_shared_from_this<TransactionManager> {
 public:
  // Fences the previous producer with this transactional id.
  static absl::StatusOr<std::shared_ptr<TransactionManager>> Make(
      const Client& client, const ProducerOptions& options, const IdClaim& claim,
      std::shared_ptr<RecordAccumulator> queue);
  TransactionManager(const Client& client, const ProducerOptions& options,
                     std::shared_ptr<TransactionalIdOwner> id_owner,
                     std::shared_ptr<RecordAccumulator> queue);

  // `consumer` may be null.
  absl::Status Begin(Consumer* consumer);
  absl::Status AddOffsets(Consumer& consumer, std::optional<std::vector<CommittedOffset>> offsets);
  absl::Status AddGroupOffsets(const GroupMetadata& member, std::vector<CommittedOffset> offsets);
  // An error in `accepted` aborts the transaction, and is returned.
  absl::Status AddAccepted(const absl::StatusOr<AcceptedRecords>& accepted);
  absl::Status Commit();
  absl::Status CommitAsync(DoneCallback done);
  absl::Status Abort();
  // Finishes an asynchronous commit, or else aborts the open transaction. No other can begin.
  void Close();

  // Aborts the transaction in which a write failed, and returns the error to give its caller.
  absl::Status NoteFailedWrite(const absl::Status& failure);

 private:
  using Handle = TransactionCoordinator::Handle;

  // A commit that has been asked for. Whichever thread next takes the mutex carries it out.
  struct CommitRequest {
    Instant started;
    absl::StatusOr<GroupCommit> offsets{};
    // Tells the linked consumer whether the offsets were stored. May be null.
    std::function<void(bool stored)> confirm{};
    absl::Status outcome{};
    // CommitAsync has accepted the commit, so an engine that is closing still finishes it.
    bool accepted = false;
  };

  // Takes the mutex, and carries out the requested commit, if there is one.
  absl::StatusOr<Mutex::Guard> Lock();
  // Refuses further writes, and takes the consumer's offsets. Only for the consumer's thread.
  absl::StatusOr<std::shared_ptr<CommitRequest>> RequestCommit();
  void CarryOutCommit();
  absl::Status CommitLocked(CommitRequest& request);
  absl::Status AbortLocked();
  // Waits for the callbacks of the earlier Sends, where that is possible, and forgets their
  // failures.
  absl::Status AwaitCallbacks();

  absl::StatusOr<std::shared_ptr<TransactionConsumerLink>> LinkTo(Consumer& consumer) const;
  absl::Status NoneOpen() const;
  // Refuses further writes, and waits for the outcome of the writes in progress.
  absl::Status EndWrites();
  // Waits until every record that the transaction wrote or read would survive a power cut.
  absl::Status SyncRecords(const GroupCommit& offsets);
  absl::StatusOr<GroupCommit> Offsets();
  absl::Status Decide(const CommitRequest& request);
  // Releases the records of share groups, if the transaction is aborted.
  void ReleaseIfAborted();
  // Releases the transaction, which is no longer open. Rewinds the consumer unless the transaction
  // committed, and writes the markers if it has ended.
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
  // The offsets to commit. If unset, the consumer's positions are committed.
  std::optional<std::vector<PartitionCommit>> offsets_;
  // From AddGroupOffsets. A transaction has either these or a linked consumer.
  GroupCommit unlinked_offsets_;
  std::vector<std::shared_ptr<TransactionAccepts>> accepts_;
  // The previous transaction, if its commit failed with MayBeWritten().
  Handle unanswered_;
  std::shared_ptr<CommitRequest> requested_;
  // Whether CommitAsync was called for the latest transaction.
  bool committed_async_ = false;
  bool closed_ = false;
};

}  // namespace inlog::internal
