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
  std::atomic<bool> in_transaction{false};
  // Asks the consumer to rewind at its next call.
  std::atomic<bool> rewind_due{false};
};

// Implemented by the Kafka consumer, so that a transaction can get its link.
class LinkableConsumer {
 public:
  virtual absl::StatusOr<std::shared_ptr<TransactionConsumerLink>> Link(
      const Connection& connection) = 0;

 protected:
  ~LinkableConsumer() = default;
};

// Implements Producer's methods for transactions, with the same contracts. The constructor's
// arguments must outlive it.
class TransactionManager {
 public:
  TransactionManager(Connection& connection, MessageSender& sender)
      : connection_(connection), sender_(sender) {}

  // `consumer` may be null.
  absl::Status Begin(Consumer* consumer);
  absl::Status AddOffsets(Consumer& consumer, std::optional<std::vector<CommittedOffset>> offsets);
  absl::Status Commit();
  absl::Status Abort();

  // OK while writes may be made.
  absl::Status Admit();
  void NoteFailedWrite(const absl::Status& failure);

 private:
  enum class State : uint8_t { kIdle, kOpen, kFailed, kInDoubt };

  absl::Status LinkTo(Consumer& consumer);
  absl::Status NoneOpen() const;
  absl::Status Prepare();
  absl::Status AbortLocked();
  void Finish(bool committed);

  Connection& connection_;
  MessageSender& sender_;
  std::atomic<State> state_{State::kIdle};
  std::mutex failure_mutex_;
  absl::Status failure_ INLOG_GUARDED_BY(failure_mutex_);

  // Guards all that follows.
  Mutex mutex_{connection_.scheduler(), "another thread to end the producer's transaction"};
  std::shared_ptr<TransactionConsumerLink> link_;
  // The offsets to commit. If unset, the consumer's positions are committed.
  std::optional<std::vector<CommittedOffset>> offsets_;
};

}  // namespace inlog::internal::kafka
