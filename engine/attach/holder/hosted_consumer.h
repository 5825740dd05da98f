// The engine's consumer that works for one consumer of a guest.
#pragma once

#include <memory>
#include <mutex>

#include "attach/holder/notices.h"
#include "client/client.h"

namespace inlog::internal {

// The guest's thread that is making a call.
class CallingGuest {
 public:
  // Runs a rebalance callback on that thread. Returns false if it threw, or the guest has gone.
  virtual bool CallBack(const ConsumerProgress& progress, size_t which,
                        const std::vector<TopicPartition>& partitions) = 0;

 protected:
  ~CallingGuest() = default;
};

// Any thread may call Use, Wake and Destroy. The other methods may be called only inside Use.
class HostedConsumer final : public ConsumerCalls {
 public:
  HostedConsumer(const Client& client, std::shared_ptr<GuestNotices> notices);

  absl::Status Open(int64_t handle, ConsumerOptions options, bool has_on_ready,
                    const ConsumerState& state);
  // Runs `call` while no other thread uses the consumer. Calls on one thread can nest. `guest` may
  // be null if the call runs no rebalance callback.
  absl::Status Use(CallingGuest* guest, absl::FunctionRef<void()> call);
  void Wake();
  // Leaves the group. Waits for the call that is in progress, and fails if that is the caller's
  // own.
  absl::Status Destroy();

  Consumer& consumer() { return *consumer_; }
  ConsumerProgress TakeProgress() { return resumable_->TakeProgress(); }

  absl::Status Subscribe(SubscriptionRequest subscription) override;
  absl::StatusOr<std::string> Poll(absl::Duration timeout) override;
  absl::StatusOr<RecordsPage> Read(TopicPartition partition, OffsetRange range) override;
  absl::Status CommitAsync(std::optional<std::vector<CommittedOffset>> offsets,
                           int64_t request) override;
  absl::Status Rewind() override;

 private:
  // Each forwards to the guest.
  RebalanceCallbacks Callbacks();

  const Client client_;
  const std::shared_ptr<GuestNotices> notices_;

  // Its waits end only with the engine, because Destroy must get it after the session has ended.
  Mutex using_;
  // Keeps the consumer alive during a Wake. Changing `consumer_` takes both mutexes.
  std::mutex wake_mutex_;
  std::unique_ptr<Consumer> consumer_;
  Isolation isolation_ = Isolation::kReadCommitted;
  ResumableConsumer* resumable_ = nullptr;
  CallingGuest* guest_ = nullptr;
};

}  // namespace inlog::internal
