// The transactions of a guest's producer.
#pragma once

#include <memory>

#include "attach/guest/send_buffer.h"

namespace inlog::internal {

// It plays the part of the engine's TransactionManager, and its methods have the same contracts.
// Safe to call from any thread.
class GuestTransactions : public std::enable_shared_from_this<GuestTransactions> {
 public:
  GuestTransactions(std::shared_ptr<RemoteProducer> remote, std::shared_ptr<SendBuffer> buffer)
      : remote_(std::move(remote)), buffer_(std::move(buffer)) {}

  absl::Status Begin(Consumer* consumer);
  absl::Status AddOffsets(Consumer& consumer, std::optional<std::vector<CommittedOffset>> offsets);
  absl::Status AddGroupOffsets(const GroupMetadata& member,
                               const std::vector<CommittedOffset>& offsets);
  absl::Status AddAccepted(const absl::StatusOr<AcceptedRecords>& accepted);
  absl::Status Commit();
  absl::Status CommitAsync(DoneCallback done);
  absl::Status Abort();
  // Finishes a commit that has begun, and otherwise aborts the open transaction.
  void Close();

 private:
  using Handle = std::shared_ptr<GuestTransaction>;

  // Takes the lock, and first carries out the commit that CommitAsync has requested, if any.
  absl::StatusOr<Mutex::Guard> Lock();
  // These need the lock.
  absl::StatusOr<std::shared_ptr<RemoteConsumer>> LinkTo(Consumer& consumer) const;
  absl::Status NoneOpen() const;
  absl::Status CommitOpen();
  absl::Status CommitAgain();
  absl::Status AbortOpen();
  void Finish(const absl::Status& outcome);

  template <auto kMethod>
  absl::Status Call(const GuestTransaction& transaction) {
    return transaction.link->Call<kMethod>({remote_->number()});
  }

  const std::shared_ptr<RemoteProducer> remote_;
  const std::shared_ptr<SendBuffer> buffer_;

  // Guards the rest.
  Mutex mutex_{*remote_->attachment().runtime, "another thread to end the producer's transaction"};
  Handle open_;
  bool commit_requested_ = false;
  // The last transaction, if its commit failed with MayBeWritten().
  Handle unanswered_;
  // Set once the producer is known to be fenced, or is closed.
  absl::Status stopped_;
};

}  // namespace inlog::internal
