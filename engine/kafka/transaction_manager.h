// A producer's side of its transactions, which Kafka's coordinator decides.
#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include "kafka/message_sender.h"

namespace inlog::internal::kafka {

class Membership;

// What a transaction holds of the consumer whose offsets it commits. Either may go first.
struct ConsumerTie {
  // For the consumer's thread. Null once the consumer is gone.
  Membership* membership = nullptr;
  std::atomic<bool> in_transaction{false};
  // The consumer does it at its next call.
  std::atomic<bool> rewind_due{false};
};

class Tieable {
 public:
  virtual absl::StatusOr<std::shared_ptr<ConsumerTie>> Tie(const Connection& connection) = 0;

 protected:
  ~Tieable() = default;
};

// The methods are those of Producer, with its contracts. The arguments outlive it.
class Transactor {
 public:
  Transactor(Connection& connection, Outbox& outbox) : connection_(connection), outbox_(outbox) {}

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

  absl::Status TieTo(Consumer& consumer);
  absl::Status NoneOpen() const;
  absl::Status Prepare();
  absl::Status AbortInTurn();
  void Finish(bool committed);

  Connection& connection_;
  Outbox& outbox_;
  std::atomic<State> state_{State::kIdle};
  std::mutex failure_mutex_;
  absl::Status failure_;

  // Guards all that follows.
  Mutex turn_{connection_.scheduler(), "another thread to end the producer's transaction"};
  std::shared_ptr<ConsumerTie> tie_;
  // Unset: the consumer's positions.
  std::optional<std::vector<CommittedOffset>> offsets_;
};

}  // namespace inlog::internal::kafka
