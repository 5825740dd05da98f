// A guest's consumer as it exists under one holder after another.
#pragma once

#include <exception>
#include <map>
#include <memory>

#include "attach/guest/attachment.h"
#include "client/consumer/wakeup.h"

namespace inlog::internal {

// Every reply of the holder says what has changed in the consumer. So this object always has the
// consumer's state, and gives it to the next holder.
//
// Only the consumer's thread may call Call and the methods that must run in a turn. Any thread may
// call the others.
class RemoteConsumer final : public GuestHandle,
                             public CallObserver,
                             public std::enable_shared_from_this<RemoteConsumer> {
 public:
  RemoteConsumer(std::shared_ptr<Attachment> attachment, ConsumerOptions options);

  Attachment& attachment() const { return *attachment_; }
  const ConsumerOptions& options() const { return options_; }
  int64_t number() const { return number_; }
  ConsumerWakeup& wakeup() const { return *wakeup_; }

  // Returns `call()`, which runs while no other thread uses the state. Turns on one thread can
  // nest. Rethrows the exception of a rebalance callback.
  template <typename Call>
  std::invoke_result_t<const Call&> InTurn(const Call& call) {
    Mutex::Guard turn;
    if (!CallFrame::Includes(this)) {
      INLOG_ASSIGN_OR_RETURN(turn, turn_.Lock());
    }
    const CallFrame frame(this);
    auto result = call();
    if (thrown_) std::rethrow_exception(std::exchange(thrown_, nullptr));
    return result;
  }

  // ---- These must run in a turn.

  // Returns `call(link)`, for a link under which the holder has the consumer.
  template <typename Call>
  auto WithHolder(IfInDoubt if_in_doubt, const Call& call) {
    const auto on = [&](const std::shared_ptr<HolderLink>& link) -> decltype(call(link)) {
      if (thrown_) return Error(Reason::kOther, "a rebalance callback threw");
      INLOG_RETURN_IF_ERROR(BindTo(link));
      return call(link);
    };
    // A callback belongs to the holder that called it.
    return in_callback_ ? on(link_) : attachment_->WithHolder(if_in_doubt, on);
  }
  // Makes sure that the holder has the consumer, and that an aborted transaction has rewound it.
  absl::Status BindTo(const std::shared_ptr<HolderLink>& link);
  template <auto kMethod, typename... Arguments>
  ResultOf<kMethod> CallOn(HolderLink& link, const Arguments&... arguments) {
    ResultOf<kMethod> result = link.Call<kMethod>({number_, this}, arguments...);
    if (!in_callback_ && !IsDisconnected(StatusOf(result))) callback_unconfirmed_ = false;
    return result;
  }

  bool in_callback() const { return in_callback_; }
  bool callback_threw() const { return thrown_ != nullptr; }
  std::vector<TopicPartition> assignment() const;
  void SetSubscription(std::optional<SubscriptionRequest> subscription,
                       RebalanceCallbacks callbacks);
  // Never waits for a holder, because the next one learns of the pause from the state.
  absl::Status SetPaused(const TopicPartition& partition, bool paused);
  // Destroys the holder's consumer. No other call may follow.
  void Destroy();

  // ---- For the transaction that commits the consumer's offsets.

  std::atomic<bool> in_transaction{false};
  // Makes the consumer's next call rewind it first.
  void Rewind();
  // `carry_out` runs at the start of the consumer's next call, because it needs the positions of
  // now.
  void SetPendingCommit(std::function<void()> carry_out);
  void CarryOutPendingCommit();

  // Makes the holder's Poll return.
  void WakeHolder();

  void OnHolderChanged() override;
  void OnReady() override { wakeup_->Wake(); }
  const Assignor* assignor() const override { return &options_.assignor; }

 private:
  void Apply(ConsumerProgress progress) override;
  bool CallBack(size_t which, const std::vector<TopicPartition>& partitions) override;
  void ResumeInBackground();

  const std::shared_ptr<Attachment> attachment_;
  const ConsumerOptions options_;
  const int64_t number_ = attachment_->NewHandleNumber();
  const int64_t resume_token_ = attachment_->NewResumeToken();
  const std::shared_ptr<ConsumerWakeup> wakeup_;
  const std::shared_ptr<CallbackQueue> background_ = attachment_->NewBackgroundQueue();
  std::atomic<bool> rewind_due_{false};

  // Guards the members from here to `mutex_`.
  Mutex turn_{attachment_->callbacks.scheduler(), "a consumer to resume under a new holder"};
  // The link under which the holder has the consumer, if any.
  std::shared_ptr<HolderLink> link_;
  std::optional<SubscriptionRequest> subscription_;
  RebalanceCallbacks callbacks_;
  std::map<TopicPartition, FetchProgress> held_;
  std::optional<TopicPartition> dropped_midway_;
  EndsAtSubscribing ends_at_subscribing_;
  std::exception_ptr thrown_;
  bool in_callback_ = false;
  // The holder may not know that the last callback has ended, nor what that callback did.
  bool callback_unconfirmed_ = false;
  bool destroyed_ = false;

  std::mutex mutex_;
  std::function<void()> pending_commit_ INLOG_GUARDED_BY(mutex_);
};

// An internal interface that a guest's consumers implement in addition to Consumer.
class AttachedConsumerLink {
 public:
  // Fails unless the consumer belongs to `attachment` and may take part in transactions.
  virtual absl::StatusOr<std::shared_ptr<RemoteConsumer>> Link(const Attachment& attachment) = 0;

 protected:
  ~AttachedConsumerLink() = default;
};

}  // namespace inlog::internal
