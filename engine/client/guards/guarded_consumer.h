// Keeps two threads from using one consumer at the same time.
#pragma once

#include <atomic>
#include <memory>

#include "absl/cleanup/cleanup.h"
#include "client/guards/call_guard.h"
#include "inlog/consumer.h"

namespace inlog::internal {

// The right to use one consumer. A producer shares it, because a transaction uses its consumer too.
class ConsumerAccess {
 public:
  // Returns `call()`, or kMisuse if another thread has the access. Calls on one thread can nest.
  template <typename Call>
  std::invoke_result_t<const Call&> Exclusively(const Call& call) {
    if (CallFrame::Includes(this)) return call();
    if (taken_.exchange(true, std::memory_order_acquire)) [[unlikely]]
      return Taken();
    const absl::Cleanup release = [this] { taken_.store(false, std::memory_order_release); };
    const CallFrame frame(this);
    return call();
  }
  bool taken() const { return taken_.load(); }

  // The asynchronous commits of this consumer's transactions that have not reported their outcome.
  std::atomic<int> commits_running{0};

 private:
  [[gnu::cold]] static absl::Status Taken();

  std::atomic<bool> taken_{false};
};

// A Consumer that passes each call to `consumer`, through `guard` and a ConsumerAccess.
std::unique_ptr<Consumer> GuardConsumer(std::unique_ptr<Consumer> consumer, CallGuard guard);

struct UnguardedConsumer {
  Consumer& consumer;
  std::shared_ptr<ConsumerAccess> access;
};
// Fails with kMisuse unless `consumer` comes from GuardConsumer in this process.
absl::StatusOr<UnguardedConsumer> Unguard(Consumer& consumer);

}  // namespace inlog::internal
