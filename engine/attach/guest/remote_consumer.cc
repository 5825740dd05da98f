#include "attach/guest/remote_consumer.h"

#include "client/contract.h"

namespace inlog::internal {

RemoteConsumer::RemoteConsumer(std::shared_ptr<Attachment> attachment, ConsumerOptions options)
    : attachment_(std::move(attachment)),
      options_(std::move(options)),
      wakeup_(
          ConsumerWakeup::Make(*attachment_, attachment_->runtime, nullptr, options_.on_ready)) {}

absl::Status RemoteConsumer::BindTo(const std::shared_ptr<HolderLink>& link) {
  if (destroyed_) return ConsumerClosed();
  if (link != link_) {
    ConsumerState state{
        resume_token_,
        !callback_unconfirmed_,
        subscription_,
        {.dropped_midway = dropped_midway_, .ends_at_subscribing = ends_at_subscribing_}};
    for (const auto& [name, progress] : held_) state.progress.held.push_back(progress);
    const absl::Status made = link->Call<&SessionCalls::NewConsumer>(
        {}, number_, options_, options_.on_ready != nullptr, state);
    INLOG_RETURN_IF_ERROR(WithMayBeWritten(made, false));
    link_ = link;
    callback_unconfirmed_ = false;
    if (subscription_) link->PromiseHeartbeats(options_.session_timeout);
  }
  if (!rewind_due_.load() || !rewind_due_.exchange(false)) return absl::OkStatus();
  const absl::Status rewound = CallOn<&ConsumerCalls::Rewind>(*link);
  if (!rewound.ok()) rewind_due_ = true;
  return WithMayBeWritten(rewound, false);
}

void RemoteConsumer::Apply(ConsumerProgress progress) {
  for (const TopicPartition& name : progress.dropped) held_.erase(name);
  for (FetchProgress& one : progress.held) {
    FetchProgress& known = held_[one.partition];
    known = std::move(one);
  }
  dropped_midway_ = std::move(progress.dropped_midway);
  if (progress.ends_at_subscribing) ends_at_subscribing_ = *std::move(progress.ends_at_subscribing);
}

bool RemoteConsumer::CallBack(size_t which, const std::vector<TopicPartition>& partitions) {
  const auto member = kRebalanceCallbacks[which];
  in_callback_ = callback_unconfirmed_ = true;
  try {
    if (callbacks_.*member) (callbacks_.*member)(partitions);
  } catch (...) {
    thrown_ = std::current_exception();
  }
  in_callback_ = false;
  // The holder's reply would say this too, but the holder may have gone.
  if (member == (thrown_ ? &RebalanceCallbacks::on_assigned : &RebalanceCallbacks::on_revoked)) {
    for (const TopicPartition& name : partitions) held_.erase(name);
  }
  return !thrown_;
}

std::vector<TopicPartition> RemoteConsumer::assignment() const {
  std::vector<TopicPartition> names;
  names.reserve(held_.size());
  for (const auto& [name, progress] : held_) names.push_back(name);
  return names;
}

void RemoteConsumer::SetSubscription(std::optional<SubscriptionRequest> subscription,
                                     RebalanceCallbacks callbacks) {
  subscription_ = std::move(subscription);
  callbacks_ = std::move(callbacks);
  if (subscription_) link_->PromiseHeartbeats(options_.session_timeout);
}

absl::Status RemoteConsumer::SetPaused(const TopicPartition& partition, bool paused) {
  const absl::Status told = paused ? CallOn<&Consumer::Pause>(*link_, partition)
                                   : CallOn<&Consumer::Resume>(*link_, partition);
  if (!IsDisconnected(told)) return told;
  const auto found = held_.find(partition);
  if (found == held_.end()) return NotHeld(partition);
  found->second.paused = paused;
  return absl::OkStatus();
}

void RemoteConsumer::Destroy() {
  const auto destroy = [this](const std::shared_ptr<HolderLink>& link) {
    return link->Call<&SessionCalls::Destroy>({}, number_);
  };
  // A member may have been handed over, and then only the next holder can make it leave its group.
  if (subscription_) {
    WithHolder(IfInDoubt::kFail, destroy).IgnoreError();
  } else if (link_ != nullptr && !destroyed_) {
    destroy(link_).IgnoreError();
  }
  destroyed_ = true;
  SetSubscription(std::nullopt, {});
  held_.clear();
}

void RemoteConsumer::Rewind() {
  rewind_due_ = true;
  in_transaction = false;
  wakeup_->Wake();
}

void RemoteConsumer::SetPendingCommit(std::function<void()> carry_out) {
  const ScopedLock lock(mutex_);
  pending_commit_.swap(carry_out);
}

void RemoteConsumer::CarryOutPendingCommit() {
  if (!in_transaction) return;
  ScopedLock lock(mutex_);
  const std::function<void()> carry_out = std::exchange(pending_commit_, nullptr);
  lock.unlock();
  if (carry_out) carry_out();
}

void RemoteConsumer::WakeHolder() {
  if (const std::shared_ptr<HolderLink> link = attachment_->link())
    link->Notify(Encode(Frame::kWake, number_));
}

void RemoteConsumer::OnHolderChanged() {
  wakeup_->Wake();
  // The application may not poll for a long time, and the member's place is kept only briefly.
  background_->Post([self = shared_from_this()] { self->ResumeInBackground(); });
}

void RemoteConsumer::ResumeInBackground() {
  const std::shared_ptr<HolderLink> link = attachment_->link();
  if (link == nullptr || link->ended()) return;
  if (const absl::StatusOr<Mutex::Guard> turn = turn_.Lock(Instant{}); turn.ok()) {
    if (subscription_) BindTo(link).IgnoreError();
  }
}

}  // namespace inlog::internal
