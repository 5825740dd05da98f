#include "attach/guest/holder_link.h"

#include "absl/cleanup/cleanup.h"

namespace inlog::internal {
namespace {

// The calls that a rebalance callback makes use the channel of the call that ran the callback. So
// the holder makes them on the thread that is using the consumer.
struct CallbackChannel {
  const HolderLink* link;
  Channel* channel;
  const CallbackChannel* outer;
};
constinit thread_local const CallbackChannel* innermost_callback = nullptr;

Channel* ChannelOfCallback(const HolderLink* link) {
  const CallbackChannel* callback = innermost_callback;
  while (callback != nullptr && callback->link != link) callback = callback->outer;
  return callback == nullptr ? nullptr : callback->channel;
}

}  // namespace

HolderLink::HolderLink(Scheduler& scheduler, Worker& worker, GreetedSession session,
                       Connect connect, std::string directory, absl::Duration silence_max)
    : scheduler_(scheduler),
      worker_(worker),
      session_(std::move(session)),
      connect_(std::move(connect)),
      directory_(std::move(directory)),
      silence_max_(silence_max) {}

bool HolderLink::InCallback() const { return ChannelOfCallback(this) != nullptr; }

absl::StatusOr<WireReader> HolderLink::Exchange(std::string_view request, const CallTarget& target,
                                                std::string& reply) {
  if (Channel* const channel = ChannelOfCallback(this)) {
    // Without a deadline, because the outer call needs the channel afterwards.
    return ExchangeOn(*channel, request, {target.handle, target.observer}, reply);
  }
  INLOG_ASSIGN_OR_RETURN(std::shared_ptr<Channel> channel, TakeChannel());
  INLOG_ASSIGN_OR_RETURN(const WireReader result, ExchangeOn(*channel, request, target, reply));
  ReturnChannel(std::move(channel));
  return result;
}

absl::StatusOr<WireReader> HolderLink::ExchangeOn(Channel& channel, std::string_view request,
                                                  const CallTarget& target, std::string& reply) {
  const absl::Status sent = channel.Send(request, scheduler_.Now() + silence_max_);
  if (!sent.ok()) return absl::IsDeadlineExceeded(sent) ? BreakForSilence() : Disconnection();
  while (true) {
    absl::StatusOr<std::string> message = AwaitMessage(channel, target.deadline);
    if (!message.ok()) return WithMayBeWritten(message.status());
    reply = *std::move(message);
    WireReader in(reply);
    Frame frame{};
    ReadField(in, frame);
    if (frame == Frame::kReply) {
      std::optional<ConsumerProgress> progress;
      ReadField(in, progress);
      if (in.ok() && progress && target.observer != nullptr)
        target.observer->Apply(*std::move(progress));
      return in;
    }
    ConsumerProgress progress;
    size_t which = 0;
    std::vector<TopicPartition> partitions;
    if (frame != Frame::kCallback || !Decode(in, progress, which, partitions) ||
        which >= kRebalanceCallbacks.size() || target.observer == nullptr) {
      return BreakForGarbage();
    }
    target.observer->Apply(std::move(progress));
    const CallbackChannel callback{this, &channel, innermost_callback};
    innermost_callback = &callback;
    const absl::Cleanup leave = [&] { innermost_callback = callback.outer; };
    const bool returned = target.observer->CallBack(which, partitions);
    if (!channel.Send(Encode(Frame::kCallbackEnded, returned), Instant::Never()).ok())
      return WithMayBeWritten(Disconnection());
  }
}

absl::StatusOr<std::string> HolderLink::AwaitMessage(Channel& channel, Instant deadline) {
  // A call may take any time, so the holder's answers to heartbeats show whether it is alive. The
  // silence is counted in steps, so that a stop of this process itself counts as only one of them.
  constexpr int kSteps = 5;
  uint64_t heard = notices_read_;
  for (int silent_steps = 0; silent_steps < kSteps;) {
    absl::StatusOr<std::string> message =
        channel.Receive(UINT32_MAX, std::min(deadline, scheduler_.Now() + silence_max_ / kSteps));
    if (message.ok()) return message;
    if (!absl::IsDeadlineExceeded(message.status())) return Disconnection();
    if (scheduler_.Now() >= deadline)
      return Error(Reason::kTimedOut, "%s did not answer in time", holder());
    const uint64_t heard_before = std::exchange(heard, notices_read_.load());
    silent_steps = heard == heard_before ? silent_steps + 1 : 0;
    SendHeartbeat();
  }
  return BreakForSilence();
}

absl::StatusOr<std::shared_ptr<Channel>> HolderLink::TakeChannel() {
  ScopedLock lock(mutex_);
  if (!idle_.empty()) {
    std::shared_ptr<Channel> channel = std::move(idle_.back());
    idle_.pop_back();
    return channel;
  }
  lock.unlock();
  if (ended_) return Disconnection();
  absl::StatusOr<std::shared_ptr<Channel>> channel = connect_();
  const absl::Status greeted = channel.ok()
                                   ? SayHello(**channel, {Hello::Purpose::kCalls, session_.id},
                                              scheduler_, scheduler_.Now() + silence_max_)
                                         .status()
                                   : channel.status();
  if (IsShortage(greeted) || absl::IsCancelled(greeted)) return greeted;
  if (absl::IsDeadlineExceeded(greeted)) return BreakForSilence();
  lock.lock();
  if (greeted.ok() && !ended_) {
    std::erase_if(channels_, [](const auto& known) { return known.expired(); });
    channels_.push_back(*channel);
    return channel;
  }
  lock.unlock();
  return Disconnection();
}

void HolderLink::ReturnChannel(std::shared_ptr<Channel> channel) {
  constexpr size_t kIdleMax = 64;
  const ScopedLock lock(mutex_);
  if (!ended_ && idle_.size() < kIdleMax) idle_.push_back(std::move(channel));
}

absl::Status HolderLink::Disconnection() {
  // The last notices of a holder that has closed still have to be read.
  const absl::Status waited =
      scheduler_.Await(changed_, scheduler_.Now() + silence_max_, [this] { return ended(); });
  if (absl::IsCancelled(waited)) return waited;
  if (!waited.ok()) Break(Error(Reason::kDisconnected, "%s refuses connections", holder()));
  const absl::Status why = cause();
  return why.ok() ? Error(Reason::kDisconnected, "%s has closed %s", holder(), directory_) : why;
}

absl::Status HolderLink::BreakForSilence() {
  holder_was_silent_ = true;
  Break(HolderIsSilent(holder(), directory_, silence_max_));
  return Disconnection();
}

absl::Status HolderLink::BreakForGarbage() {
  Break(Error(Reason::kDisconnected, "%s sent a malformed message", holder()));
  return WithMayBeWritten(Error(Reason::kCorruption, "%s sent a malformed message", holder()));
}

void HolderLink::Break(const absl::Status& cause) {
  ScopedLock lock(mutex_);
  if (ended_) return;
  cause_ = cause;
  ended_ = true;
  idle_.clear();
  const std::vector<std::weak_ptr<Channel>> channels = std::exchange(channels_, {});
  std::vector<int64_t> unanswered;
  for (const auto& [request, commit] : commits_) unanswered.push_back(request);
  lock.unlock();
  session_.notices->Shutdown();
  for (const std::weak_ptr<Channel>& known : channels) {
    // A holder that has said goodbye still writes the replies to the calls that it has read.
    const std::shared_ptr<Channel> channel = known.lock();
    if (channel != nullptr && !cause.ok()) channel->Shutdown();
  }
  changed_.Notify();
  for (const int64_t request : unanswered)
    UpdateCommit(request, {.outcome = WithMayBeWritten(Disconnection())});
}

absl::Status HolderLink::cause() {
  const ScopedLock lock(mutex_);
  return cause_;
}

void HolderLink::ReadNotices(OnNotice on_notice) {
  while (true) {
    const absl::StatusOr<std::string> notice =
        session_.notices->Receive(UINT32_MAX, Instant::Never());
    if (!notice.ok()) {
      return Break(Error(Reason::kDisconnected,
                         "%s, which held %s, has died or has dropped this process", holder(),
                         directory_));
    }
    ++notices_read_;
    WireReader in(*notice);
    Frame frame{};
    ReadField(in, frame);
    int64_t request = 0;
    absl::Status outcome;
    if (frame != Frame::kCommitted) {
      on_notice(frame, in);
    } else if (Decode(in, request, outcome)) {
      UpdateCommit(request, {.outcome = outcome});
    }
    if (frame == Frame::kGoodbye) return Break(absl::OkStatus());
  }
}

void HolderLink::Notify(std::string notice) {
  worker_.Post([self = shared_from_this(), notice = std::move(notice)] {
    const Instant deadline = self->scheduler_.Now() + self->silence_max_;
    if (absl::IsDeadlineExceeded(self->session_.notices->Send(notice, deadline)))
      self->BreakForSilence().IgnoreError();
  });
}

void HolderLink::SendHeartbeat() {
  // Under the lock, so that the holder learns of the promises in their order.
  const ScopedLock lock(mutex_);
  Notify(Encode(Frame::kHeartbeat, promised_));
}

void HolderLink::PromiseHeartbeats(absl::Duration timeout) {
  ScopedLock lock(mutex_);
  if (silence_max_ == absl::InfiniteDuration() || timeout >= promised_) return;
  promised_ = timeout;
  lock.unlock();
  BeatAgain(timeout);
}

void HolderLink::BeatAgain(absl::Duration promised) {
  ScopedLock lock(mutex_);
  if (ended_ || promised != promised_) return;
  lock.unlock();
  SendHeartbeat();
  worker_.PostAt(scheduler_.Now() + promised / 3, [weak = weak_from_this(), promised] {
    if (const std::shared_ptr<HolderLink> self = weak.lock()) self->BeatAgain(promised);
  });
}

absl::Status HolderLink::StartCommit(DoneCallback complete,
                                     absl::FunctionRef<absl::Status(int64_t)> start) {
  ScopedLock lock(mutex_);
  const int64_t request = ++commits_made_;
  commits_[request];
  const bool too_late = ended_;
  lock.unlock();
  const absl::Status started = too_late ? Disconnection() : start(request);
  if (started.ok()) {
    UpdateCommit(request, {.complete = std::move(complete)});
    return started;
  }
  lock.lock();
  commits_.erase(request);
  changed_.Notify();
  return started;
}

void HolderLink::UpdateCommit(int64_t request, Commit commit) {
  ScopedLock lock(mutex_);
  const auto found = commits_.find(request);
  if (found == commits_.end()) return;
  Commit& known = found->second;
  if (commit.complete) known.complete = std::move(commit.complete);
  if (!known.outcome) known.outcome = std::move(commit.outcome);
  if (!known.complete || !known.outcome) return;
  // This only posts the application's callback, so it may run under the lock.
  known.complete(*known.outcome);
  commit = std::move(commits_.extract(found).mapped());
  lock.unlock();
  changed_.Notify();
}

void HolderLink::AwaitCommits() {
  const auto none_left = [this] {
    const ScopedLock lock(mutex_);
    return commits_.empty();
  };
  scheduler_.Await(changed_, scheduler_.Now() + silence_max_, none_left).IgnoreError();
}

}  // namespace inlog::internal
