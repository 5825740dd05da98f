#include "client/consumer/wakeup.h"

#include "absl/cleanup/cleanup.h"
#include "base/check.h"

namespace inlog::internal {

std::shared_ptr<ConsumerWakeup> ConsumerWakeup::Make(ClientContext& context,
                                                     std::shared_ptr<Runtime> client,
                                                     GroupCoordinator* coordinator,
                                                     std::function<void()> on_ready) {
  auto wakeup = std::make_shared<ConsumerWakeup>(context, std::move(client), coordinator,
                                                 std::move(on_ready));
  // The next Poll has an error to return.
  wakeup->callbacks_->SetOnFailure([weak = std::weak_ptr(wakeup)](const absl::Status& /*why*/) {
    if (const std::shared_ptr<ConsumerWakeup> self = weak.lock()) self->Wake();
  });
  return wakeup;
}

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
  callbacks_->Post([this, self = shared_from_this()] {
    ScopedLock lock(mutex_);
    if (!connected_) return;
    calling_ = true;
    const std::shared_ptr<MemberSession> session = session_.lock();
    INLOG_DCHECK(session == nullptr || coordinator_ != nullptr);
    lock.unlock();
    const absl::Cleanup ended = [this] {
      const ScopedLock ending(mutex_);
      calling_ = false;
      call_ended_.Notify();
    };
    // Start max_poll_interval, unless the consumer has polled meanwhile and is waiting again.
    if (session != nullptr && !armed_.load()) coordinator_->NotePoll(session);
    callbacks_->Call("on_ready", on_ready_);
  });
}

void ConsumerWakeup::Disconnect() {
  if (!has_callback_) return;
  const auto disconnected = [&] {
    const ScopedLock lock(mutex_);
    connected_ = false;
    return !calling_ || callbacks_->IsCurrent();
  };
  scheduler_.Await(call_ended_, Instant::Never(), disconnected).IgnoreError();
}

}  // namespace inlog::internal
