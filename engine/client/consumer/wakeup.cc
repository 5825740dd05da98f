#include "client/consumer/wakeup.h"

#include "base/check.h"

namespace inlog::internal {

void ConsumerWakeup::Arm(Signal::Ticket ticket, std::weak_ptr<MemberSession> session) {
  INLOG_DCHECK(has_callback_);
  {
    const ScopedLock lock(mutex_);
    session_ = std::move(session);
  }
  armed_.store(true);
  if (signal_.ticket() != ticket && armed_.exchange(false)) Deliver();
}

void ConsumerWakeup::Deliver() {
  context_.delivery.Post([this, self = shared_from_this()] {
    ScopedLock lock(mutex_);
    if (!connected_) return;
    calling_ = true;
    const std::shared_ptr<MemberSession> session = session_.lock();
    INLOG_DCHECK(session == nullptr || coordinator_ != nullptr);
    lock.unlock();
    // Start max_poll_interval, unless the consumer has polled meanwhile and is waiting again.
    if (session != nullptr && !armed_.load()) coordinator_->NotePoll(session);
    RunCallback(context_, *runtime_, "on_ready", on_ready_);
    lock.lock();
    calling_ = false;
    call_ended_.Notify();
  });
}

void ConsumerWakeup::Disconnect() {
  if (!has_callback_) return;
  const auto disconnected = [&] {
    const ScopedLock lock(mutex_);
    connected_ = false;
    return !calling_ || context_.delivery.IsCurrentThread();
  };
  context_.env.scheduler->Await(call_ended_, Instant::Never(), disconnected).IgnoreError();
}

}  // namespace inlog::internal
