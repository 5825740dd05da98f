// A listener's member of a share group: its consumer, and the thread that polls it and calls the
// handler.
//
// The thread polls as many records as the handler finishes in about a millisecond, and acknowledges
// them together. If a call is slow, a tick acknowledges the records before it, renews its lock, and
// gives the records after it back to the group.
#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <span>

#include "listener/handler_call.h"

namespace inlog::internal {

// How often the members of a listener must get a Tick.
absl::Duration TickInterval(const ListenerOptions& options);

class ShareGroupMember final : public GroupMember {
 public:
  ShareGroupMember(ListenerContext& context, int32_t index) : context_(context), index_(index) {}

  absl::Status Subscribe(Cluster& cluster) override;
  absl::Status Spawn() override;
  void Tick() override;
  bool AwaitLastTick(Instant deadline) override;
  void Finish() override;
  void Interrupt() override;

 private:
  // Returns OK once the member has left the group, or else the cancellation that ended the thread.
  absl::Status Run();
  void ConfirmAcknowledgements();
  absl::Status PollFailed(const absl::Status& error);
  absl::Status AwaitInterruption(absl::Duration timeout);
  // Returns how many records the next poll should take.
  absl::StatusOr<size_t> Work(ShareRecords polled);
  // These two call the handler for the records that they can claim. Each returns at a failure.
  absl::Status CallForEach(std::span<const ShareRecord> records);
  absl::Status CallForBatch(std::span<const ShareRecord> records);
  // Returns how many of the records, from the first, to try one by one.
  absl::StatusOr<size_t> BatchFailed(const absl::Status& error);
  // The handler has failed for the first record that is not handled.
  absl::Status HandlerFailed(const absl::Status& error);

  // These need `mutex_`.
  void AcceptHandled();
  // The handler must not get these records any more. They use no attempt.
  void GiveBackFrom(size_t first, std::optional<absl::Duration> delay = {});
  void Commit();

  ListenerContext& context_;
  const int32_t index_;
  HandlerCall call_{context_};
  std::atomic<bool> interrupted_{false};
  std::atomic<bool> ended_{false};
  Signal signal_{"a listener's next poll"};
  std::mutex wake_mutex_;  // Keeps the consumer alive during a Wake.
  std::unique_ptr<ShareConsumer> consumer_;
  std::shared_ptr<Task> task_;
  int64_t failed_polls_ = 0;
  // Whether there has been a CommitAsync since the last Commit, and for how many ticks.
  std::atomic<bool> has_unconfirmed_{false};
  int ticks_unconfirmed_ = 0;

  // Indexes into the poll's records. The thread claims a record before its call, and a tick claims
  // all that are left. The records before `handled_` need nothing more from the handler.
  std::atomic<size_t> claimed_{0};
  std::atomic<size_t> handled_{0};

  // Guards the rest.
  Mutex mutex_{*context_.runtime, "a listener's acknowledgements"};
  // The current poll, and those of its records that were not given back.
  ShareRecords polled_;
  std::span<const ShareRecord> records_;
  size_t acknowledged_ = 0;
  Instant polled_at_;
  Instant renewed_at_;
};

}  // namespace inlog::internal
