// The state that a transaction shares with the consumer whose offsets it commits. Either the
// producer or the consumer may be destroyed first.
#pragma once

#include <atomic>
#include <memory>

#include "client/consumer/wakeup.h"

namespace inlog::internal {

class ConsumerCoordinator;

struct TransactionConsumerLink {
  // Only for the consumer's thread. Null once the consumer is destroyed.
  ConsumerCoordinator* membership = nullptr;
  std::shared_ptr<ConsumerWakeup> wakeup{};
  std::atomic<bool> in_transaction{false};
  std::atomic<bool> rewind_due{false};
  // Counts the consumer's commits that were stored, or that CommitAsync accepted.
  std::atomic<uint64_t> commits{0};

  // Asks the consumer to rewind, which it does at its next call. Safe to call from any thread.
  void Rewind() {
    rewind_due = true;
    in_transaction = false;
    wakeup->Wake();
  }
};

// An internal interface that the engine's consumers implement in addition to Consumer.
class LinkableConsumer {
 public:
  // Fails unless the consumer belongs to `core` and may take part in transactions.
  virtual absl::StatusOr<std::shared_ptr<TransactionConsumerLink>> Link(const Core& core) = 0;

 protected:
  ~LinkableConsumer() = default;
};

}  // namespace inlog::internal
