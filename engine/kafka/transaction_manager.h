// The producer's side of transactions. Kafka's coordinator decides their outcome.
#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include "base/lock.h"
#include "kafka/message_sender.h"

namespace inlog::internal::kafka {

class ConsumerCoordinator;

// Links a transaction to the consumer whose offsets it commits. Either may be destroyed first.
struct TransactionConsumerLink {
  // Only for use on the consumer's thread. Null once the consumer is destroyed.
  ConsumerCoordinator* membership = nullptr;
  std::string group;
  std::atomic<bool> in_transaction{false};
  // Asks the consumer to rewind at its next call.
  std::atomic<bool> rewind_due{false};
  // The offsets of a transaction whose outcome the producer cannot learn. They are set before
  // `rewind_due`. The consumer then finds out whether they were stored.
  std::vector<CommittedOffset> doubtful;
  // Counts the consumer's commits that were stored, or that CommitAsync accepted.
  std::atomic<uint64_t> commits{0};
};

// Implemented by the Kafka consumer, so that a transaction can get its link.
class LinkableConsumer {
 public:
  virtual absl::StatusOr<std::shared_ptr<TransactionConsumerLink>> Link(
      const Connection& connection) = 0;

 protected:
  ~LinkableConsumer() = default;
};

// Implements Producer's methods for transactions, with the same contracts. No method waits for a
// callback while it holds the mutex, so a callback can always take the mutex.
class TransactionManager : public std::enable_shared_from_this<TransactionManager> {
 public:
  TransactionManager(std::shared_ptr<Connection> connection, std::shared_ptr<MessageSender> sender)
      : connection_(std::move(connection)), sender_(std::move(sender)) {}

  // `consumer` may be null.
  absl::Status Begin(Consumer* consumer);
  absl::Status AddOffsets(Consumer& consumer, std::optional<std::vector<CommittedOffset>> offsets);
  absl::Status Commit();
  absl::Status CommitAsync(DoneCallback done);
  absl::Status Abort();
  // Finishes an asynchronous commit, or else aborts the open transaction. No other can begin.
  void Close();

  // OK while writes may be made.
  absl::Status Admit();
  void NoteFailedWrite(const absl::Status& failure);

 private:
  enum class State : uint8_t { kIdle, kOpen, kFailed, kInDoubt };

  // A commit that has been asked for. Whichever thread next takes the mutex carries it out.
  struct CommitRequest {
    // False if the call only asks again for the outcome of a commit that is in doubt.
    bool is_first = false;
    // Why the transaction cannot commit. Afterwards, the outcome.
    absl::Status status{};
    std::vector<CommittedOffset> offsets{};
    Owned<rd_kafka_consumer_group_metadata_t, rd_kafka_consumer_group_metadata_destroy> member{};
  };

  // Takes the mutex, and carries out the requested commit, if there is one.
  absl::StatusOr<Mutex::Guard> Lock();
  // Refuses further writes, and takes the consumer's offsets. Only for the consumer's thread.
  absl::StatusOr<std::shared_ptr<CommitRequest>> RequestCommit();
  absl::Status TakeOffsets(CommitRequest& request);
  void CarryOutCommit();
  absl::Status Prepare(const CommitRequest& request);
  absl::Status CommitLocked(const CommitRequest& request);
  // Asks again for the outcome of a commit that is in doubt.
  absl::Status ResumeCommit() { return CommitLocked({}); }
  // Ends a commit whose outcome the producer cannot learn.
  void GiveUpCommit();
  absl::Status LinkTo(Consumer& consumer);
  absl::Status NoneOpen() const;
  absl::Status AbortLocked();
  void Finish(bool committed);

  const std::shared_ptr<Connection> connection_;
  const std::shared_ptr<MessageSender> sender_;
  std::atomic<bool> closed_{false};
  // Counts the transactions that have begun. The other two hold the number of the last one that
  // ended in that way.
  std::atomic<uint64_t> begun_{0};
  std::atomic<uint64_t> last_aborted_{0};
  std::atomic<uint64_t> last_committed_{0};
  std::atomic<State> state_{State::kIdle};
  std::mutex failure_mutex_;
  absl::Status failure_ INLOG_GUARDED_BY(failure_mutex_);

  // Guards all that follows.
  Mutex mutex_{connection_->scheduler(), "another thread to end the producer's transaction"};
  std::shared_ptr<TransactionConsumerLink> link_;
  // The offsets to commit. If unset, the consumer's positions are committed.
  std::optional<std::vector<CommittedOffset>> offsets_;
  // Tells the linked consumer whether the offsets were stored. May be null.
  std::function<void(bool stored)> confirm_;
  std::shared_ptr<CommitRequest> requested_;
  // These two describe the commit that is under way or in doubt.
  std::vector<CommittedOffset> committing_;
  int64_t end_requests_before_ = 0;
  // Not OK once a commit's outcome cannot be learned. Every later call fails with it.
  absl::Status unknown_outcome_;
  // The abort timed out. librdkafka now accepts nothing except another abort.
  bool abort_unfinished_ = false;
};

}  // namespace inlog::internal::kafka
