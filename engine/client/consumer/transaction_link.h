// What a transaction holds of the consumer whose offsets it commits. Either may go first.
#pragma once

#include <atomic>
#include <memory>

#include "client/consumer/wakeup.h"

namespace inlog::internal {

class ConsumerCoordinator;

struct TransactionConsumerLink {
  // For the consumer's thread. Null once the consumer is gone.
  ConsumerCoordinator* membership = nullptr;
  std::shared_ptr<ConsumerWakeup> wakeup{};
  std::atomic<bool> in_transaction{false};
  std::atomic<bool> rewind_due{false};

  // Any thread. The consumer does it at its next call.
  void Rewind() {
    rewind_due = true;
    in_transaction = false;
    wakeup->Wake();
  }
};

// The engine's consumers have this beside their public interface.
class LinkableConsumer {
 public:
  // Fails unless the consumer is one of `core`, and fit for transactions.
  virtual absl::StatusOr<std::shared_ptr<TransactionConsumerLink>> Link(const Core& core) = 0;

 protected:
  ~LinkableConsumer() = default;
};

}  // namespace inlog::internal
